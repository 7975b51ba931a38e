// One tool call, as the page knows it.

import { path } from "./api.js";
import { hasChanged, tellOf } from "./changes.js";

const UNFINISHED = ["pending", "running", "waiting"];

/** Its first fields are those of the API's card. */
export class Call {
  id = "";
  turn = "";
  name = "";
  label = "";
  state = "";
  link = "";
  reason = "";
  problem = "";
  revision = 0;
  writes = false;
  undone = false;
  can_undo = false;
  not_run = false;
  /** @type {string | null} */ decision = null;
  /** @type {string | null} */ error = null;
  /** @type {string | null} */ result = null;
  /** @type {number[]} */ skipped_rows = [];
  /** @type {Record<string, any>} */ arguments = {};
  /** @type {Record<string, any> | null} */ proposed = null;
  /** @type {ai.Shown | null} */ preview = null;
  /** @type {ai.Shown | null} */ change = null;

  stale = false; // An event has told of its end, and the record has not been read since.
  unticked = new Set(); // Places among its rows. A call with no rows is its own row 0.

  /**
   * @param {ai.Api} api
   * @param {ai.Json} fields
   * @param {(call: Call) => void} onChange
   */
  constructor(api, fields, onChange) {
    Object.assign(this, fields);
    this.api = api;
    this.onChange = onChange;
    this.path = path`turns/${fields.turn}/calls/${fields.id}`;
  }

  get finished() {
    return !UNFINISHED.includes(this.state);
  }

  get waiting() {
    return this.state === "waiting";
  }

  /** What it did, or else what it was to do. */
  get shown() {
    return this.change ?? (this.state === "ok" ? null : this.preview) ?? {};
  }

  get hasChanged() {
    return hasChanged(this);
  }

  /** Its state for people, which knows a few more cases than the server's. */
  get standing() {
    const rows = this.change?.rows ?? [];
    if (this.undone) return "undone";
    if (rows.some((row) => row.undone)) return "partly-undone";
    if (this.not_run || this.decision === "repeat") return "unrun";
    if (this.state === "pending" && this.decision) return this.decision === "denied" ? "denied" : "approved";
    return this.state === "ok" && rows.some((row) => row.problem) ? "partly" : this.state;
  }

  /** @param {ai.Json} changes */
  update(changes) {
    // A correction may change the rows, and a tick belongs to a row and not to its place.
    const [before, after] = [this.preview, changes.preview].map((preview) => preview?.rows?.map((row) => row.name));
    if (before && after && String(before) !== String(after)) {
      const left = [...this.unticked].map((place) => before[place]);
      this.unticked = new Set([...after.keys()].filter((place) => left.includes(after[place])));
    }
    Object.assign(this, changes);
    this.onChange(this);
  }

  /**
   * The event says only whether the call succeeded, so the rest is fetched from the record.
   * @param {ai.Json} event
   */
  finish({ ok, error }) {
    const state = ok ? "ok" : this.decision === "denied" ? "denied" : "failed";
    this.stale = true;
    this.update({ state, not_run: error?.startsWith("Not run:") });
    this.refresh().then(() => this.stale && this.update({ problem: error }));
  }

  /** If this fails, the call stays `stale`, and is read again when the connection is back. */
  async refresh() {
    const recorded = await this.api.get(this.path).catch(() => null);
    if (recorded) this.follow(recorded);
  }

  /** @param {ai.Json} recorded */
  follow(recorded) {
    this.decision ??= recorded.decision;
    // Ignore the rest of a slow response that is older than the events received meanwhile.
    if (this.finished && UNFINISHED.includes(recorded.state)) return;
    const [wasStale, undoneBefore] = [this.stale, this.#undoneRows];
    this.stale = false;
    this.update(
      this.state === "running" && recorded.state === "pending" ? { ...recorded, state: "running" } : recorded,
    );
    const isUndo = !wasStale && this.#undoneRows > undoneBefore;
    if (isUndo || (wasStale && this.hasChanged)) tellOf(this.api, this, isUndo);
  }

  get #undoneRows() {
    return this.undone ? Infinity : (this.change?.rows ?? []).filter((row) => row.undone).length;
  }
}
