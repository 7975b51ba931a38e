// The one line that says what became of a form. Its words come from ai/forms.html.

const template = /** @type {HTMLTemplateElement} */ (document.getElementById("ai-form-notices"));

/** The user for whom the page was made, or "" if nobody was signed in. */
export const pageUser = template.dataset.user ?? "";

/**
 * @param {string} name
 * @returns {HTMLElement}
 */
export function newNotice(name) {
  const source = /** @type {HTMLElement} */ (template.content.querySelector(`[data-notice="${name}"]`));
  const notice = document.importNode(source, true);
  notice.className = "ai-form-notice";
  notice.role = "problem" in notice.dataset ? "alert" : "status";
  return notice;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} [name] Left out, the form's notice goes.
 * @returns {HTMLElement | undefined}
 */
export function tell(form, name) {
  const shown = form.querySelector(".ai-form-notice");
  if (shown instanceof HTMLElement && shown.dataset.notice === name) return shown;
  shown?.remove();
  if (!name) return undefined;
  const notice = newNotice(name);
  // Only the first is there before anything is pressed. The others must not move the button.
  if (name === "restored") form.prepend(notice);
  else form.append(notice);
  return notice;
}
