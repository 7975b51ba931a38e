// A thread's menu: renaming, archiving, exporting and deleting.

import { path } from "./api.js";
import { focusedIn, t } from "./dom.js";

const MARGIN = 8;

export class ThreadMenu {
  #thread = null;

  constructor(own, api, { onChange, onProblem }) {
    Object.assign(this, { own, api, onChange, onProblem });
    own.menu.onkeydown = (event) => this.#move(event);
    // Close the menu before the item acts, so that a dialog returns the focus to the menu's button.
    own.menu.addEventListener("click", () => own.menu.hidePopover(), { capture: true });
    own.archive.onclick = () => this.#change({ archived: true });
    own.unarchive.onclick = () => this.#change({ archived: false });
    own.rename.onclick = () => {
      own.newTitle.value = this.#thread.title;
      own.renameDialog.showModal();
      own.newTitle.select();
    };
    own.remove.onclick = () => {
      own.removedTitle.textContent = this.#thread.title || t("new-chat");
      own.removeDialog.showModal();
    };
    own.renameDialog.onsubmit = () => this.#change({ title: own.newTitle.value.trim() });
    own.removeDialog.onsubmit = () => this.#remove();
    for (const dialog of [own.renameDialog, own.removeDialog]) {
      dialog.querySelector("[data-closes]").onclick = () => dialog.close();
    }
  }

  open(thread, button) {
    const { menu, archive, unarchive, exportMarkdown, exportJson, rename } = this.own;
    const exported = (format) => this.api.url(path`threads/${thread.id}/export`, { format });
    this.#thread = thread;
    archive.hidden = thread.archived;
    unarchive.hidden = !thread.archived;
    exportMarkdown.href = exported("markdown");
    exportJson.href = exported("json");
    menu.showPopover();
    place(menu, button.getBoundingClientRect());
    rename.focus();
  }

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

  #change(fields) {
    this.api.patch(path`threads/${this.#thread.id}`, fields).then(this.onChange, this.#fail);
  }

  #remove() {
    const thread = this.#thread;
    this.onChange(thread, { leaving: true });
    this.api.delete(path`threads/${thread.id}`).then(() => this.onChange(thread, { removed: true }), this.#fail);
  }

  #fail = (error) => this.onProblem(error.message);
}

function place(menu, button) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fitsBelow = button.bottom + height + MARGIN < innerHeight;
  menu.style.top = `${Math.max(fitsBelow ? button.bottom + 4 : button.top - height - 4, MARGIN)}px`;
  menu.style.left = `${Math.max(Math.min(button.left, innerWidth - width - MARGIN), MARGIN)}px`;
}
