// The sidebar's list of threads: grouped by date, searched, and paged.

import { element, partial, parts, t } from "./dom.js";
import { month } from "./format.js";
import { RowFocus } from "./row-focus.js";

const DAY_MS = 86_400_000;
const TYPING_PAUSE_MS = 200;

/**
 * @typedef {{turn: string, snippet: {text: string, marked: boolean}[]}} Match
 * @typedef {ai.Thread & {updated?: string, match?: Match}} Thread
 * @typedef {{data: Thread[], next: string | null}} Page
 * @typedef {object} Handlers
 * @property {(thread: Thread) => string} address
 * @property {(event: MouseEvent, thread: Thread) => void} onOpen
 * @property {(thread: Thread, button: HTMLElement) => void} onOptions Gets the button that asked for the menu.
 */

export class ThreadList {
  /** @type {Page[]} */
  #pages = [];
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  /** @type {Promise<void> | null} */
  #loading = null;
  #current = null;
  #pagesWanted = 1;
  #isStale = false;
  #archived = false;
  #query = { q: "", archived: "" };
  #shownQuery = this.#query;
  #drawn = "";
  #focus;

  /**
   * @param {Record<string, any>} own
   * @param {import("./api.js").Api} api
   * @param {Page} page
   * @param {Handlers} handlers
   */
  constructor(own, api, page, handlers) {
    this.own = own;
    this.api = api;
    this.handlers = handlers;
    this.#focus = new RowFocus(own.threads, own.search);
    let typing;
    own.search.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#ask(), TYPING_PAUSE_MS);
    };
    own.showArchived.onclick = () => {
      this.#archived = !this.#archived;
      own.showArchived.setAttribute("aria-pressed", this.#archived);
      this.#ask();
    };
    own.moreThreads.onclick = () => this.#loadOlder();
    this.nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#loadOlder());
    this.#show([page]);
  }

  /** @param {string | undefined} id */
  set current(id) {
    this.#current = id;
    for (const [each, row] of this.#rows) row.firstElementChild.ariaCurrent = each === id ? "page" : null;
    this.#focus.settle();
  }

  /** @returns {number} How many requests a refresh takes. */
  get pageCount() {
    return this.#pagesWanted;
  }

  /**
   * Fetches all that the list shows again.
   * @returns {Promise<Thread[]>}
   */
  async refresh() {
    this.#isStale = true;
    await this.#load();
    return this.#pages.flatMap(({ data }) => data);
  }

  /**
   * Shows a change that this tab made, ahead of the next refresh.
   * @param {Thread} thread
   * @param {boolean} removed
   */
  update(thread, removed) {
    const { archived } = this.#shownQuery;
    const stays = !removed && (archived === "any" || thread.archived === Boolean(archived));
    const changed = (each) => (each.id !== thread.id ? [each] : stays ? [{ ...each, ...thread }] : []);
    this.#show(this.#pages.map((page) => ({ ...page, data: page.data.flatMap(changed) })));
  }

  /** A search looks in the archive too. */
  #ask() {
    const q = this.own.search.value.trim();
    this.#query = { q, archived: this.#archived ? "true" : q && "any" };
    this.#pagesWanted = 1;
    this.refresh();
  }

  #loadOlder() {
    if (this.#query !== this.#shownQuery) return;
    this.#pagesWanted = this.#pages.length + 1;
    this.#load();
  }

  /** Makes one request at a time, so that answers cannot overtake each other. */
  #load() {
    this.#loading ??= this.#catchUp().finally(() => (this.#loading = null));
    return this.#loading;
  }

  async #catchUp() {
    do {
      const query = this.#query;
      const pages = this.#isStale ? [] : [...this.#pages];
      let problem = "";
      this.#isStale = false;
      this.own.threads.ariaBusy = query !== this.#shownQuery;
      try {
        while (!this.#isStale && pages.length < this.#pagesWanted && pages.at(-1)?.next !== null) {
          pages.push(await this.api.get("threads", { ...query, cursor: pages.at(-1)?.next }));
        }
      } catch (error) {
        problem = error.message;
      }
      if (!this.#isStale) this.#receive(query, pages, problem);
    } while (this.#isStale);
  }

  /**
   * @param {{q: string, archived: string}} query
   * @param {Page[]} pages
   * @param {string} problem
   */
  #receive(query, pages, problem) {
    const isNew = query !== this.#shownQuery;
    this.#shownQuery = query;
    this.own.threads.ariaBusy = false;
    if (isNew) this.own.threads.parentElement.scrollTop = 0;
    // After a failure the old rows stay, unless they answer another search.
    if (isNew || !problem) this.#show(pages);
    // A refresh that nobody asked for fails in silence.
    if (problem && this.#pages.length < this.#pagesWanted) this.own.noThreads.textContent = problem;
  }

  /** @param {Page[]} pages */
  #show(pages) {
    const { threads, noThreads, moreThreads } = this.own;
    const all = [...new Map(pages.flatMap(({ data }) => data).map((thread) => [thread.id, thread])).values()];
    const { q, archived } = this.#shownQuery;
    const note = all.length || !pages.length ? "" : t(q ? "no-matches" : archived ? "no-archived" : "no-threads");
    this.#pages = pages;
    if (noThreads.textContent !== note) noThreads.textContent = note;
    moreThreads.hidden = !pages.at(-1)?.next;
    // Restart the observer, so that it fires again if the end is still in view.
    this.nearEnd.disconnect();
    this.nearEnd.observe(moreThreads);

    // Drawing the same rows again would interrupt a click or a screen reader.
    const drawn = JSON.stringify([all, archived, new Date().toDateString()]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    this.#focus.keepDuring(() => {
      this.#rows = new Map(all.map((thread) => [thread.id, this.#row(thread)]));
      threads.replaceChildren(...this.#groups(all));
    });
    this.current = this.#current;
  }

  /** @param {Thread[]} threads */
  #groups(threads) {
    const groups = new Map();
    for (const thread of threads) {
      const name = period(new Date(thread.updated));
      if (!groups.has(name)) groups.set(name, partial("thread-group"));
      groups.get(name).firstElementChild.textContent = name;
      groups.get(name).lastElementChild.append(this.#rows.get(thread.id));
    }
    return groups.values();
  }

  /** @param {Thread} thread */
  #row(thread) {
    const { address, onOpen, onOptions } = this.handlers;
    const row = this.#rows.get(thread.id) ?? partial("thread");
    const { link, name, badge, snippet, options } = parts(row);
    const { match } = thread;
    const title = thread.title || t("new-chat");
    name.textContent = link.title = title;
    badge.textContent = thread.archived && !this.#archived ? this.own.archivedBadge.textContent : "";
    snippet.replaceChildren(
      ...(match?.snippet ?? []).map(({ text, marked }) => (marked ? element("mark", "", text) : text)),
    );
    link.href = address(thread) + (match ? `&turn=${match.turn}` : "");
    link.onclick = (event) => onOpen(event, thread);
    options.ariaLabel = t("options-for", { title });
    options.onclick = () => onOptions(thread, options);
    return row;
  }
}

/**
 * Groups by the reader's local calendar days, which the server does not know.
 * @param {Date} date
 */
function period(date) {
  const days = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(date).setHours(0, 0, 0, 0)) / DAY_MS);
  if (days <= 0) return t("today");
  if (days === 1) return t("yesterday");
  if (days <= 7) return t("last-week");
  return days <= 30 ? t("last-month") : month(date);
}
