// The turns of the shown branch. Earlier ones are loaded as the reader scrolls up.

import { path } from "./api.js";
import { followUnseen } from "./changes.js";
import { emit, t } from "./dom.js";
import { late } from "./late.js";
import { Scroller } from "./scroller.js";

export class Transcript {
  /** @type {ai.TurnView[]} */
  views = [];
  #page = null;

  /**
   * @param {ai.Parts} own
   * @param {ai.TurnServices} services
   */
  constructor(own, services) {
    this.own = own;
    this.api = services.api;
    this.services = services;
    this.scroller = new Scroller(own);
    own.earlier.onclick = () => this.#loadEarlier();
    own.turns.addEventListener("turn-ended", () => this.#showRetries());
    this.nearTop = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#loadEarlier(), {
      root: own.scroller,
      rootMargin: "400px 0px 0px",
    });
  }

  get canDraw() {
    return Boolean(late.TurnView);
  }

  /** A browser never asks again for a module that it once failed to get, so the server has to answer first. */
  async learnToDraw() {
    if (this.canDraw) return;
    await this.api.get("status");
    await import("./turn.js").catch(() => Promise.reject(new Error(t("not-loaded"))));
  }

  get last() {
    return this.views.at(-1);
  }

  get calls() {
    return this.views.flatMap((view) => [...view.steps.calls.values()]);
  }

  /** @param {string} id */
  find(id) {
    return this.views.findLast((view) => view.turn.id === id);
  }

  /**
   * Finds the turn with the question that `view` answers, because a retry has no question of its own.
   * @param {ai.TurnView} view
   */
  asked(view) {
    return this.views.slice(0, this.views.indexOf(view) + 1).findLast(({ hasQuestion }) => hasQuestion);
  }

  /**
   * Shows a thread's newest page. Finished turns that are already shown keep their elements.
   * @param {string} thread
   * @param {ai.TurnPage} page
   */
  show(thread, page) {
    const views = page.data.map((turn) => this.#kept(turn) ?? this.#view(turn));
    for (const view of this.views.filter((each) => !views.includes(each))) {
      view.element.remove();
      if (view.isOpen) followUnseen(this.api, view);
    }
    views.reduceRight((following, { element }) => {
      if (!element.isConnected) this.own.turns.insertBefore(element, following);
      return element;
    }, null);
    this.views = views;
    this.#showRetries();
    this.#earlier(thread, page.next);
  }

  /** @param {ai.Turn} turn */
  add(turn) {
    const view = this.#view(turn);
    this.views.push(view);
    this.own.turns.append(view.element);
    this.#showRetries();
    return view;
  }

  /** @param {ai.Turn} turn */
  #view(turn) {
    return new late.TurnView(turn, this.services);
  }

  /** Only the newest answer that was cut off offers Retry, and only until it has been retried. */
  #showRetries() {
    const retries = new Map(
      this.views.map(({ turn }) => [turn.retry_of ?? turn.key?.match(/^retry:(\w+)/)?.[1], turn]),
    );
    const newest = this.views.findLast((view) => view.wasCutOff);
    for (const view of this.views) view.showRetry(retries.get(view.turn.id), view === newest, view === this.last);
  }

  /** @param {ai.Turn} turn */
  #kept({ id, versions, kept_changes, amended }) {
    const view = this.find(id);
    if (!view || view.isOpen) return null;
    view.update({ versions, kept_changes });
    view.follow(amended);
    return view;
  }

  /**
   * @param {string} thread
   * @param {string} cursor
   */
  #earlier(thread, cursor) {
    this.#page = cursor && { thread, cursor, loading: false };
    this.own.earlier.hidden = !cursor;
    // Restart the observer, so that it fires again if the top is still in view.
    this.nearTop.disconnect();
    this.nearTop.observe(this.own.earlier);
  }

  async #loadEarlier() {
    const wanted = this.#page;
    if (!wanted || wanted.loading) return;
    wanted.loading = true;
    try {
      const page = await this.api.get(path`threads/${wanted.thread}/turns`, { cursor: wanted.cursor });
      if (wanted === this.#page) this.#prepend(wanted.thread, page);
    } catch (error) {
      emit(this.own.turns, "problem", error.message);
    } finally {
      wanted.loading = false;
    }
  }

  /**
   * @param {string} thread
   * @param {ai.TurnPage} page
   */
  #prepend(thread, page) {
    const views = page.data.map((turn) => this.#view(turn));
    const first = this.views[0].element;
    this.scroller.hold(first, () => {
      this.own.turns.prepend(...views.map((view) => view.element));
      this.views.unshift(...views);
      this.#showRetries();
      this.#earlier(thread, page.next);
      return first;
    });
  }
}
