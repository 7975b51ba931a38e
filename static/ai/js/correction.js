// The form in which a user corrects a waiting call's values. It is loaded when it is first wanted.

import { element, partial, parts, showText, t } from "./dom.js";

const MOST_FIELDS = 40;

export async function correctionForm(call, refreshAll, close) {
  const given = await exactArguments(call);
  const form = partial("correction");
  const { title, fields, error, cancel } = parts(form);
  const found = [...leaves(given, [])];
  const inputs = (found.length > MOST_FIELDS ? [[[], given]] : found).map(([keys, value]) => input(keys, value));
  title.textContent = call.preview.title;
  fields.append(...inputs.map(({ label }) => label));
  cancel.onclick = close;
  form.onkeydown = (event) => event.key === "Escape" && (event.preventDefault(), close());
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const corrected = inputs.reduce((whole, { keys, read }) => withValue(whole, keys, read()), given);
      call.follow(await call.api.patch(call.path, { arguments: corrected }));
      await refreshAll(); // The other calls get the turn's new revision, together with whatever it stands for.
      close();
    } catch (refusal) {
      showText(error, refusal.message);
    }
  };
  return form;
}

/** A 64-bit id does not fit in a float, and would be sent back as another id. */
async function exactArguments(call) {
  const exact = (key, value, { source } = {}) => (Math.abs(value) > 2 ** 53 && typeof value === "number" ? JSON.rawJSON(source) : value);
  const response = await fetch(call.api.url(call.path), { cache: "no-store" }).catch(() => null);
  if (!response?.ok) throw new Error(t("unreachable"));
  return JSON.parse(await response.text(), exact).arguments;
}

/** Each plain value with the keys that lead to it. A list of plain values counts as one. */
function* leaves(value, keys) {
  const isList = Array.isArray(value);
  if (!isObject(value) || (isList && !value.some(isObject))) return yield [keys, value];
  for (const [key, inner] of Object.entries(value)) yield* leaves(inner, [...keys, isList ? Number(key) : key]);
}

function input(keys, value) {
  const name = keys.length ? nameOf(keys) : t("all-arguments");
  const label = element("label");
  const field = element(typeof value === "boolean" ? "input" : "textarea", "ai-field");
  const text = isObject(value) ? JSON.stringify(value, null, keys.length ? 0 : 2) : String(value?.rawJSON ?? value ?? "");
  if (typeof value === "boolean") Object.assign(field, { type: "checkbox", checked: value });
  else Object.assign(field, { value: text, rows: Math.min(8, text.split("\n").length), dir: "auto" });
  label.append(element("span", "", name), field);
  const shown = field.value; // A text area changes line endings, which must not count as a correction.
  const read = () => (typeof value === "boolean" ? field.checked : field.value === shown ? value : parsed(field.value, value, name));
  return { keys, label, read };
}

function parsed(text, old, name) {
  if (!isObject(old)) return text; // The server reads a number that comes as text.
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(t("not-json", { field: name }));
  }
}

function nameOf(keys) {
  const told = keys.filter((key, place) => place === keys.length - 1 || !["values", "body"].includes(key));
  const words = told.map((key) => (typeof key === "number" ? key + 1 : key.replaceAll("_", " "))).join(" › ");
  return words[0].toUpperCase() + words.slice(1);
}

function withValue(whole, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = withValue(whole[key], rest, value);
  return Array.isArray(whole) ? whole.with(key, inner) : { ...whole, [key]: inner };
}

function isObject(value) {
  return typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
}
