// The turns of the shown branch. Earlier ones are loaded as the reader scrolls up.

import { path } from "./api.js";
import { emit } from "./dom.js";
import { Scroller } from "./scroller.js";
import { TurnView } from "./turn.js";

export class Transcript {
  views = [];
  #page = null;

  constructor(own, api, actions) {
    this.own = own;
    this.api = api;
    this.actions = actions;
    this.scroller = new Scroller(own);
    own.earlier.onclick = () => this.#loadEarlier();
    this.nearTop = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#loadEarlier(), {
      root: own.scroller,
      rootMargin: "400px 0px 0px",
    });
  }

  get last() {
    return this.views.at(-1);
  }

  get calls() {
    return this.views.flatMap((view) => [...view.steps.calls.values()]);
  }

  find(id) {
    return this.views.findLast((view) => view.turn.id === id);
  }

  /** Finds the turn with the question that `view` answers, because a retry has no question of its own. */
  asked(view) {
    return this.views.slice(0, this.views.indexOf(view) + 1).findLast(({ hasQuestion }) => hasQuestion);
  }

  /** Shows a thread's newest page. Finished turns that are already shown keep their elements. */
  show(thread, page) {
    const views = page.data.map((turn) => this.#kept(turn) ?? this.#view(turn));
    for (const view of this.views) if (!views.includes(view)) view.element.remove();
    views.reduceRight((following, { element }) => {
      if (!element.isConnected) this.own.turns.insertBefore(element, following);
      return element;
    }, null);
    this.views = views;
    this.#earlier(thread, page.next);
  }

  add(turn) {
    const view = this.#view(turn);
    this.views.push(view);
    this.own.turns.append(view.element);
    return view;
  }

  #view(turn) {
    return new TurnView(turn, this.api, this.actions);
  }

  #kept({ id, versions, kept_changes, amended }) {
    const view = this.find(id);
    if (!view || view.isOpen) return null;
    view.update({ versions, kept_changes });
    view.follow(amended);
    return view;
  }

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

  #prepend(thread, page) {
    const views = page.data.map((turn) => this.#view(turn));
    this.scroller.hold(this.views[0].element, () => {
      this.own.turns.prepend(...views.map((view) => view.element));
      this.#earlier(thread, page.next);
    });
    this.views.unshift(...views);
  }
}
