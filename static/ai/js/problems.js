// Takes an error off the page when its cause has gone. Errors travel as text, so each text's cause is noted here.

/** @type {Map<string, string>} */
const causes = new Map();

/**
 * Notes why `text` is about to be shown, and returns it.
 * @param {string} cause
 * @param {string} text
 */
export function because(cause, text) {
  causes.set(text, cause);
  return text;
}

/**
 * Hides each element under `root` that has `data-problem`, and whose text is due to `cause`.
 * @param {HTMLElement} root
 * @param {string} cause
 */
export function resolve(root, cause) {
  const texts = [...causes.keys()].filter((text) => causes.get(text) === cause);
  for (const shown of texts.length ? root.querySelectorAll("[data-problem]:not([hidden])") : []) {
    if (texts.some((text) => shown.textContent.includes(text))) shown.toggleAttribute("hidden", true);
  }
}
