// The message box: its draft, its keys, Send, Steer and Stop, and the chip that says what the chat is about.

import { hasFocus, isPlainEnter } from "./dom.js";

export class Composer {
  #draft = null;
  #busy = false;
  #context = "";

  /** `onSend` takes the text and whether it is to steer the open turn, and says whether it was accepted. */
  constructor(own, store, { onSend, onStop, onContextRemoved }) {
    this.own = own;
    this.store = store;
    own.message.oninput = () => this.#changed();
    own.message.onkeydown = (event) => {
      if (!isPlainEnter(event)) return;
      event.preventDefault();
      own.composer.requestSubmit(event.ctrlKey || event.metaKey ? own.steer : undefined);
    };
    own.composer.onsubmit = (event) => {
      event.preventDefault();
      if (!own.message.value.trim() || !onSend(own.message.value, event.submitter === own.steer)) return;
      this.focus();
      this.#write("");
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

  focus() {
    this.own.message.focus({ preventScroll: true });
  }

  /** Shows a thread's draft. What was typed before the scripts had loaded is kept. */
  open(thread) {
    const early = this.#draft === null && this.own.message.value;
    this.#draft = `draft:${thread ?? "new"}`;
    this.#write(early || (this.store.get(this.#draft) ?? ""));
  }

  /** Files the draft under the thread that was just created for a new chat. */
  moveTo(thread) {
    this.store.set(this.#draft, null);
    this.#draft = `draft:${thread}`;
    this.#changed();
  }

  /** Removes and returns a deleted thread's draft. */
  takeDraft(thread) {
    const draft = this.store.get(`draft:${thread}`);
    this.store.set(`draft:${thread}`, null);
    return draft;
  }

  /** Puts unsent questions back in the box, before anything typed since. */
  giveBack(...messages) {
    this.#write([...messages, this.own.message.value].filter(Boolean).join("\n\n"));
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
    const { send, steer, stop, message } = this.own;
    send.disabled = !message.value.trim();
    send.hidden = this.#busy && send.disabled;
    steer.hidden = !this.#busy || send.disabled;
    stop.hidden = !this.#busy;
  }
}
