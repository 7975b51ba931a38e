// What the page says beside the conversation: problems, the connection's state, and words for a screen reader.

import { element } from "./dom.js";

const SPOKEN_KEPT_MS = 5_000;

export class Notices {
  constructor(own) {
    this.own = own;
    own.chat.addEventListener("announce", ({ detail }) => this.announce(detail));
    own.chat.addEventListener("problem", ({ detail }) => this.problem(detail));
    own.dismiss.onclick = () => {
      this.problem("");
      own.message.focus();
    };
    // The server sends a stranger to the sign-in page, and from there back to this one.
    own.signIn.onclick = (event) => {
      event.preventDefault();
      location.reload();
    };
  }

  problem(text) {
    this.own.problem.hidden = !text;
    this.own.problemText.textContent = text;
  }

  connection(state) {
    this.own.offline.hidden = state !== "lost";
    this.own.signedOut.hidden = state !== "signed-out";
  }

  /** Removed once heard, or a reader going through the page would meet the answer twice. */
  announce(text) {
    const line = this.own.announcer.appendChild(element("p", "", text));
    setTimeout(() => line.remove(), SPOKEN_KEPT_MS);
  }
}
