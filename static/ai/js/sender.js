// Sends the outbox's questions in order, each to its own chat, whichever chat is open by then.

import { path, pause } from "./api.js";
import { threadOf } from "./outbox.js";

const RETRY_MS = 2_000;

export class Sender {
  /** @type {string | null} The key of the question that is on its way. */
  key = null;
  /** Whether the last attempt did not reach the server. */
  isStuck = false;

  /**
   * @param {ai.Api} api
   * @param {ai.Outbox} outbox
   * @param {ai.SenderListener} listener
   */
  constructor(api, outbox, listener) {
    this.api = api;
    this.outbox = outbox;
    this.listener = listener;
  }

  async advance() {
    const { outbox, listener } = this;
    const item = outbox.items.find(({ isSent }) => !isSent);
    if (this.key || !item || !listener.isReady()) return listener.onChange();
    this.key = item.key;
    listener.onChange();
    const error = await this.#send(item).catch((failure) => failure);
    this.key = null;
    this.isStuck = Boolean(error?.isPassing);
    if (this.isStuck) {
      listener.onChange();
      await pause(RETRY_MS);
    } else if (error) {
      const refused = outbox.take(item.key);
      if (refused) listener.onRefused(refused, error);
    }
    this.advance();
  }

  /** @param {ai.Unsent} item */
  async #send(item) {
    await this.listener.prepare();
    if (!threadOf(item)) return this.#createThread(item);
    if (item.steer) return this.#steer(item);
    const { chat, key, message, files, model, context, follows } = item;
    const body = { key, message, files: files?.map(({ id }) => id), model, context, follows, queue: true };
    this.#sent(item, await this.api.post(path`threads/${chat}/turns`, body));
  }

  /** @param {ai.Unsent} item */
  async #createThread({ chat, context }) {
    const thread = await this.api.post("threads", { context, key: chat });
    if (this.outbox.moveTo(chat, thread.id)) this.listener.onCreated(thread);
  }

  /** @param {ai.Unsent} item */
  async #steer(item) {
    const { steer, message, key } = item;
    try {
      this.#sent(item, await this.api.post(path`turns/${steer}/steer`, { message, key }));
    } catch (error) {
      if (error.status !== 409 && error.status !== 404) throw error;
      this.outbox.change(key, { steer: undefined }); // Its turn is over, so it is asked as the next question.
    }
  }

  /**
   * @param {ai.Unsent} item
   * @param {ai.Turn} turn
   */
  #sent(item, turn) {
    this.outbox.change(item.key, { isSent: true });
    this.listener.onSent(item, turn);
  }
}
