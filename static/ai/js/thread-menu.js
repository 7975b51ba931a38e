// A thread's menu: renaming, archiving, exporting and deleting.

import { path } from "./api.js";
import { focusedIn, showText, t } from "./dom.js";

const MARGIN = 8;

/**
 * @typedef {ai.Thread} Thread
 * @typedef {object} Handlers
 * @property {(thread: Thread, removed?: boolean) => void} onChange
 * @property {(thread: Thread) => () => void} onLeave Called before a deletion. It returns the way back.
 * @property {(text: string) => void} onProblem
 */

export class ThreadMenu {
  /** @type {Thread} */
  #thread = null;

  /**
   * @param {import("./chat.js").Chat} chat
   * @param {Handlers} handlers
   */
  constructor({ own, api, drafts }, handlers) {
    this.own = own;
    this.api = api;
    this.drafts = drafts;
    this.handlers = handlers;
    own.menu.onkeydown = (event) => this.#move(event);
    // Close the menu before the item acts, so that a dialog returns the focus to the menu's button.
    own.menu.addEventListener("click", () => own.menu.hidePopover(), { capture: true });
    own.archive.onclick = () => this.#setArchived(true);
    own.unarchive.onclick = () => this.#setArchived(false);
    own.rename.onclick = () => this.#askForTitle(this.#thread);
    own.remove.onclick = () => this.#askToRemove(this.#thread);
  }

  /**
   * @param {Thread} thread
   * @param {HTMLElement} button
   */
  open(thread, button) {
    const { menu, archive, unarchive, exportMarkdown, exportJson, rename } = this.own;
    const exported = (format) => this.api.url(path`threads/${thread.id}/export`, { format });
    this.#thread = thread;
    archive.hidden = thread.archived;
    unarchive.hidden = !thread.archived;
    exportMarkdown.href = exported("markdown");
    exportJson.href = exported("json");
    menu.togglePopover(true);
    place(menu, button.getBoundingClientRect());
    rename.focus();
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const { menu } = this.own;
    if (event.key === "Tab") return menu.hidePopover();
    const items = [...menu.children].filter((item) => !item.hidden);
    const at = items.indexOf(focusedIn(menu));
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    items.at(to % items.length).focus();
  }

  /** @param {boolean} archived */
  #setArchived(archived) {
    const { onChange, onProblem } = this.handlers;
    this.api.patch(path`threads/${this.#thread.id}`, { archived }).then(onChange, (error) => onProblem(error.message));
  }

  /**
   * The typed title is kept until the server has it, or the user presses Cancel before trying to save it.
   * After a failure, Cancel is also the way to the link for signing in.
   * @param {Thread} thread
   */
  #askForTitle(thread) {
    const { newTitle, renameDialog } = this.own;
    const draft = `title:${thread.id}`;
    let wasTried = false;
    const save = async (close) => {
      const title = newTitle.value;
      if (!title.trim()) throw new Error(newTitle.dataset.blank);
      wasTried = true;
      const renamed = await this.api.patch(path`threads/${thread.id}`, { title });
      // The user may have typed on while the server was slow.
      if ((this.drafts.get(draft) ?? title) === title) {
        this.drafts.set(draft, null);
        close();
      }
      this.handlers.onChange(renamed);
    };
    this.drafts.keep(newTitle, draft, thread.title);
    ask(renameDialog, save, () => wasTried || this.drafts.set(draft, null));
    newTitle.select();
  }

  /** @param {Thread} thread */
  #askToRemove(thread) {
    this.own.removedTitle.textContent = thread.title || t("new-chat");
    ask(this.own.removeDialog, async (close) => {
      const goBack = this.handlers.onLeave(thread);
      await this.api.delete(path`threads/${thread.id}`).catch((error) => {
        if (error.code === "not_found") return; // It was deleted elsewhere first.
        goBack();
        throw error;
      });
      this.drafts.set(`title:${thread.id}`, null);
      close();
      this.handlers.onChange(thread, true);
    });
  }
}

/**
 * Opens a dialog that stays open, and says why, if its action fails.
 * @param {HTMLDialogElement} dialog
 * @param {(close: () => void) => Promise<void>} act
 * @param {() => void} onCancel
 */
function ask(dialog, act, onCancel = () => {}) {
  const problem = /** @type {HTMLElement} */ (dialog.querySelector("[data-problem]"));
  let isActing = false;
  const submit = async (event) => {
    event.preventDefault();
    if (isActing) return;
    // By the time the server answers, the dialog may have been opened for another thread.
    const isStillOurs = () => dialog.onsubmit === submit;
    isActing = true;
    showText(problem, "");
    await act(() => isStillOurs() && dialog.close()).catch((error) => {
      if (!isStillOurs()) return;
      showText(problem, error.message);
      if (!dialog.open) dialog.showModal();
    });
    isActing = false;
  };
  dialog.onsubmit = submit;
  dialog.oninput = () => showText(problem, "");
  dialog.onclick = (event) => {
    // The second half of a double click on the menu must not press the button that has appeared there.
    if (event.detail > 1) return event.preventDefault();
    if (event.target !== dialog.querySelector("[data-closes]")) return;
    onCancel();
    dialog.onsubmit = null;
    dialog.close();
  };
  showText(problem, "");
  dialog.showModal();
}

/**
 * @param {HTMLElement} menu
 * @param {DOMRect} button
 */
function place(menu, button) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fitsBelow = button.bottom + height + MARGIN < innerHeight;
  menu.style.top = `${Math.max(fitsBelow ? button.bottom + 4 : button.top - height - 4, MARGIN)}px`;
  menu.style.left = `${Math.max(Math.min(button.left, innerWidth - width - MARGIN), MARGIN)}px`;
}
