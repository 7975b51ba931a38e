// The form in which a user corrects a waiting call's values. It is loaded when it is first wanted.

import { element, isComposing, partial, parts, showText, t } from "./dom.js";

const MOST_FIELDS = 40;

/**
 * @param {ai.Call} call
 * @param {ai.CardDrafts} cardDrafts
 * @param {() => Promise<any>} refreshAll
 * @param {() => void} close
 */
export function correctionForm(call, cardDrafts, refreshAll, close) {
  const given = call.arguments;
  const draft = cardDrafts.correctionOf(call) ?? {};
  const form = partial("correction");
  const { title, fields, error, cancel } = parts(form);
  const found = [...leaves(given, [])];
  const inputs = (found.length > MOST_FIELDS ? [[[], given]] : found).map(([keys, value]) => input(keys, value, draft));
  title.textContent = call.preview.title;
  fields.append(...inputs.map(({ label }) => label));
  cancel.onclick = close;
  form.oninput = () => cardDrafts.keepCorrection(call, Object.fromEntries(inputs.flatMap(({ typed }) => typed())));
  form.onkeydown = (event) => {
    if (event.key !== "Escape" || isComposing(event)) return;
    event.preventDefault();
    close();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const corrected = inputs.reduce((whole, { keys, read }) => withValue(whole, keys, read()), given);
      call.follow(await call.api.patch(call.path, { arguments: corrected }));
      await refreshAll(); // The other calls get the turn's new revision, together with whatever it stands for.
      close();
    } catch (refusal) {
      showText(error, refusal.message);
    } finally {
      form.ariaBusy = null;
    }
  };
  return form;
}

/**
 * Each plain value with the keys that lead to it. A list of plain values counts as one.
 * @param {any} value
 * @param {(string | number)[]} keys
 */
function* leaves(value, keys) {
  const isList = Array.isArray(value);
  if (!isObject(value) || (isList && !value.some(isObject))) return yield [keys, value];
  for (const [key, inner] of Object.entries(value)) yield* leaves(inner, [...keys, isList ? Number(key) : key]);
}

/**
 * @param {(string | number)[]} keys
 * @param {any} value
 * @param {ai.Json} draft
 */
function input(keys, value, draft) {
  const name = keys.length ? nameOf(keys) : t("all-arguments");
  const label = element("label");
  const field = element(typeof value === "boolean" ? "input" : "textarea", "ai-field");
  const text = isObject(value)
    ? JSON.stringify(value, null, keys.length ? 0 : 2)
    : String(value?.rawJSON ?? value ?? "");
  if (typeof value === "boolean") Object.assign(field, { type: "checkbox", checked: value });
  else Object.assign(field, { value: text, rows: Math.min(8, text.split("\n").length), dir: "auto" });
  label.append(element("span", "", name), field);
  const property = typeof value === "boolean" ? "checked" : "value";
  const shown = field[property]; // A text area changes line endings, which must not count as a correction.
  const place = keys.join(".") || name;
  if (Object.hasOwn(draft, place)) field[property] = draft[place];
  const typed = () => (field[property] === shown ? [] : [[place, field[property]]]);
  const read = () => (field[property] === shown ? value : parsed(field[property], value, name));
  return { keys, label, typed, read };
}

/**
 * @param {string} text
 * @param {any} old
 * @param {string} name
 */
function parsed(text, old, name) {
  if (!isObject(old)) return text; // The server reads a number that comes as text.
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(t("not-json", { field: name }));
  }
}

/** @param {(string | number)[]} keys */
function nameOf(keys) {
  const told = keys.filter((key, place) => place === keys.length - 1 || !["values", "body"].includes(String(key)));
  const words = told.map((key) => (typeof key === "number" ? key + 1 : key.replaceAll("_", " "))).join(" › ");
  return words[0].toUpperCase() + words.slice(1);
}

/**
 * @param {any} whole
 * @param {any[]} keys
 * @param {any} value
 */
function withValue(whole, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = withValue(whole[key], rest, value);
  return Array.isArray(whole) ? whole.with(key, inner) : { ...whole, [key]: inner };
}

/** @param {any} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
}
