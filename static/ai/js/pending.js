// What the server holds for the model and has not given it yet: steers, and the thread's queue of questions.

import { path } from "./api.js";
import { t } from "./dom.js";
import { unsent } from "./question.js";

const NOTHING = { version: 0, queued: [], steers: [], amended: {} };

export class Pending {
  #shown = NOTHING;
  #loads = 0;

  /** `onWithdraw` takes a queued question, and `onAmended` a turn's id and its count. */
  constructor(target, api, { onWithdraw, onAmended }) {
    Object.assign(this, { target, api, onWithdraw, onAmended });
  }

  get keys() {
    return [...this.#shown.steers, ...this.#shown.queued].map(({ key }) => key);
  }

  show(pending = NOTHING) {
    this.#loads++;
    this.#draw(pending);
  }

  isOlderThan(version) {
    return this.#shown.version < version;
  }

  /** If this fails, the list stays as it is until the server next tells of a change. */
  async refresh(thread) {
    const load = ++this.#loads;
    const pending = await this.api.get(path`threads/${thread}/pending`).catch(() => null);
    if (pending && load === this.#loads) this.#draw(pending);
  }

  /** Takes out what a `start` or `steer` event has just put into the thread. */
  given({ type, turn, message }) {
    const { queued, steers } = this.#shown;
    const heard = type === "steer" ? steers.find((steer) => steer.message === message) : null;
    this.#draw({
      ...this.#shown,
      queued: queued.filter((each) => each.turn !== turn),
      steers: steers.filter((each) => each !== heard),
    });
  }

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
