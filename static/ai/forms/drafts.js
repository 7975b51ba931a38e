// Keeps what is typed into a form until it has been sent, for this tab and this user. Passwords are not kept.

import { Store } from "../js/storage.js";
import { pageUser, tell } from "./notices.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

export const store = new Store("sessionStorage", `forms:${pageUser}`);
const FIELDS = "input:not([type=hidden], [type=password], [type=file], [type=submit]), textarea, select:not([multiple])";
/** @type {WeakSet<Field>} Those that the server has sent back unsaved, as it does beside an error. */
const returned = new WeakSet();

/** @type {(form: HTMLFormElement) => string} */
const nameOf = (form) => `${location.pathname} ${form.getAttribute("id")} ${form.getAttribute("action")}`;

/** @type {(form: HTMLFormElement) => Field[]} */
const fieldsOf = (form) => /** @type {Field[]} */ ([...form.querySelectorAll(FIELDS)]).filter(({ name }) => name);

/** @type {(field: Field) => boolean} */
const isTick = (field) => field.type === "checkbox" || field.type === "radio";

/** @type {(field: Field) => string} */
const keyOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);

/** @type {(field: Field) => string | boolean} */
const contentOf = (field) => (field instanceof HTMLInputElement && isTick(field) ? field.checked : field.value);

/** @param {Field} field */
function isEdited(field) {
  if (returned.has(field)) return true;
  if (field instanceof HTMLSelectElement) {
    const original = [...field.options].findIndex((option) => option.defaultSelected);
    return Math.max(field.selectedIndex, 0) !== Math.max(original, 0);
  }
  const original = field instanceof HTMLInputElement && isTick(field) ? field.defaultChecked : field.defaultValue;
  return contentOf(field) !== original;
}

/** @type {(form: HTMLFormElement) => boolean} */
export const holdsText = (form) =>
  fieldsOf(form).some((field) => !isTick(field) && field.type !== "select-one" && isEdited(field));

/**
 * Whether leaving the page could lose something that no draft keeps.
 * @param {HTMLFormElement} form
 */
export function holdsMore(form) {
  const isSecret = ({ type, value }) => (type === "password" || type === "file") && value;
  if ([...form.querySelectorAll("input")].some(isSecret) || form.querySelector("select[multiple]")) return true;
  return !holdsText(form) && fieldsOf(form).some(isEdited);
}

/**
 * Ticks alone make no draft: in a list they choose the rows for an action, which must not come back unasked.
 * @param {HTMLFormElement} form
 */
export function keep(form) {
  const edited = fieldsOf(form).filter(isEdited);
  store.set(nameOf(form), holdsText(form) && edited.map((field) => [keyOf(field), contentOf(field)]));
}

/** @param {HTMLFormElement} form */
function restore(form) {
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

/**
 * Puts the drafts back. That of the form which led to this page goes, unless the form has come back unsaved.
 * @param {HTMLFormElement[]} forms
 */
export function resume(forms) {
  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const sent = store.get("sent");
  const isAnswer = sent && arrival?.type === "navigate" && !(arrival.responseStatus >= 400);
  // A form that was saved leads to a redirect, or to a page that shows a secret.
  const isUnsaved = isAnswer && !arrival.redirectCount && !document.querySelector("[data-shown-once]");
  const again = isUnsaved && forms.find((form) => nameOf(form) === sent);
  if (again) noteReturned(again);
  else if (isAnswer) store.set(sent, null);
  store.set("sent", null);
  for (const form of forms) if (form !== again) restore(form);
}

/** @param {HTMLFormElement} form */
function noteReturned(form) {
  const edits = new Map(store.get(nameOf(form)) || []);
  for (const field of fieldsOf(form)) if (edits.get(keyOf(field)) === contentOf(field)) returned.add(field);
  keep(form);
}
