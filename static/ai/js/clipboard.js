// Copy buttons.

import { element, emit, t } from "./dom.js";

/**
 * `html` is the same content for programs that paste more than text.
 * @type {(text: string, button: HTMLElement, html?: string) => Promise<void>}
 */
export async function copy(text, button, html) {
  const copied = await write(text, button, html);
  if (!copied) return emit(button, "problem", t("copy-failed"));
  emit(button, "announce", t("copied"));
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, 1500);
}

/** @type {(text: string, button: HTMLElement, html?: string) => Promise<boolean>} */
async function write(text, button, html) {
  // The clipboard API would parse the HTML under the page's Content-Security-Policy, which forbids its styles.
  if (html) return writeBySelection(text, button, html);
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return writeBySelection(text, button); // A site on plain HTTP has no clipboard API.
  }
}

/** @type {(text: string, button: HTMLElement, html?: string) => boolean} */
function writeBySelection(text, button, html) {
  const field = /** @type {HTMLTextAreaElement} */ (element("textarea", "ai-unseen", text));
  field.readOnly = true; // Or a phone would open its keyboard.
  field.oncopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    if (html) event.clipboardData.setData("text/html", html);
    event.preventDefault();
  };
  button.after(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  button.focus();
  return copied;
}
