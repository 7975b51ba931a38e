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
    // The server redirects a signed-out user to the sign-in page, and from there back to this page.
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

  /** Announces text to screen readers. It is removed afterwards, or they would find the answer twice on the page. */
  announce(text) {
    const line = this.own.announcer.appendChild(element("p", "", text));
    setTimeout(() => line.remove(), SPOKEN_KEPT_MS);
  }
}
