// Keeps what is typed into a form until it has been sent, for this tab and this user. Passwords are not kept.

import { Store } from "../js/storage.js";
import { pageUser, tell } from "./notices.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

export const store = new Store("sessionStorage", `forms:${pageUser}`);
const FIELDS = "input:not([type=hidden], [type=password], [type=file], [type=submit]), textarea, select:not([multiple])";

/** @type {(form: HTMLFormElement) => string} */
const nameOf = (form) => `${location.pathname} ${form.getAttribute("id")} ${form.getAttribute("action")}`;

/** @type {(form: HTMLFormElement) => Field[]} */
const fieldsOf = (form) => /** @type {Field[]} */ ([...form.querySelectorAll(FIELDS)]).filter(({ name }) => name);

/** @type {(field: Field) => boolean} */
const isTick = (field) => field.type === "checkbox" || field.type === "radio";

/** @type {(field: Field) => string} */
const keyOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);

/**
 * @param {Field} field
 * @returns {string | boolean | undefined} Undefined while it holds what the server sent.
 */
function editOf(field) {
  if (field instanceof HTMLSelectElement) return field.selectedOptions[0]?.defaultSelected ? undefined : field.value;
  if (field instanceof HTMLInputElement && isTick(field)) {
    return field.checked === field.defaultChecked ? undefined : field.checked;
  }
  return field.value === field.defaultValue ? undefined : field.value;
}

/** @type {(form: HTMLFormElement) => boolean} */
export const holdsText = (form) =>
  fieldsOf(form).some((field) => !isTick(field) && field.type !== "select-one" && editOf(field) !== undefined);

/**
 * Ticks alone make no draft: in a list they choose the rows for an action, which must not come back unasked.
 * @param {HTMLFormElement} form
 */
export function keep(form) {
  const edits = fieldsOf(form).map((field) => [keyOf(field), editOf(field)]);
  store.set(nameOf(form), holdsText(form) && edits.filter(([, edit]) => edit !== undefined));
}

/** @param {HTMLFormElement} form */
export function restore(form) {
  const edits = new Map(store.get(nameOf(form)) || []);
  for (const field of fieldsOf(form)) {
    const edit = edits.get(keyOf(field));
    if (edit === undefined) continue;
    if (field instanceof HTMLInputElement && isTick(field)) field.checked = edit;
    else if (!(field instanceof HTMLSelectElement) || [...field.options].some(({ value }) => value === edit)) {
      field.value = edit;
    }
  }
  if (!edits.size || !holdsText(form)) return;
  form.dispatchEvent(new Event("input", { bubbles: true }));
  if (!("scratch" in form.dataset)) tell(form, "restored")?.querySelector("button")?.addEventListener("click", discard);

  function discard() {
    HTMLFormElement.prototype.reset.call(form); // A field named "reset" would hide the method.
    keep(form);
    tell(form);
    fieldsOf(form)[0]?.focus();
  }
}

/** @param {HTMLFormElement} form */
export function noteSent(form) {
  store.set("sent", nameOf(form));
}

/** Drops the draft of the form that led to this page, unless it failed or the user has come back to it. */
export function forgetSent() {
  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const sent = store.get("sent");
  if (sent && arrival?.type === "navigate" && !(arrival.responseStatus >= 400)) store.set(sent, null);
  store.set("sent", null);
}
