// What the page says beside the conversation: problems, the connection's state, and words for a screen reader.

import { element, listen, showText } from "./dom.js";
import { resolve } from "./problems.js";

const SPOKEN_KEPT_MS = 5_000;

export class Notices {
  /**
   * @param {HTMLElement} root
   * @param {ai.Parts} own
   */
  constructor(root, own) {
    this.root = root;
    this.own = own;
    listen(own.chat, "announce", (text) => this.announce(text));
    listen(own.chat, "problem", (text) => this.problem(text));
    own.dismiss.onclick = () => {
      this.problem("");
      own.message.focus();
    };
    // The server redirects a signed-out user to the sign-in page, and from there back to this page.
    own.signIn.onclick = (event) => {
      event.preventDefault();
      location.reload();
    };
  }

  /** @param {string} text */
  problem(text) {
    this.own.problem.hidden = !text;
    this.own.problemText.textContent = text;
  }

  /**
   * For what happened without the user's doing, and is no error.
   * @param {string} text
   */
  note(text) {
    showText(this.own.note, text);
  }

  clear() {
    this.problem("");
    this.note("");
  }

  /**
   * Takes away the errors that were due to `cause`, wherever they are shown.
   * @param {string} cause
   */
  resolve(cause) {
    resolve(this.root, cause);
  }

  /** @param {ai.ConnectionState} state */
  connection(state) {
    this.own.offline.hidden = state !== "lost";
    this.own.signedOut.hidden = state !== "signed-out";
    if (state === "open") this.resolve("connection");
  }

  /**
   * Announces text to screen readers. It is removed afterwards, or they would find the answer twice on the page.
   * @param {string} text
   */
  announce(text) {
    const line = this.own.announcer.appendChild(element("p", "", text));
    setTimeout(() => line.remove(), SPOKEN_KEPT_MS);
  }
}
