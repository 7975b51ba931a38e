// Copy buttons.

import { element, emit, t } from "./dom.js";

export async function copy(text, button) {
  const copied = await write(text, button);
  if (!copied) return emit(button, "problem", t("copy-failed"));
  emit(button, "announce", t("copied"));
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, 1500);
}

async function write(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A site on plain HTTP has no clipboard API.
    const field = element("textarea", "ai-unseen", text);
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus();
    return copied;
  }
}
