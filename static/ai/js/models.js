// The model picker, and the notice of the model that is picked.

import { showText } from "./dom.js";

export class Models {
  /** @type {ai.Model[]} */
  #all = [];

  /**
   * @param {ai.Parts} own
   * @param {ai.Store} store
   */
  constructor(own, store) {
    this.own = own;
    this.store = store;
    /** @type {string | null} What this tab's user picked. A pick in another tab counts only for new pages. */
    this.wanted = store.get("model");
    own.model.onchange = () => {
      this.wanted = this.picked;
      store.set("model", this.picked);
      this.#showNotice();
    };
  }

  /** Is undefined for the default model, so that the user gets the new default when an administrator changes it. */
  get picked() {
    return this.own.model.selectedIndex > 0 ? this.own.model.value : undefined;
  }

  /** @param {ai.Model[]} models */
  show(models) {
    // Drawing the same list again would close the picker under the user's hand.
    if (JSON.stringify(models) === JSON.stringify(this.#all)) return;
    const { model: picker, onlyModel } = this.own;
    this.#all = models;
    picker.replaceChildren(...models.map(({ id }) => new Option(id, id, false, id === this.wanted)));
    picker.hidden = models.length < 2;
    showText(onlyModel, models.length === 1 ? models[0].id : "");
    this.#showNotice();
  }

  #showNotice() {
    showText(this.own.notice, this.#all[this.own.model.selectedIndex]?.notice);
  }
}
