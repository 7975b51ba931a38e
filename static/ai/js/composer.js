// The message box: its draft and files, its keys, Send, Steer and Stop, and the chip that says what the chat is about.

import { emit, hasFocus, sendsText } from "./dom.js";

export class Composer {
  #draft = "";
  #busy = false;
  #context = "";

  /**
   * `onSend` takes `message`, `files` and whether it `steers` the open turn, and says whether it was accepted.
   * @param {ai.Parts} own
   * @param {ai.Drafts} drafts
   * @param {ai.Attachments} attachments
   * @param {{onSend(question: ai.Question & {steers: boolean}): boolean, onStop(): void, onContextRemoved(): void}} listener
   */
  constructor(own, drafts, attachments, { onSend, onStop, onContextRemoved }) {
    this.own = own;
    this.drafts = drafts;
    this.attachments = attachments;
    this.onSend = onSend;
    attachments.addEventListener("change", () => this.#filesChanged());
    // A message that has changed since Send was pressed is not sent behind the user's back.
    attachments.addEventListener("dropped", () => (this.#waits = false));
    own.message.oninput = () => {
      this.#waits = false;
      this.#changed();
    };
    own.message.onkeydown = (event) => {
      if (!sendsText(event)) return;
      event.preventDefault();
      own.composer.requestSubmit(event.ctrlKey || event.metaKey ? own.steer : undefined);
    };
    own.composer.onsubmit = (event) => {
      event.preventDefault();
      if (this.#isEmpty) return;
      this.focus();
      this.#send(event.submitter === own.steer);
    };
    own.stop.onclick = onStop;
    own.removeChip.onclick = () => {
      this.context = "";
      this.focus();
      onContextRemoved();
    };
  }

  get context() {
    return this.#context;
  }

  /** @param {string} text */
  set context(text) {
    this.#context = text ?? "";
    this.own.chip.hidden = !text;
    this.own.chipText.textContent = this.own.chipText.title = this.#context;
  }

  /** @param {boolean} busy */
  set busy(busy) {
    if (busy === this.#busy) return;
    this.#busy = busy;
    if (hasFocus(this.own.stop)) this.focus();
    this.#showButtons();
  }

  get #isEmpty() {
    return !this.own.message.value.trim() && !this.attachments.count;
  }

  /** Whether Send was pressed, and the message goes once its files are uploaded. */
  get #waits() {
    return !this.own.sendWaits.hidden;
  }

  /** @param {boolean} waits */
  set #waits(waits) {
    if (waits && !this.#waits) emit(this.own.composer, "announce", this.own.sendWaits.textContent);
    this.own.sendWaits.hidden = !waits;
  }

  focus() {
    this.own.message.focus({ preventScroll: true });
  }

  /**
   * Shows a thread's draft. What was typed before the scripts had loaded is kept.
   * @param {string} thread
   */
  open(thread) {
    const early = this.#draft ? "" : this.own.message.value;
    this.#draft = draftOf(thread);
    this.#waits = false;
    this.#write(joined([this.drafts.get(this.#draft), early]));
    this.attachments.open(thread);
  }

  /**
   * Files the draft under the thread that was just created for a new chat.
   * @param {string} thread
   */
  moveTo(thread) {
    this.drafts.set(this.#draft, null);
    this.#draft = draftOf(thread);
    this.#changed();
    this.attachments.moveTo(thread);
  }

  /**
   * Removes and returns a deleted thread's draft, with any unsaved edits of its questions.
   * @param {string} thread
   */
  takeDraft(thread) {
    const message = joined([this.drafts.get(draftOf(thread)), ...this.drafts.takeAll(`edit:${thread}:`)]);
    this.drafts.set(draftOf(thread), null);
    return { message, files: this.attachments.takeDraft(thread) };
  }

  /**
   * Puts unsent questions back in the box, before anything typed since.
   * @param {...ai.Question} questions
   */
  giveBack(...questions) {
    this.#waits = false;
    this.#write(joined([...questions.map(({ message }) => message), this.own.message.value]));
    this.attachments.keep([...questions.flatMap(({ files }) => files ?? []), ...this.attachments.files]);
  }

  /**
   * Puts a question back in the box of any chat, and says whether that chat is the open one.
   * @param {string} thread
   * @param {ai.Question} question
   */
  giveBackTo(thread, question) {
    const draft = draftOf(thread);
    if (draft === this.#draft) {
      this.giveBack(question);
      return true;
    }
    this.drafts.set(draft, joined([question.message, this.drafts.get(draft)]) || null);
    this.attachments.addTo(thread, question.files ?? []);
    return false;
  }

  /**
   * A steer carries only words, so a message with files waits its turn.
   * @param {boolean} steers
   */
  #send(steers) {
    const { files, uploads } = this.attachments;
    this.#waits = uploads.length > 0;
    if (this.#waits || !this.onSend({ message: this.own.message.value, files, steers: steers && !files.length }))
      return;
    this.#write("");
    this.attachments.keep([]);
  }

  #filesChanged() {
    this.#showButtons();
    if (this.#waits) this.#send(false);
  }

  /** @param {string} text */
  #write(text) {
    if (this.own.message.value !== text) this.own.message.value = text;
    this.#changed();
  }

  #changed() {
    const { message } = this.own;
    if (this.#draft) this.drafts.set(this.#draft, message.value || null);
    this.#showButtons();
    if (CSS.supports("field-sizing", "content")) return;
    message.style.height = "auto";
    message.style.height = `${message.scrollHeight}px`;
  }

  /** Each button keeps its own place, so that none takes a press that was meant for another. */
  #showButtons() {
    const { send, steer, stop } = this.own;
    send.disabled = this.#isEmpty;
    steer.hidden = !this.#busy || send.disabled || this.attachments.count > 0;
    stop.hidden = !this.#busy;
  }
}

/** @param {string} thread */
function draftOf(thread) {
  return `draft:${thread ?? "new"}`;
}

/**
 * Words that come back twice, as after two presses of Cancel, are kept once.
 * @param {string[]} texts
 */
function joined(texts) {
  return [...new Set(texts.filter(Boolean))].join("\n\n");
}
