// The model picker, and the notice of the model that is picked.

import { showText } from "./dom.js";

export class Models {
  #all = [];

  constructor(own, store) {
    this.own = own;
    this.store = store;
    own.model.onchange = () => {
      store.set("model", this.picked);
      this.#showNotice();
    };
  }

  /** Is undefined for the default model, so that the user gets the new default when an administrator changes it. */
  get picked() {
    return this.own.model.selectedIndex > 0 ? this.own.model.value : undefined;
  }

  show(models) {
    const { model: picker, onlyModel } = this.own;
    const remembered = this.store.get("model");
    this.#all = models;
    picker.replaceChildren(...models.map(({ id }) => new Option(id, id, false, id === remembered)));
    picker.hidden = models.length < 2;
    showText(onlyModel, models.length === 1 ? models[0].id : "");
    this.#showNotice();
  }

  #showNotice() {
    showText(this.own.notice, this.#all[this.own.model.selectedIndex]?.notice);
  }
}
