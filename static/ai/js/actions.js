// The user's actions on a turn. They use HTTP, so they work while the websocket is disconnected.

import { path } from "./api.js";

export class Actions {
  #acting = false;

  /** @param {ai.Chat} chat */
  constructor(chat) {
    this.chat = chat;
  }

  stop() {
    const { api, transcript, notices } = this.chat;
    api.post(path`turns/${transcript.last.turn.id}/stop`).catch((error) => notices.problem(error.message));
  }

  /**
   * The words go back into the message box first, since the server's answer may never arrive.
   * @param {ai.Queued} queued
   */
  withdraw(queued) {
    const { api, composer, conversation, notices, pending } = this.chat;
    composer.giveBack(queued);
    composer.focus();
    api.post(path`turns/${queued.turn}/stop`).then(
      () => conversation.thread && pending.refresh(conversation.thread.id),
      (error) => notices.problem(error.message),
    );
  }

  /**
   * Once the chat has gone on, the question is asked again at its end, so that no later turn is hidden.
   * @param {ai.TurnView} view
   */
  retry(view) {
    const { conversation, models, pending, transcript } = this.chat;
    const { id } = view.turn;
    const key = `retry:${id}:${transcript.last.turn.id}`;
    const model = models.picked;
    if (view === transcript.last && !pending.keys.length) return this.#start(path`turns/${id}/retry`, { key, model });
    const asked = transcript.asked(view)?.turn;
    if (!asked || pending.keys.some((each) => each?.startsWith(key))) return;
    // The version makes a new key for a question that was queued and withdrawn.
    conversation.ask({ message: asked.message, files: asked.files, model, key: `${key}:${pending.shown.version}` });
  }

  /** @param {ai.TurnView} view */
  regenerate(view) {
    const asked = this.chat.transcript.asked(view);
    if (asked) this.replace(asked, asked.turn.message);
  }

  /**
   * Says whether the server took it. The key is the same in every tab, until the new version shows.
   * @param {ai.TurnView} view
   * @param {string} message
   */
  replace(view, message) {
    const { id, thread, files, versions } = view.turn;
    const model = this.chat.models.picked;
    const key = `replace:${id}:${versions.length}:${digest(`${model} ${message}`)}`;
    const body = { message, files: files?.map((file) => file.id), replaces: id, model, key };
    return this.#start(path`threads/${thread}/turns`, body);
  }

  /**
   * @param {ai.TurnView} view
   * @param {string} id
   * @param {number} direction
   */
  showVersion(view, id, direction) {
    const { conversation, transcript } = this.chat;
    const present = (show) =>
      transcript.scroller.hold(view.element, () => {
        show();
        return (transcript.find(id) ?? transcript.last).element;
      });
    this.#act(async () => {
      await conversation.switchTo(id, { present });
      transcript.find(id)?.focusVersions(direction);
    });
  }

  /**
   * @param {string} where
   * @param {ai.Json} body
   */
  #start(where, body) {
    const { api, conversation, transcript, composer } = this.chat;
    return this.#act(async () => {
      const turn = await api.post(where, body);
      if (turn.thread !== conversation.thread?.id) return;
      composer.focus();
      transcript.scroller.follow();
      if (conversation.connection !== "open") await conversation.reload();
    });
  }

  /**
   * Says whether the action was carried out.
   * @param {() => Promise<any>} action
   */
  async #act(action) {
    if (this.#acting) return false;
    this.#acting = true;
    this.chat.notices.clear();
    try {
      await action();
      return true;
    } catch (error) {
      this.chat.refused(error);
      return false;
    } finally {
      this.#acting = false;
    }
  }
}

/**
 * FNV-1a. The browser's own digests are missing on plain HTTP.
 * @param {string} text
 */
function digest(text) {
  const hash = new TextEncoder().encode(text).reduce((sum, byte) => Math.imul(sum ^ byte, 16_777_619), 2_166_136_261);
  return (hash >>> 0).toString(36);
}
