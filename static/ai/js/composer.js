// The message box: its draft and files, its keys, Send, Steer and Stop, and the chip that says what the chat is about.

import { emit, hasFocus, isPlainEnter } from "./dom.js";

export class Composer {
  #draft = null;
  #busy = false;
  #context = "";

  /** `onSend` takes `message`, `files` and whether it `steers` the open turn, and says whether it was accepted. */
  constructor(own, store, attachments, { onSend, onStop, onContextRemoved }) {
    Object.assign(this, { own, store, attachments, onSend });
    attachments.addEventListener("change", () => this.#filesChanged());
    // A message that has changed since Send was pressed is not sent behind the user's back.
    attachments.addEventListener("dropped", () => (this.#waits = false));
    own.message.oninput = () => {
      this.#waits = false;
      this.#changed();
    };
    own.message.onkeydown = (event) => {
      if (!isPlainEnter(event)) return;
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

  set context(text) {
    this.#context = text ?? "";
    this.own.chip.hidden = !text;
    this.own.chipText.textContent = this.own.chipText.title = this.#context;
  }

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

  set #waits(waits) {
    if (waits && !this.#waits) emit(this.own.composer, "announce", this.own.sendWaits.textContent);
    this.own.sendWaits.hidden = !waits;
  }

  focus() {
    this.own.message.focus({ preventScroll: true });
  }

  /** Shows a thread's draft. What was typed before the scripts had loaded is kept. */
  open(thread) {
    const early = this.#draft === null && this.own.message.value;
    this.#draft = `draft:${thread ?? "new"}`;
    this.#waits = false;
    this.#write(early || (this.store.get(this.#draft) ?? ""));
    this.attachments.open(thread);
  }

  /** Files the draft under the thread that was just created for a new chat. */
  moveTo(thread) {
    this.store.set(this.#draft, null);
    this.#draft = `draft:${thread}`;
    this.#changed();
    this.attachments.moveTo(thread);
  }

  /** Removes and returns a deleted thread's draft. */
  takeDraft(thread) {
    const message = this.store.get(`draft:${thread}`);
    this.store.set(`draft:${thread}`, null);
    return { message, files: this.attachments.takeDraft(thread) };
  }

  /** Puts unsent questions back in the box, before anything typed since. */
  giveBack(...questions) {
    this.#waits = false;
    this.#write([...questions.map(({ message }) => message), this.own.message.value].filter(Boolean).join("\n\n"));
    this.attachments.keep([...questions.flatMap(({ files }) => files ?? []), ...this.attachments.files]);
  }

  /** A steer carries only words, so a message with files waits its turn. */
  #send(steers) {
    const { files, uploads } = this.attachments;
    this.#waits = uploads.length > 0;
    if (this.#waits || !this.onSend({ message: this.own.message.value, files, steers: steers && !files.length })) return;
    this.#write("");
    this.attachments.keep([]);
  }

  #filesChanged() {
    this.#showButtons();
    if (this.#waits) this.#send(false);
  }

  #write(text) {
    if (this.own.message.value !== text) this.own.message.value = text;
    this.#changed();
  }

  #changed() {
    const { message } = this.own;
    this.store.set(this.#draft, message.value);
    this.#showButtons();
    if (CSS.supports("field-sizing", "content")) return;
    message.style.height = "auto";
    message.style.height = `${message.scrollHeight}px`;
  }

  #showButtons() {
    const { send, steer, stop } = this.own;
    send.disabled = this.#isEmpty;
    send.hidden = this.#busy && send.disabled;
    steer.hidden = !this.#busy || send.disabled || this.attachments.count > 0;
    stop.hidden = !this.#busy;
  }
}
