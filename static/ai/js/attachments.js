// The files of the message that is being written. They are kept with its draft.

import { emit, t } from "./dom.js";

/** Fires "change", and before that "dropped" when a file was removed or refused. */
export class Attachments extends EventTarget {
  files = [];
  /** @type {string | undefined} */
  #thread;
  #uploads = []; // Of all drafts, because an upload goes on when another chat is opened.
  #tray = null;

  /**
   * @param {ai.Parts} own
   * @param {ai.Drafts} drafts
   * @param {ai.Api} api
   * @param {ai.Json} limits
   */
  constructor(own, drafts, api, limits) {
    super();
    this.own = own;
    this.drafts = drafts;
    this.api = api;
    this.limits = limits;
  }

  get uploads() {
    return this.#uploads.filter(({ thread }) => thread === this.#thread);
  }

  get count() {
    return this.files.length + this.uploads.length;
  }

  /** @param {string} thread */
  open(thread) {
    this.#thread = thread;
    this.keep(this.drafts.get(draftOf(thread)) ?? []);
  }

  /** @param {string} thread */
  moveTo(thread) {
    for (const upload of this.uploads) upload.thread = thread;
    this.drafts.set(draftOf(this.#thread), null);
    this.#thread = thread;
    this.keep(this.files);
  }

  /** @param {string} thread */
  takeDraft(thread) {
    const files = this.drafts.get(draftOf(thread));
    this.drafts.set(draftOf(thread), null);
    return files;
  }

  /** @param {File[]} sources */
  async add(sources) {
    const uploads = sources.map((source) => ({ source, thread: this.#thread }));
    this.#uploads.push(...uploads);
    const tray = await this.#loadTray();
    if (tray) tray.upload(uploads);
    else for (const upload of uploads) this.drop(upload);
  }

  /**
   * @param {ai.Upload} upload
   * @param {ai.Attached} file
   */
  finish(upload, file) {
    this.#uploads = this.#uploads.filter((each) => each !== upload);
    if (upload.thread === this.#thread) this.keep([...this.files, file]);
    else this.addTo(upload.thread, [file]);
  }

  /**
   * For a chat that is not open.
   * @param {string} thread
   * @param {ai.Attached[]} files
   */
  addTo(thread, files) {
    if (files.length) this.drafts.set(draftOf(thread), [...(this.drafts.get(draftOf(thread)) ?? []), ...files]);
  }

  /**
   * Takes a file or an upload.
   * @param {ai.Attached | ai.Upload} item
   */
  drop(item) {
    if ([...this.files, ...this.uploads].includes(item)) this.dispatchEvent(new Event("dropped"));
    this.#uploads = this.#uploads.filter((each) => each !== item);
    this.keep(this.files.filter((each) => each !== item));
  }

  /** @param {ai.Attached[]} files */
  keep(files) {
    this.files = [...new Map(files.map((file) => [file.id, file])).values()];
    this.drafts.set(draftOf(this.#thread), files.length ? this.files : null);
    if (files.length) this.#loadTray();
    this.dispatchEvent(new Event("change"));
  }

  #loadTray() {
    return (this.#tray ??= import("./tray.js").then(
      ({ Tray }) => new Tray(this),
      () => {
        this.#tray = null;
        emit(this.own.attached, "problem", t("no-tray"));
      },
    ));
  }
}

/** @param {string} thread */
function draftOf(thread) {
  return `attached:${thread ?? "new"}`;
}
