// What the assistant thought, said and did in one turn. Stored steps and live events go through the same methods,
// so that an answer looks the same after a reload.

import { Answer } from "./answer.js";
import { Card } from "./card.js";
import { partial, parts, t } from "./dom.js";
import { question } from "./question.js";

export class Steps {
  /** @type {Card[]} */
  cards = [];
  /** @type {Map<string, ai.Call>} */
  calls = new Map();
  #card = null; // The card of the round whose calls are coming in.
  #answers = [];
  #answer = null;
  #reasoning = null;
  #foldable = null; // The last answer, until it is folded. A stored fragment is folded before its event comes.

  /**
   * @param {HTMLElement} target
   * @param {ai.CardTurn} cardTurn
   */
  constructor(target, cardTurn) {
    this.target = target;
    this.cardTurn = cardTurn;
  }

  /** Whether the model has begun this round's text or reasoning. */
  get isWriting() {
    return Boolean(this.#answer || this.#reasoning);
  }

  get needsApproval() {
    return [...this.calls.values()].some((call) => call.waiting);
  }

  get text() {
    return this.#answers.map((answer) => answer.text).join("\n\n");
  }

  /** The last answer as it reads on the page, without Markdown's signs. */
  get spoken() {
    return this.#answers.at(-1)?.element.innerText ?? "";
  }

  /** @param {ai.Json} step */
  restore({ reasoning, content, calls, steer, cut }) {
    if (steer) this.steered(steer);
    if (reasoning) this.reason(reasoning);
    if (content) this.said(content);
    if (cut) this.resumed(Boolean(content));
    for (const call of calls) this.called(call);
    this.#reasoning = null;
    this.endRound();
  }

  endRound() {
    this.#card = null;
  }

  /** @param {string} piece */
  reason(piece) {
    if (!this.#reasoning) {
      const folded = partial("reasoning");
      this.#reasoning = parts(folded).text.appendChild(new Text());
      this.target.insertBefore(folded, this.#answer?.element ?? null);
    }
    this.#reasoning.appendData(piece);
  }

  /** @param {string} piece */
  say(piece) {
    this.#openAnswer().append(piece);
  }

  /** @param {string} content */
  said(content) {
    this.#foldable = this.#openAnswer();
    this.#foldable.finish(content);
    this.#answer = this.#reasoning = null;
  }

  /** @param {ai.Json} call */
  called(call) {
    this.#reasoning = this.#foldable = null;
    if (!this.#card) {
      this.cards.push((this.#card = new Card(this.cardTurn)));
      this.target.append(this.#card.element);
    }
    this.calls.set(call.id, this.#card.add(call));
    this.showNextAsRunning();
  }

  /** @param {string} message */
  steered(message) {
    this.#reasoning = this.#foldable = null;
    this.target.append(question({ message }));
  }

  /**
   * Another worker asks the round again. With `cut`, the last answer was only its fragment, and is folded away.
   * @param {boolean} cut
   */
  resumed(cut) {
    this.end();
    this.#reasoning = null;
    if (cut) this.foldFragment(t("fragment-resumed"));
  }

  /**
   * Folds away the text that the model has begun again.
   * @param {string} reason
   */
  foldFragment(reason) {
    if (!this.#foldable) return;
    this.#foldable = null;
    const { element } = this.#answers.pop();
    const folded = partial("fragment");
    parts(folded).reason.textContent = reason;
    element.replaceWith(folded);
    folded.append(element);
  }

  /** Calls run one after another, and no event says that the next one has begun. */
  showNextAsRunning() {
    const next = [...this.calls.values()].find((call) => !call.finished);
    if (next?.state === "pending" && next.decision !== "denied") next.update({ state: "running" });
  }

  /** Removes text that no `message` event confirmed, because a crash lost it before it was recorded. */
  end() {
    if (!this.#answer) return;
    this.#answers.pop().element.remove();
    this.#answer = null;
  }

  #openAnswer() {
    if (!this.#answer) {
      this.#answer = new Answer();
      this.#answers.push(this.#answer);
      this.target.append(this.#answer.element);
    }
    return this.#answer;
  }
}
