// What the user asked, and the form that edits it.

import { copy } from "./clipboard.js";
import { isComposing, partial, parts, sendsText } from "./dom.js";
import { fileSize } from "./format.js";

const FOLD_CHARACTERS = 1500;
const FOLD_LINES = 16;

/**
 * A steer has no `editing`.
 * @param {ai.Question} asked
 * @param {ai.Editing} [editing]
 */
export function question({ message, files = [] }, editing) {
  const root = partial("question");
  const own = parts(root);
  own.files.append(...files.map(fileLink));
  own.files.hidden = !files.length;
  own.text.textContent = message;
  own.bubble.hidden = own.copy.hidden = !message.trim();
  own.copy.onclick = () => copy(message, own.copy);
  own.edit.onclick = () => edit(root, own, message, editing).focus();
  own.edit.hidden = !editing;
  const draft = editing?.drafts.get(editing.name) ?? null;
  if (draft === message)
    editing.drafts.set(editing.name, null); // This is the version that the edit made.
  else if (draft !== null) edit(root, own, message, editing);
  if (message.length > FOLD_CHARACTERS || message.split("\n").length > FOLD_LINES) fold(own);
  return root;
}

/**
 * Words that are not in the thread yet, with the reason. Without `onCancel` they cannot be taken back.
 * @param {ai.Question} asked
 * @param {string} reason
 * @param {() => void} [onCancel]
 */
export function unsent(asked, reason, onCancel) {
  const root = question(asked);
  const note = partial("unsent");
  const own = parts(note);
  own.reason.textContent = reason;
  own.cancel.onclick = onCancel;
  own.cancel.hidden = !onCancel;
  parts(root).actions.replaceWith(note);
  return root;
}

/**
 * Fills the partial "file" or "attachment".
 * @param {string} kind
 * @param {{name: string, size: number}} file
 */
export function fileChip(kind, { name, size }) {
  const chip = partial(kind);
  const own = parts(chip);
  own.name.textContent = own.name.title = name;
  own.size.textContent = fileSize(size);
  return chip;
}

/** @param {ai.Attached} file */
function fileLink(file) {
  const chip = fileChip("file", file);
  parts(chip).link.href += encodeURIComponent(file.id);
  return chip;
}

/** @param {ai.Parts} own */
function fold({ text, unfold }) {
  text.classList.add("ai-folded");
  unfold.hidden = false;
  unfold.onclick = () => {
    text.classList.remove("ai-folded");
    text.tabIndex = -1;
    text.focus({ preventScroll: true });
    unfold.remove();
  };
}

/**
 * Opens the form and returns its field. After Save, it stays until the new version takes its place.
 * @param {HTMLElement} root
 * @param {ai.Parts} own
 * @param {string} message
 * @param {ai.Editing} editing
 */
function edit(root, { bubble, files, actions, edit: button }, message, { drafts, name, onSave }) {
  const form = partial("editor");
  const { text, cancel } = parts(form);
  const close = () => {
    drafts.set(name, null);
    form.remove();
    bubble.hidden = !message.trim();
    actions.hidden = false;
    button.focus();
  };
  cancel.onclick = close;
  form.onsubmit = async (event) => {
    event.preventDefault();
    const saved = text.value;
    const isTaken = (saved.trim() || !files.hidden) && (await onSave(saved));
    if (isTaken && drafts.own(name) === saved) drafts.set(name, null);
  };
  text.onkeydown = (event) => {
    if (sendsText(event)) form.requestSubmit();
    else if (event.key === "Escape" && !isComposing(event)) close();
    else return;
    event.preventDefault();
  };
  bubble.hidden = actions.hidden = true;
  root.append(form);
  drafts.keep(text, name, message);
  return text;
}
