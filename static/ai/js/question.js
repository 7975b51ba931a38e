// What the user asked, and the form that edits it.

import { copy } from "./clipboard.js";
import { isComposing, isPlainEnter, partial, parts } from "./dom.js";
import { fileSize } from "./format.js";

const FOLD_CHARACTERS = 1500;
const FOLD_LINES = 16;

/** `onEdit` takes the new text. The form stays until the new version takes its place. A steer has no `onEdit`. */
export function question({ message, files = [] }, onEdit) {
  const root = partial("question");
  const own = parts(root);
  own.files.append(...files.map(fileLink));
  own.files.hidden = !files.length;
  own.text.textContent = message;
  own.bubble.hidden = own.copy.hidden = !message.trim();
  own.copy.onclick = () => copy(message, own.copy);
  own.edit.onclick = () => edit(root, own, message, onEdit);
  own.edit.hidden = !onEdit;
  if (message.length > FOLD_CHARACTERS || message.split("\n").length > FOLD_LINES) fold(own);
  return root;
}

/** Words that are not in the thread yet, with the reason. Without `onCancel` they cannot be taken back. */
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

/** Fills the partial "file" or "attachment". */
export function fileChip(kind, { name, size }) {
  const chip = partial(kind);
  const own = parts(chip);
  own.name.textContent = own.name.title = name;
  own.size.textContent = fileSize(size);
  return chip;
}

function fileLink(file) {
  const chip = fileChip("file", file);
  parts(chip).link.href += encodeURIComponent(file.id);
  return chip;
}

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

function edit(root, { bubble, files, actions, edit: button }, message, onEdit) {
  const form = partial("editor");
  const { text, cancel } = parts(form);
  const close = () => {
    form.remove();
    bubble.hidden = !message.trim();
    actions.hidden = false;
    button.focus();
  };
  cancel.onclick = close;
  form.onsubmit = (event) => {
    event.preventDefault();
    if (text.value.trim() || !files.hidden) onEdit(text.value);
  };
  text.onkeydown = (event) => {
    if (isPlainEnter(event)) form.requestSubmit();
    else if (event.key === "Escape" && !isComposing(event)) close();
    else return;
    event.preventDefault();
  };
  bubble.hidden = actions.hidden = true;
  root.append(form);
  text.value = message;
  text.focus();
}
