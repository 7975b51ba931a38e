// Questions and steers that the server has not confirmed yet. They survive a reload, and their keys make resending safe.

import { parts } from "./dom.js";
import { unsent } from "./question.js";

export class Outbox {
  items = [];
  #name = null;
  #elements = new WeakMap();

  constructor(target, store, onCancel) {
    this.target = target;
    this.store = store;
    this.onCancel = onCancel;
  }

  open(thread) {
    this.#name = `outbox:${thread ?? "new"}`;
    this.#keep(this.store.get(this.#name) ?? []);
  }

  /** Files the questions under the thread that was just created for a new chat. */
  moveTo(thread) {
    this.store.set(this.#name, null);
    this.#name = `outbox:${thread}`;
    this.#keep(this.items);
  }

  add(fields) {
    this.#keep([...this.items, { ...fields, key: newKey() }]);
  }

  /** A steer whose turn ended before it arrived is asked as the next question. */
  askInstead(key) {
    this.#keep(this.items.map((item) => (item.key === key ? { ...item, steer: undefined } : item)));
  }

  /** Removes and returns the question with this key. */
  take(key) {
    const taken = this.items.find((item) => item.key === key);
    if (taken) this.#keep(this.items.filter((item) => item !== taken));
    return taken;
  }

  /** Shows why each question is waiting, except for the one that is being sent. */
  explain(reason, sendingKey) {
    for (const item of this.items) {
      const note = this.#elements.get(item).lastElementChild;
      note.hidden = !reason || item.key === sendingKey;
      parts(note).reason.textContent = reason;
    }
  }

  #keep(items) {
    this.items = items;
    this.store.set(this.#name, items.length ? items : null);
    this.target.replaceChildren(...items.map((item) => this.#element(item)));
  }

  #element(item) {
    if (!this.#elements.has(item)) this.#elements.set(item, unsent(item, "", () => this.onCancel(item.key)));
    return this.#elements.get(item);
  }
}

/** Avoids crypto.randomUUID, which is missing on plain HTTP. */
export function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(36)).join("-");
}
