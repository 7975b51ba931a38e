// The user's actions on a turn. They use HTTP, so they work while the websocket is disconnected.

import { path } from "./api.js";
import { newKey } from "./outbox.js";

export class Actions {
  #acting = false;

  constructor(chat) {
    this.chat = chat;
  }

  stop() {
    const { api, transcript, notices } = this.chat;
    api.post(path`turns/${transcript.last.turn.id}/stop`).catch((error) => notices.problem(error.message));
  }

  /** The words and files go back into the message box, so that they can be changed and sent again. */
  withdraw({ turn, message, files }) {
    const { api, composer, conversation, pending } = this.chat;
    this.#act(async () => {
      await api.post(path`turns/${turn}/stop`);
      composer.giveBack({ message, files });
      composer.focus();
      if (conversation.thread) await pending.refresh(conversation.thread.id);
    });
  }

  retry(view) {
    this.#start(path`turns/${view.turn.id}/retry`, { model: this.chat.models.picked });
  }

  regenerate(view) {
    const asked = this.chat.transcript.asked(view);
    if (asked) this.replace(asked, asked.turn.message);
  }

  replace(view, message) {
    const { conversation, models } = this.chat;
    const files = view.turn.files?.map(({ id }) => id);
    const body = { message, files, replaces: view.turn.id, model: models.picked };
    this.#start(path`threads/${conversation.thread.id}/turns`, body);
  }

  showVersion(view, id, direction) {
    const { api, conversation, transcript, tabs } = this.chat;
    const thread = conversation.thread.id;
    this.#act(async () => {
      await api.patch(path`threads/${thread}`, { head: id });
      tabs.tell("branch", thread);
      if (thread !== conversation.thread?.id) return;
      const present = (show) =>
        transcript.scroller.hold(view.element, () => {
          show();
          return (transcript.find(id) ?? transcript.last).element;
        });
      await conversation.reload({ present, including: id });
      transcript.find(id)?.focusVersions(direction);
    });
  }

  #start(where, body) {
    const { api, conversation, transcript, composer } = this.chat;
    this.#act(async () => {
      const turn = await api.post(where, { ...body, key: newKey() });
      if (turn.thread !== conversation.thread?.id) return;
      composer.focus();
      transcript.scroller.follow();
      if (conversation.connection !== "open") await conversation.reload();
    });
  }

  async #act(action) {
    if (this.#acting) return;
    this.#acting = true;
    this.chat.notices.problem("");
    try {
      await action();
    } catch (error) {
      this.chat.notices.problem(error.message);
    } finally {
      this.#acting = false;
    }
  }
}
