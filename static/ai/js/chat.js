// Puts the conversation's parts together, for the chat page and for the side panel.

import { Actions } from "./actions.js";
import { Api } from "./api.js";
import { Attachments } from "./attachments.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { learn, parts, t } from "./dom.js";
import { Drafts } from "./drafts.js";
import { Models } from "./models.js";
import { Notices } from "./notices.js";
import { Outbox } from "./outbox.js";
import { Pending } from "./pending.js";
import { listenForFiles } from "./picking.js";
import { Setup } from "./setup.js";
import { Store } from "./storage.js";
import { Tabs } from "./tabs.js";
import { Transcript } from "./transcript.js";

// These match the server's limits. A larger frame could close the websocket before the server can say why.
const MAX_CHARACTERS = 200_000;
const MAX_BYTES = 800 * 1024;

export class Chat {
  /** `root` holds ai/partials/conversation.html. */
  constructor(root, onContextRemoved = () => {}) {
    learn(root);
    const state = (this.state = JSON.parse(root.querySelector("#ai-state").textContent));
    const own = (this.own = parts(root));
    const lasting = new Store("localStorage", state.scope);
    const actions = new Actions(this);

    this.api = new Api(state);
    this.drafts = new Drafts(state.scope);
    this.tabs = new Tabs(state.scope);
    this.notices = new Notices(own);
    this.models = new Models(own, lasting);
    this.transcript = new Transcript(own, this.api, actions);
    this.outbox = new Outbox(own.outbox, new Store("sessionStorage", state.scope), (key) => this.#cancel(key));
    this.pending = new Pending(own.pending, this.api, {
      onWithdraw: (queued) => actions.withdraw(queued),
      onAmended: (turn, count) => this.transcript.find(turn)?.follow(count),
    });
    const attachments = new Attachments(own, lasting, this.api, state);
    listenForFiles(root, own, (files) => attachments.add(files));
    this.composer = new Composer(own, this.drafts, attachments, {
      onSend: (question) => this.#send(question),
      onStop: () => actions.stop(),
      onContextRemoved,
    });
    this.setup = new Setup(own, this.api, (models) => {
      this.models.show(models);
      this.conversation.hasModel = this.setup.available;
    });
    const { api, transcript, outbox, pending } = this;
    this.conversation = new Conversation({ api, transcript, outbox, pending, socketPath: state.socket });

    this.models.show(state.models);
    this.setup.show(state.setup);
    this.conversation.hasModel = this.setup.available;
    this.#followConversation();
    this.#followOtherTabs();
    own.suggestions?.addEventListener("click", ({ target }) => target.matches("button") && this.#suggest(target));
  }

  on(type, listener) {
    this.conversation.addEventListener(type, ({ detail }) => listener(detail));
  }

  #followConversation() {
    const { composer, conversation, notices } = this;
    this.on("state", () => this.#showState());
    this.on("turn", () => this.tabs.tell("threads"));
    this.on("thread", ({ opened, created }) => {
      if (created) composer.moveTo(conversation.thread.id);
      if (opened) composer.open(conversation.thread?.id);
      if (opened) notices.problem("");
    });
    this.on("connection", (state) => {
      notices.connection(state);
      if (state === "open") for (const call of this.transcript.calls) if (call.stale) call.refresh();
    });
    this.on("gone", ({ id, unsent }) => {
      notices.problem(t("thread-gone"));
      composer.giveBack(...unsent, composer.takeDraft(id));
    });
    this.on("refused", ({ code, detail, question }) => {
      notices.problem(detail);
      if (question) composer.giveBack(question);
      // The provider or the picked model may have been removed.
      if (code === "no_provider" || code === "invalid") this.setup.check();
    });
  }

  #followOtherTabs() {
    const { conversation, tabs } = this;
    this.own.chat.addEventListener("card-decided", ({ detail }) => tabs.tell("decided", detail));
    tabs.hear("decided", (turn) => this.transcript.find(turn)?.refreshCalls());
    this.api.addEventListener("changed", ({ detail }) => tabs.tell("changed", detail));
    tabs.hear("changed", ({ turn, detail }) => {
      // A tab that shows that turn hears of the change from the server.
      if (!this.transcript.find(turn)) document.dispatchEvent(new CustomEvent("ai:changed", { detail }));
    });
    tabs.hear("branch", (thread) => thread === conversation.thread?.id && conversation.reload());
  }

  #send({ message, files, steers }) {
    const { composer, conversation, models, transcript } = this;
    const steer = steers && conversation.busy ? transcript.last.turn.id : undefined;
    const tooLong = [...message].length > MAX_CHARACTERS || new Blob([JSON.stringify(message)]).size > MAX_BYTES;
    this.notices.problem(tooLong ? t("too-long") : "");
    if (!tooLong) conversation.ask({ message, files, steer, model: models.picked, context: composer.context });
    return !tooLong;
  }

  #suggest(button) {
    this.#send({ message: button.textContent });
    this.composer.focus();
  }

  #cancel(key) {
    this.composer.giveBack(this.outbox.take(key));
    this.composer.focus();
    this.#showState();
  }

  #showState() {
    const { busy, loaded, sendingKey } = this.conversation;
    const empty = loaded && !this.transcript.last && !this.outbox.items.length;
    this.own.welcome.hidden = !empty || !this.setup.available;
    this.own.chat.toggleAttribute("data-empty", empty);
    this.own.chat.toggleAttribute("data-busy", busy);
    this.composer.busy = busy;
    this.outbox.explain(this.#reasonToWait(), sendingKey);
  }

  #reasonToWait() {
    const { connection } = this.conversation;
    if (connection === "lost" || connection === "signed-out") return t("unsent-offline");
    return this.setup.available ? "" : t("unsent-no-model");
  }
}
