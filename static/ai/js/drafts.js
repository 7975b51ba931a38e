// Keeps what the user has typed and not sent, for any field.
//
// Each tab has its own drafts, in sessionStorage. localStorage holds a copy of every tab's, so that a draft
// outlives its tab and shows in the next one that opens the same field.

import { pause } from "./api.js";
import { Store } from "./storage.js";

/** @typedef {{value: any, left?: boolean}} Copy A copy is `left` once its page has been closed. */

const ROLL_CALL_MS = 1_000;

export class Drafts {
  /** @type {Map<string, any>} The drafts that this page has shown. */
  #held = new Map();
  #isLeft = false;
  #own;
  #shared;

  /** @param {string} scope Keeps users and sites apart. */
  constructor(scope) {
    this.#own = new Store("sessionStorage", scope);
    this.#shared = new Store("localStorage", scope);
    addEventListener("pagehide", () => {
      this.#isLeft = true;
      for (const [name, value] of this.#held) this.#copy(name, value, { value, left: true });
    });
    // Another tab may have begun from this tab's draft and so replaced its copy, or have taken this tab for closed.
    addEventListener("storage", () => this.#isLeft || this.#reclaim());
    addEventListener("pageshow", () => {
      this.#isLeft = false;
      this.#reclaim();
    });
  }

  /**
   * Shows the draft in `field`, or else `original`, and keeps what is typed there.
   * Call `set(name, null)` once the server has the text, or the user has cancelled.
   * @param {HTMLInputElement | HTMLTextAreaElement} field
   * @param {string} name Says which field of what, such as `title:${thread.id}`.
   * @param {string} original
   */
  keep(field, name, original = "") {
    field.value = this.get(name) ?? original;
    field.oninput = () => this.set(name, field.value === original ? null : field.value);
  }

  /**
   * @param {string} name
   * @returns {any} This tab's draft, or else one from another tab, or else null.
   */
  get(name) {
    const own = this.#own.get(name);
    const copies = this.#copies(name);
    // A page that crashed could not mark its copy, so a tab that is new to this field takes any.
    const value = own?.value ?? (copies.findLast(({ left }) => left) ?? (own ? null : copies.at(-1)))?.value ?? null;
    if (value !== null) this.set(name, value);
    return value;
  }

  /**
   * @param {string} name
   * @returns {any} This tab's draft, or null.
   */
  own(name) {
    return this.#own.get(name)?.value ?? null;
  }

  /**
   * @param {string} name
   * @param {any} value Anything that JSON can hold. Null forgets the draft.
   */
  set(name, value) {
    this.#copy(name, this.own(name), { value });
    this.#own.set(name, { value });
    if (value === null) this.#held.delete(name);
    else this.#held.set(name, value);
  }

  /**
   * @param {string} prefix
   * @returns {any[]} The drafts that this page has shown under such names. They are forgotten.
   */
  takeAll(prefix) {
    const found = [...this.#held].filter(([name]) => name.startsWith(prefix));
    for (const [name] of found) this.set(name, null);
    return found.map(([, value]) => value);
  }

  /**
   * Marks all copies as left, and gives the open tabs a moment to object, since a crashed one marks nothing.
   * @param {string} name
   * @returns {Promise<any[]>} The drafts of tabs that are gone. They are forgotten.
   */
  async takeAbandoned(name) {
    const isOthers = ({ value }) => !isSame(value, this.own(name));
    const copies = this.#copies(name);
    if (!copies.some(isOthers)) return [];
    this.#shared.set(
      name,
      copies.map((copy) => ({ ...copy, left: isOthers(copy) })),
    );
    await pause(ROLL_CALL_MS);
    const abandoned = this.#copies(name).filter(({ left }) => left);
    for (const { value } of abandoned) this.#copy(name, value, { value: null });
    return abandoned.map(({ value }) => value);
  }

  #reclaim() {
    for (const [name, value] of this.#held) {
      const isThere = this.#copies(name).some((copy) => !copy.left && isSame(copy.value, value));
      if (!isThere) this.#copy(name, value, { value });
    }
  }

  /**
   * @param {string} name
   * @returns {Copy[]}
   */
  #copies(name) {
    const stored = this.#shared.get(name) ?? [];
    return typeof stored === "string" ? [{ value: stored, left: true }] : stored; // As the first release kept it.
  }

  /**
   * @param {string} name
   * @param {any} replaced
   * @param {Copy} copy
   */
  #copy(name, replaced, copy) {
    const copies = this.#copies(name).filter(({ value }) => !isSame(value, replaced) && !isSame(value, copy.value));
    if (copy.value !== null) copies.push(copy);
    this.#shared.set(name, copies.length ? copies : null);
  }
}

/**
 * @param {any} one
 * @param {any} other
 */
function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}
