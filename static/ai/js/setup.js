// Follows which models there are, and says why if none can answer: none is set up, or the embedded one is starting.

import { showText, t } from "./dom.js";
import { megabytes } from "./format.js";

const POLL_MS = 2_000;
const FRESH_MS = 30_000;

export class Setup {
  available = false;
  #timer = 0;
  #checkedAt = Date.now();

  /**
   * `onChange` gets the models that can be picked.
   * @param {ai.Parts} own
   * @param {ai.Api} api
   * @param {boolean} isSuperuser
   * @param {(models: ai.Model[]) => void} onChange
   */
  constructor(own, api, isSuperuser, onChange) {
    this.own = own;
    this.api = api;
    this.isSuperuser = isSuperuser;
    this.onChange = onChange;
    // No event tells of a change to the models, so they are read again when the user comes back to ask.
    addEventListener("focus", () => this.check());
    document.addEventListener("visibilitychange", () => document.hidden || this.check());
    own.model.addEventListener("focus", () => this.check());
    own.message.addEventListener("input", () => Date.now() - this.#checkedAt > FRESH_MS && this.check());
  }

  /** @param {ai.Json} setup */
  show({ available, local }) {
    this.available = available;
    this.own.setup.hidden = available;
    if (available) return;
    this.#showProgress(local && local.state !== "ready" ? local : { state: "missing" });
    this.#checkLater();
  }

  async check() {
    this.#checkedAt = Date.now();
    try {
      const setup = await this.api.get("setup");
      const models = setup.available ? (await this.api.get("models")).data : [];
      this.show(setup);
      this.onChange(models);
    } catch (error) {
      if (error.status !== 401 && !this.available) this.#checkLater();
    }
  }

  #checkLater() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (document.hidden ? this.#checkLater() : this.check()), POLL_MS);
  }

  /** @param {ai.Json} progress */
  #showProgress({ state, detail, done_bytes: done, total_bytes: total }) {
    const { setupTitle, setupDetail, setupProgress, setupBytes, setupMissing, setupUnderway } = this.own;
    const underway = state === "downloading" || state === "starting";
    const measured = state === "downloading" && total > 0;
    setupTitle.textContent = t(`setup-${state}`);
    // The cause of a failure comes with advice that only an administrator can follow.
    showText(setupDetail, state === "failed" && !this.isSuperuser ? "" : detail);
    showText(setupBytes, measured ? t("setup-bytes", { done: megabytes(done), total: megabytes(total) }) : "");
    setupProgress.hidden = setupUnderway.hidden = !underway;
    setupMissing.hidden = underway;
    if (measured) setupProgress.value = done / total;
    else setupProgress.removeAttribute("value");
  }
}
