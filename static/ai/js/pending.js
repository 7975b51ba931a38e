// What the server holds for the model and has not given it yet: steers, and the thread's queue of questions.

import { path } from "./api.js";
import { t } from "./dom.js";
import { unsent } from "./question.js";

/** @type {ai.Pending} */
const NOTHING = { version: 0, queued: [], steers: [], amended: {} };

export class Pending {
  #shown = NOTHING;
  #loads = 0;

  /**
   * `onWithdraw` takes a queued question, and `onAmended` a turn's id and its count.
   * @param {HTMLElement} target
   * @param {ai.Api} api
   * @param {{onWithdraw(queued: ai.Queued): void, onAmended(turn: string, count: number): void}} listener
   */
  constructor(target, api, { onWithdraw, onAmended }) {
    this.target = target;
    this.api = api;
    this.onWithdraw = onWithdraw;
    this.onAmended = onAmended;
  }

  get shown() {
    return this.#shown;
  }

  get keys() {
    return [...this.#shown.steers, ...this.#shown.queued].map(({ key }) => key);
  }

  /** @param {ai.Pending} [pending] */
  show(pending = NOTHING) {
    this.#loads++;
    this.#draw(pending);
  }

  /** @param {number} version */
  isOlderThan(version) {
    return this.#shown.version < version;
  }

  /**
   * If this fails, the list stays as it is until the server next tells of a change.
   * @param {string} thread
   */
  async refresh(thread) {
    const load = ++this.#loads;
    const pending = await this.api.get(path`threads/${thread}/pending`).catch(() => null);
    if (pending && load === this.#loads) this.#draw(pending);
  }

  /**
   * Takes out what a `start` or `steer` event has just put into the thread.
   * @param {ai.Json} event
   */
  given({ type, turn, message }) {
    const { queued, steers } = this.#shown;
    const heard = type === "steer" ? steers.find((steer) => steer.message === message) : null;
    this.#draw({
      ...this.#shown,
      queued: queued.filter((each) => each.turn !== turn),
      steers: steers.filter((each) => each !== heard),
    });
  }

  /** @param {ai.Pending} pending */
  #draw(pending) {
    if (JSON.stringify(pending) === JSON.stringify(this.#shown)) return;
    this.#shown = pending;
    for (const [turn, count] of Object.entries(pending.amended)) this.onAmended(turn, count);
    this.target.replaceChildren(
      ...pending.steers.map((steer) => unsent(steer, t("steer-waits"))),
      ...pending.queued.map((queued) => unsent(queued, t("queued"), () => this.onWithdraw(queued))),
    );
  }
}
