// Says what a quiet answer is waiting for. No event tells of that, so the server is asked.

import { path } from "./api.js";
import { t } from "./dom.js";

const QUIET_MS = 800;
const SLOW_MS = 6_000;
const LONGEST_PAUSE_MS = 5_000;

export class Waiting {
  #timer = 0;

  /**
   * @param {ai.Api} api
   * @param {ai.Conversation} conversation
   */
  constructor(api, conversation) {
    this.api = api;
    this.conversation = conversation;
    conversation.addEventListener("state", () => conversation.busy && !this.#timer && this.#checkIn(QUIET_MS));
    conversation.addEventListener("connection", () => conversation.busy && this.#checkIn(0));
  }

  /** @param {number} milliseconds */
  #checkIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#check(), milliseconds);
  }

  async #check() {
    const view = this.conversation.transcript.last;
    if (!view?.isOpen) {
      this.#timer = 0;
      return;
    }
    const { heardAt } = view;
    const quiet = Date.now() - heardAt;
    if (quiet >= QUIET_MS && !document.hidden) {
      const words = await this.#words(view, quiet >= SLOW_MS);
      if (view.heardAt === heardAt) view.explain(words);
    }
    this.#checkIn(Math.min(Math.max(quiet / 4, QUIET_MS), LONGEST_PAUSE_MS));
  }

  /**
   * @param {ai.TurnView} view
   * @param {boolean} isSlow
   */
  async #words(view, isSlow) {
    if (view.steps.needsApproval) return "";
    const asked = this.conversation.line.isOpen ? this.api.get(path`turns/${view.turn.id}/wait`) : null;
    const wait = await asked?.catch(() => null);
    if (!wait) return this.conversation.connection === "connecting" ? "" : t("wait-connection");
    const { cause, model } = wait;
    if (cause === "worker" || cause === "stop") return t(`wait-${cause}`);
    if (!["model", "retry", "rate_limit", "fallback"].includes(cause)) return ""; // A card says it.
    if (view.steps.isWriting) return isSlow ? t("wait-slow") : "";
    return t(cause === "model" && isSlow ? "wait-slow" : `wait-${cause}`, { model });
  }
}
