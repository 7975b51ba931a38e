// The files of the message that is being written. They are kept with its draft.

import { emit, t } from "./dom.js";

/** Fires "change", and before that "dropped" when a file was removed or refused. */
export class Attachments extends EventTarget {
  files = [];
  #draft = null;
  #uploads = []; // Of all drafts, because an upload goes on when another chat is opened.
  #tray = null;

  constructor(own, store, api, limits) {
    super();
    Object.assign(this, { own, store, api, limits });
  }

  get uploads() {
    return this.#uploads.filter(({ draft }) => draft === this.#draft);
  }

  get count() {
    return this.files.length + this.uploads.length;
  }

  open(thread) {
    this.#draft = draftOf(thread);
    this.keep(this.store.get(this.#draft) ?? []);
  }

  moveTo(thread) {
    for (const upload of this.uploads) upload.draft = draftOf(thread);
    this.store.set(this.#draft, null);
    this.#draft = draftOf(thread);
    this.keep(this.files);
  }

  takeDraft(thread) {
    const files = this.store.get(draftOf(thread));
    this.store.set(draftOf(thread), null);
    return files;
  }

  async add(sources) {
    const uploads = sources.map((source) => ({ source, draft: this.#draft }));
    this.#uploads.push(...uploads);
    const tray = await this.#loadTray();
    if (tray) tray.upload(uploads);
    else for (const upload of uploads) this.drop(upload);
  }

  finish(upload, file) {
    this.#uploads = this.#uploads.filter((each) => each !== upload);
    if (upload.draft === this.#draft) this.keep([...this.files, file]);
    else this.store.set(upload.draft, [...(this.store.get(upload.draft) ?? []), file]);
  }

  /** Takes a file or an upload. */
  drop(item) {
    if ([...this.files, ...this.uploads].includes(item)) this.dispatchEvent(new Event("dropped"));
    this.#uploads = this.#uploads.filter((each) => each !== item);
    this.keep(this.files.filter((each) => each !== item));
  }

  keep(files) {
    this.files = [...new Map(files.map((file) => [file.id, file])).values()];
    this.store.set(this.#draft, files.length ? this.files : null);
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

function draftOf(thread) {
  return `files:${thread ?? "new"}`;
}
