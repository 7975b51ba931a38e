// The questions and steers of all chats that the server has not confirmed yet. Their keys make resending safe.

import { parts } from "./dom.js";
import { unsent } from "./question.js";

const NAME = "outbox";
const NEW = "new:";
// A page that opens later than this does not send a question, since the user may no longer want it asked.
const STILL_WANTED_MS = 3_600_000;

export class Outbox {
  /** @type {ai.Unsent[]} */
  items;
  /** The open chat: a thread's id, or the key with which a new chat's thread will be made. */
  #chat = "";
  /** @type {Map<string, HTMLElement>} */
  #elements = new Map();

  /**
   * `onCancel` takes an item that the user has taken out.
   * @param {HTMLElement} target
   * @param {ai.Drafts} drafts
   * @param {ai.Store} store
   * @param {(item: ai.Unsent) => void} onCancel
   */
  constructor(target, drafts, store, onCancel) {
    this.target = target;
    this.drafts = drafts;
    this.store = store;
    this.onCancel = onCancel;
    this.items = drafts.own(NAME) ?? [];
  }

  get here() {
    return this.items.filter(({ chat }) => chat === this.#chat);
  }

  get elsewhere() {
    return this.items.filter(({ chat }) => chat !== this.#chat);
  }

  /**
   * Each new chat is a chat of its own. Only a reload returns to the one that was open.
   * @param {string} thread
   */
  open(thread) {
    const reloaded = !this.#chat && this.items.find(({ chat }) => chat === this.store.get("new-chat"));
    this.#chat = thread ?? (reloaded ? reloaded.chat : NEW + newKey());
    this.store.set("new-chat", thread ? null : this.#chat);
    this.#keep(this.items.filter(({ isSent }) => !isSent));
  }

  /**
   * Files a new chat's questions under the thread that was made for it. Says whether that chat is open.
   * @param {string} chat
   * @param {string} thread
   */
  moveTo(chat, thread) {
    const isOpen = chat === this.#chat;
    if (isOpen) this.#chat = thread;
    this.#keep(this.items.map((item) => (item.chat === chat ? { ...item, chat: thread } : item)));
    return isOpen;
  }

  /** @param {ai.Question} question */
  add(question) {
    const item = { key: newKey(), ...question, chat: this.#chat, at: Date.now() };
    this.#keep([...this.items.filter(({ key }) => key !== item.key), item]);
  }

  /**
   * @param {string} key
   * @param {Partial<ai.Unsent>} changes
   */
  change(key, changes) {
    this.#keep(this.items.map((item) => (item.key === key ? { ...item, ...changes } : item)));
  }

  /**
   * Removes and returns the question with this key.
   * @param {string} key
   */
  take(key) {
    const taken = this.items.find((item) => item.key === key);
    if (taken) this.#keep(this.items.filter((item) => item !== taken));
    return taken;
  }

  /** Removes and returns the questions that waited too long while no page was open. */
  takeOld() {
    return this.items.filter(isOld).map(({ key }) => this.take(key));
  }

  /** Takes over what closed tabs have left. Returns the questions that the user should look at again first. */
  async adopt() {
    const left = (await this.drafts.takeAbandoned(NAME)).flat();
    const unknown = left.filter(({ key }) => !this.items.some((item) => item.key === key));
    const isSafe = (item) => threadOf(item) && !isOld(item);
    this.#keep([...unknown.filter(isSafe), ...this.items]);
    return unknown.filter((item) => !isSafe(item));
  }

  /**
   * Says why each question waits. The one that is on its way can no longer be taken back.
   * @param {string} reason
   * @param {string} sendingKey
   */
  explain(reason, sendingKey) {
    for (const { key, isSent } of this.here) {
      const note = this.#elements.get(key).lastElementChild;
      const own = parts(note);
      note.toggleAttribute("data-late", !reason);
      own.reason.textContent = reason && !isSent ? reason : note.getAttribute("data-sending");
      own.cancel.hidden = isSent || key === sendingKey;
    }
  }

  /** @param {ai.Unsent[]} items */
  #keep(items) {
    const kept = items.filter(({ isSent }) => !isSent);
    this.items = items;
    this.drafts.set(NAME, kept.length ? kept : null);
    const made = (item) => unsent(item, "", () => this.onCancel(this.take(item.key)));
    this.#elements = new Map(this.here.map((item) => [item.key, this.#elements.get(item.key) ?? made(item)]));
    this.target.replaceChildren(...this.#elements.values());
  }
}

/**
 * Is undefined while the question's chat is new.
 * @param {ai.Unsent} item
 */
export function threadOf(item) {
  return item.chat.startsWith(NEW) ? undefined : item.chat;
}

/** @param {ai.Unsent} item */
function isOld(item) {
  return Date.now() - item.at > STILL_WANTED_MS;
}

/** Avoids crypto.randomUUID, which is missing on plain HTTP. */
function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(36)).join("-");
}
