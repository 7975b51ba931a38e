// Code that few answers need, and that loads when the first of them appears.

/** @template Module */
export class Library {
  /** @type {Module | undefined} */
  module;
  /** @type {Promise<unknown> | undefined} */
  #loading;
  #fetch;

  /** @param {() => Promise<Module>} fetch */
  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** Resolves when loading has ended. If it failed, `module` stays missing, and answers are shown without it. */
  load() {
    this.#loading ??= this.#fetch().then(
      (module) => (this.module = module),
      () => {},
    );
    return this.#loading;
  }
}

export const highlighter = new Library(() => import("./highlight.js"));
export const typesetter = new Library(() => import("./typeset.js"));
