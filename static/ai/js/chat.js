// Puts the conversation's parts together, for the chat page and for the side panel.

import { Actions } from "./actions.js";
import { Api } from "./api.js";
import { Attachments } from "./attachments.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { learn, listen, parts, t } from "./dom.js";
import { Drafts } from "./drafts.js";
import { parseExactly } from "./json.js";
import { Models } from "./models.js";
import { Notices } from "./notices.js";
import { Outbox, threadOf } from "./outbox.js";
import { Pending } from "./pending.js";
import { listenForFiles } from "./picking.js";
import { guardPresses } from "./presses.js";
import { because } from "./problems.js";
import { Setup } from "./setup.js";
import { Store } from "./storage.js";
import { Tabs } from "./tabs.js";
import { Transcript } from "./transcript.js";
import { Waiting } from "./waiting.js";

// These match the server's limits. Checking them here says so at once, even while the connection is down.
const MAX_CHARACTERS = 200_000;
const MAX_BYTES = 800 * 1024;

export class Chat {
  /**
   * `root` holds ai/partials/conversation.html.
   * @param {HTMLElement} root
   * @param {() => void} [onContextRemoved]
   */
  constructor(root, onContextRemoved = () => {}) {
    learn(root);
    const state = (this.state = parseExactly(root.querySelector("#ai-state").textContent));
    const own = (this.own = parts(root));
    const api = (this.api = new Api(state));
    const drafts = (this.drafts = new Drafts(state.scope));
    const actions = new Actions(this);

    this.tabs = new Tabs(state.scope);
    this.notices = new Notices(root, own);
    this.models = new Models(own, new Store("localStorage", state.scope));
    this.transcript = new Transcript(own, { api, drafts, actions });
    this.outbox = new Outbox(own.outbox, drafts, new Store("sessionStorage", state.scope), (item) =>
      this.#cancel(item),
    );
    this.pending = new Pending(own.pending, api, {
      onWithdraw: (queued) => actions.withdraw(queued),
      onAmended: (turn, count) => this.transcript.find(turn)?.follow(count),
    });
    const attachments = new Attachments(own, drafts, api, state);
    this.composer = new Composer(own, drafts, attachments, {
      onSend: (question) => this.#send(question),
      onStop: () => actions.stop(),
      onContextRemoved,
    });
    this.setup = new Setup(own, api, state.isSuperuser, (models) => this.#showModels(models));
    this.conversation = new Conversation(api, state.socket, this.transcript, this.outbox, this.pending);
    this.waiting = new Waiting(api, this.conversation);

    guardPresses(root);
    listenForFiles(root, own, (files) => attachments.add(files));
    this.setup.show(state.setup);
    this.#showModels(state.models);
    this.#followConversation();
    this.#followOtherTabs();
    this.#followUser();
    this.#giveBack(this.outbox.takeOld());
    this.outbox.adopt().then((questions) => this.#giveBack(questions));
  }

  /**
   * @param {string} type
   * @param {(detail: any) => void} listener
   */
  on(type, listener) {
    listen(this.conversation, type, listener);
  }

  /**
   * Shows why the server refused something.
   * @param {ai.ApiError} error
   */
  refused(error) {
    this.notices.problem(error.message);
    // The provider or the picked model may have been removed.
    if (error.code === "no_provider" || error.code === "invalid") this.setup.check();
  }

  #followConversation() {
    const { composer, conversation, notices } = this;
    let wasLost = false;
    listen(this.api, "resolved", (cause) => notices.resolve(cause));
    this.on("state", () => this.#showState());
    this.on("turn", () => {
      notices.note("");
      this.tabs.tell("threads");
    });
    this.on("switched", () => notices.note(t("switched")));
    this.on("thread", ({ opened, created }) => {
      if (created) composer.moveTo(conversation.thread.id);
      if (opened) composer.open(conversation.thread?.id);
      if (opened) notices.clear();
    });
    this.on("connection", (state) => {
      notices.connection(state);
      if (state === "open") for (const call of this.transcript.calls) if (call.stale) call.refresh();
      if (state === "open" && wasLost) this.setup.check();
      wasLost = state !== "open";
    });
    this.on("gone", ({ id, unsent }) => {
      notices.problem(t("thread-gone"));
      composer.giveBack(...unsent, composer.takeDraft(id));
    });
    this.on("refused", ({ error, question }) => {
      this.refused(error);
      if (!question) return;
      const thread = error.code === "not_found" ? undefined : threadOf(question);
      if (!composer.giveBackTo(thread, question)) notices.note(t(thread ? "back-in-its-chat" : "back-in-new-chat"));
    });
  }

  #followOtherTabs() {
    const { tabs } = this;
    listen(this.own.chat, "card-decided", (turn) => tabs.tell("decided", turn));
    tabs.hear("decided", (turn) => this.transcript.find(turn)?.refreshCalls());
    listen(this.api, "changed", (change) => tabs.tell("changed", change));
    tabs.hear("changed", ({ turn, detail }) => {
      // A tab that shows that turn hears of the change from the server.
      if (!this.transcript.find(turn)) document.dispatchEvent(new CustomEvent("ai:changed", { detail }));
    });
  }

  #followUser() {
    const { own, notices, outbox } = this;
    own.suggestions?.addEventListener("click", ({ target }) => target.matches("button") && this.#suggest(target));
    own.message.addEventListener(
      "input",
      () => own.problem.hidden || isTooLong(own.message.value) || notices.resolve("length"),
    );
    // If this fails, it is tried again when the question is sent.
    own.message.addEventListener("input", () => this.transcript.learnToDraw().catch(() => {}), { once: true });
    own.holdBack.onclick = () => this.#giveBack(outbox.elsewhere.map(({ key }) => outbox.take(key)));
    listen(own.chat, "unsent-words", (message) => {
      this.composer.giveBack({ message });
      notices.note(t("decided-meanwhile"));
    });
  }

  /**
   * Says whether the question was taken.
   * @param {ai.Question & {steers?: boolean}} question
   */
  #send({ message, files = [], steers = false }) {
    const { composer, conversation, models, transcript } = this;
    const steer = steers && conversation.busy ? transcript.last.turn.id : undefined;
    this.notices.clear();
    if (isTooLong(message)) {
      this.notices.problem(because("length", t("too-long")));
      return false;
    }
    conversation.ask({ message, files, steer, model: models.picked, context: composer.context });
    return true;
  }

  /** @param {HTMLElement} button */
  #suggest(button) {
    this.#send({ message: button.textContent });
    this.composer.focus();
  }

  /** @param {ai.Unsent} item */
  #cancel(item) {
    this.#giveBack([item]);
    this.composer.focus();
  }

  /**
   * Puts each question back in the message box of its own chat.
   * @param {ai.Unsent[]} questions
   */
  #giveBack(questions) {
    for (const question of questions.toReversed()) this.composer.giveBackTo(threadOf(question), question);
    this.conversation.sender.advance();
  }

  /** @param {ai.Model[]} models */
  #showModels(models) {
    const { picked } = this.models;
    this.models.show(models);
    if (picked && !models.some(({ id }) => id === picked)) this.notices.note(t("model-gone", { model: picked }));
    if (this.setup.available) this.notices.resolve("no_provider");
    this.conversation.hasModel = this.setup.available;
  }

  #showState() {
    const { own, outbox } = this;
    const { busy, loaded, sender } = this.conversation;
    const empty = loaded && !this.transcript.last && !outbox.here.length;
    const reason = this.#reasonToWait();
    own.welcome.hidden = !empty || !this.setup.available;
    own.chat.toggleAttribute("data-empty", empty);
    own.chat.toggleAttribute("data-busy", busy);
    own.loading.hidden = loaded || Boolean(this.transcript.last);
    own.elsewhere.hidden = !reason || !outbox.elsewhere.length;
    this.composer.busy = busy;
    outbox.explain(reason, sender.key);
    if (!busy && loaded && !this.pending.keys.length) this.notices.resolve("busy");
  }

  #reasonToWait() {
    const { connection, sender } = this.conversation;
    if (connection === "signed-out") return t("unsent-signed-out");
    if (connection === "lost" || sender.isStuck) return t("unsent-offline");
    return this.setup.available ? "" : t("unsent-no-model");
  }
}

/** @param {string} message */
function isTooLong(message) {
  return [...message].length > MAX_CHARACTERS || new Blob([JSON.stringify(message)]).size > MAX_BYTES;
}
