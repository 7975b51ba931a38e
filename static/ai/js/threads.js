// The sidebar's list of threads: grouped by date, searched, and paged.

import { focusedIn, partial, parts, t } from "./dom.js";
import { month } from "./format.js";

const DAY_MS = 86_400_000;
const TYPING_PAUSE_MS = 200;

export class ThreadList {
  #page;
  #shownQuery;
  #rows = new Map();
  #current = null;
  #requests = 0;
  #archived = false;

  /** `onOptions` gets a thread and the button that asked for its menu. */
  constructor(own, api, page, { address, onOpen, onOptions, onProblem }) {
    Object.assign(this, { own, api, address, onOpen, onOptions, onProblem });
    let typing;
    own.search.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#load(), TYPING_PAUSE_MS);
    };
    own.showArchived.onclick = () => {
      this.#archived = !this.#archived;
      own.showArchived.setAttribute("aria-pressed", this.#archived);
      this.#load();
    };
    own.moreThreads.onclick = () => this.#load(this.#page);
    this.nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#load(this.#page));
    this.#show(page);
  }

  set current(id) {
    this.#current = id;
    for (const [each, row] of this.#rows) row.firstElementChild.ariaCurrent = each === id ? "page" : null;
  }

  /** Fetches and returns the newest threads. It shows no error, because the user did not ask for it. */
  async refresh() {
    const page = await this.#fetch().catch(() => null);
    if (!page) return [];
    // Keep the older pages that were already loaded, or the list would jump under the reader.
    const fresh = new Set(page.data.map(({ id }) => id));
    const isOlder = ({ id, updated }) => !fresh.has(id) && updated < page.data.at(-1).updated;
    const older = page.next && this.#shownQuery === this.#query ? this.#page.data.filter(isOlder) : [];
    this.#show(older.length ? { data: [...page.data, ...older], next: this.#page.next } : page);
    return page.data;
  }

  /** Applies a change that this tab made to a thread. */
  update(thread, { removed = false } = {}) {
    const data = this.#page.data.map((each) => (each.id === thread.id ? thread : each));
    const belongs = (each) => each !== thread || (!removed && each.archived === this.#archived);
    this.#show({ ...this.#page, data: data.filter(belongs) });
  }

  get #query() {
    return `${this.#archived} ${this.own.search.value.trim()}`;
  }

  async #load(earlier) {
    if (earlier && this.#shownQuery !== this.#query) return;
    const page = await this.#fetch(earlier?.next).catch((error) => this.onProblem(error.message));
    if (page) this.#show({ ...page, data: [...(earlier?.data ?? []), ...page.data] });
  }

  /** Returns null when a newer request has overtaken this one. */
  async #fetch(cursor) {
    const request = ++this.#requests;
    const page = await this.api.get("threads", { q: this.own.search.value.trim(), archived: this.#archived, cursor });
    return request === this.#requests ? page : null;
  }

  #show(page) {
    const { threads, noThreads, moreThreads, search } = this.own;
    const focused = focusedIn(threads);
    this.#page = page;
    this.#shownQuery = this.#query;
    this.#rows = new Map(page.data.map((thread) => [thread.id, this.#row(thread)]));
    threads.replaceChildren(...this.#groups(page.data));
    focused?.focus({ preventScroll: true });
    this.current = this.#current;

    const none = search.value.trim() ? "no-matches" : this.#archived ? "no-archived" : "no-threads";
    noThreads.textContent = page.data.length ? "" : t(none);
    moreThreads.hidden = !page.next;
    this.nearEnd.disconnect();
    this.nearEnd.observe(moreThreads);
  }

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

  #row(thread) {
    const row = this.#rows.get(thread.id) ?? partial("thread");
    const { link, options } = parts(row);
    const title = thread.title || t("new-chat");
    link.textContent = link.title = title;
    link.href = this.address(thread);
    link.onclick = (event) => this.onOpen(event, thread);
    options.ariaLabel = t("options-for", { title });
    options.onclick = () => this.onOptions(thread, options);
    return row;
  }
}

/** Groups by the reader's local calendar days, which the server does not know. */
function period(date) {
  const days = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(date).setHours(0, 0, 0, 0)) / DAY_MS);
  if (days <= 0) return t("today");
  if (days === 1) return t("yesterday");
  if (days <= 7) return t("last-week");
  return days <= 30 ? t("last-month") : month(date);
}
