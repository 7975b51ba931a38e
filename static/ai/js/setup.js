// What the page shows while no model can answer: none is configured, or the embedded one is still starting.

import { showText, t } from "./dom.js";
import { megabytes } from "./format.js";

const POLL_MS = 2_000;

export class Setup {
  available = false;
  #timer = 0;

  /** `onChange` gets the models that can be picked. */
  constructor(own, api, onChange) {
    this.own = own;
    this.api = api;
    this.onChange = onChange;
  }

  show({ available, local }) {
    this.available = available;
    this.own.setup.hidden = available;
    if (available) return;
    this.#showProgress(local && local.state !== "ready" ? local : { state: "missing" });
    this.#checkLater();
  }

  async check() {
    try {
      const setup = await this.api.get("setup");
      const models = setup.available ? (await this.api.get("models")).data : [];
      this.show(setup);
      this.onChange(models);
    } catch (error) {
      if (error.status !== 401) this.#checkLater();
    }
  }

  #checkLater() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (document.hidden ? this.#checkLater() : this.check()), POLL_MS);
  }

  #showProgress({ state, detail, done_bytes: done, total_bytes: total }) {
    const { setupTitle, setupDetail, setupProgress, setupBytes, setupMissing, setupUnderway } = this.own;
    const underway = state === "downloading" || state === "starting";
    const measured = state === "downloading" && total > 0;
    setupTitle.textContent = t(`setup-${state}`);
    showText(setupDetail, detail);
    showText(setupBytes, measured ? t("setup-bytes", { done: megabytes(done), total: megabytes(total) }) : "");
    setupProgress.hidden = setupUnderway.hidden = !underway;
    setupMissing.hidden = underway;
    if (measured) setupProgress.value = done / total;
    else setupProgress.removeAttribute("value");
  }
}
