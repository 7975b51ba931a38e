// The chips of a draft's files, and their uploads. It is loaded when a draft first has a file.

import { emit, hasFocus, parts, t } from "./dom.js";
import { number } from "./format.js";
import { fileChip } from "./question.js";
import { sendFile } from "./upload.js";

export class Tray {
  #chips = new WeakMap(); // By file or upload.
  #refusals = [];
  // One at a time, because a browser has few connections and Stop needs one of them.
  #lastUpload = Promise.resolve();

  /** @param {ai.Attachments} attachments */
  constructor(attachments) {
    this.attachments = attachments;
    this.list = attachments.own.attached;
    attachments.addEventListener("change", () => this.#draw());
    this.#draw();
  }

  /** @param {ai.Upload[]} uploads */
  upload(uploads) {
    const { attachments } = this;
    const { maxFiles, maxFileBytes } = attachments.limits;
    this.#refusals = [];
    emit(this.list, "problem", "");
    for (const upload of uploads.filter(({ source }) => source.size > maxFileBytes)) {
      this.#refuse([upload], t("file-too-large", { name: upload.source.name, most: number(maxFileBytes / 2 ** 20) }));
    }
    const extra = attachments.uploads.slice(Math.max(maxFiles - attachments.files.length, 0));
    const names = extra.map(({ source }) => source.name).join(", ");
    if (extra.length) this.#refuse(extra, t("too-many-files", { most: number(maxFiles), names }));
    for (const upload of uploads) this.#lastUpload = this.#lastUpload.then(() => this.#send(upload));
    attachments.keep(attachments.files);
  }

  /** @param {ai.Upload} upload */
  async #send(upload) {
    const { name } = upload.source;
    const { signal } = stopperOf(upload);
    const chip = this.#chip(upload);
    const { progress } = parts(chip);
    // With no value the bar shows activity, which is right while the server reads the file.
    const onProgress = (share) => (share < 1 ? (progress.value = share) : progress.removeAttribute("value"));
    try {
      const file = await sendFile(this.attachments.api, upload.source, { signal, onProgress });
      this.#chips.set(file, this.#wire(chip, file));
      emit(this.list, "announce", t("file-attached", { name }));
      this.attachments.finish(upload, file);
    } catch (error) {
      if (signal.aborted) return;
      // The server names the file when the fault is in the file.
      const isNamed = error.code === "invalid" || error.code === "too_large";
      this.#refuse([upload], isNamed ? error.message : t("file-failed", { name, cause: error.message }));
    }
  }

  /**
   * @param {ai.Upload[]} uploads
   * @param {string} cause
   */
  #refuse(uploads, cause) {
    this.#refusals.push(cause);
    emit(this.list, "problem", this.#refusals.join("\n"));
    for (const upload of uploads) this.#remove(upload);
  }

  /** @param {any} item An attached file, or an upload. */
  #remove(item) {
    if (item.source) stopperOf(item).abort();
    this.attachments.drop(item);
  }

  /** Chips that stay are not moved, or they would lose the focus. */
  #draw() {
    const { files, uploads, own } = this.attachments;
    const chips = [...files, ...uploads].map((item) => this.#chip(item));
    for (const gone of [...this.list.children].filter((chip) => !chips.includes(chip))) {
      if (hasFocus(gone)) own.attach.focus();
      gone.remove();
    }
    for (const [place, chip] of chips.entries()) {
      if (!chip.isConnected) this.list.insertBefore(chip, this.list.children[place] ?? null);
    }
    this.list.hidden = !chips.length;
  }

  /** @param {any} item An attached file, or an upload. */
  #chip(item) {
    if (!this.#chips.has(item)) this.#chips.set(item, this.#wire(fileChip("attachment", item.source ?? item), item));
    return this.#chips.get(item);
  }

  /**
   * @param {HTMLElement} chip
   * @param {any} item An attached file, or an upload.
   */
  #wire(chip, item) {
    const { name } = item.source ?? item;
    const { progress, remove } = parts(chip);
    progress.hidden = !item.source;
    progress.ariaLabel = t("file-uploading", { name });
    remove.title = remove.ariaLabel = t("file-remove", { name });
    remove.onclick = () => {
      this.#remove(item);
      emit(this.list, "announce", t("file-removed", { name }));
    };
    return chip;
  }
}

/** @param {Partial<ai.Upload>} upload */
function stopperOf(upload) {
  return (upload.stopper ??= new AbortController());
}
