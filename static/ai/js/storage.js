// Browser storage for one user. If storage is blocked or full, values last only until the page is left.

export class Store {
  #unsaved = new Map();

  /**
   * `area` is "localStorage" or "sessionStorage"; `scope` keeps users and sites apart.
   * @param {string} area
   * @param {string} scope
   */
  constructor(area, scope) {
    this.area = area;
    this.prefix = `ai:${scope}:`;
  }

  /** @param {string} name */
  get(name) {
    if (this.#unsaved.has(name)) return this.#unsaved.get(name);
    try {
      return JSON.parse(window[this.area].getItem(this.prefix + name));
    } catch {
      return null;
    }
  }

  /**
   * An empty value forgets the name.
   * @param {string} name
   * @param {any} value
   */
  set(name, value) {
    try {
      if (value) window[this.area].setItem(this.prefix + name, JSON.stringify(value));
      else window[this.area].removeItem(this.prefix + name);
      this.#unsaved.delete(name);
    } catch {
      this.#unsaved.set(name, value || null);
    }
  }
}
