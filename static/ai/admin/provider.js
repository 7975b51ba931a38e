// The provider form: a preset fills in its fields, the provider's models are offered, and the test button
// shows when it is busy.
"use strict";

/** @typedef {HTMLFormControlsCollection & Record<string, any>} Fields */

document.addEventListener("DOMContentLoaded", () => {
  const form = /** @type {HTMLFormElement} */ (document.getElementById("provider_form"));
  /** @type {Fields} */
  const fields = form?.elements;
  if (!fields?.preset) return;

  let before = fields.preset.selectedOptions[0];
  fields.preset.addEventListener("change", () => {
    const chosen = fields.preset.selectedOptions[0];
    if (!chosen.value) return;
    fields.api_base.value = chosen.dataset.address;
    fields.protocol.value = chosen.dataset.protocol;
    fillUnlessEdited(fields.name, before.text, chosen.text);
    fillUnlessEdited(fields.context_tokens, before.dataset.context, chosen.dataset.context);
    before = chosen;
  });

  offerModels(fields, document.getElementById("ai-models"));

  form.addEventListener("submit", ({ submitter }) => {
    if (submitter?.dataset.busy) submitter.textContent = submitter.dataset.busy;
  });
});

/**
 * Asks when the model's field is entered, since by then the address and the key are typed in full.
 * @param {Fields} fields
 * @param {HTMLElement} status
 */
function offerModels(fields, status) {
  const input = fields.model;
  input.closest(".form-row").querySelector(".help").append(status);
  let asked = "";
  input.addEventListener("focus", async () => {
    const question = questionFrom(fields, status.dataset.provider);
    if (!fields.api_base.value || question === asked) return;
    asked = question;
    input.list.replaceChildren();
    status.textContent = status.dataset.busy;
    const answer = await post(status.dataset.url, question);
    if (question !== asked) return;
    const models = answer?.models ?? [];
    input.list.replaceChildren(...models.map((name) => new Option("", name)));
    status.textContent = answer?.detail ?? status.dataset.failed;
    if (!models.length) asked = ""; // The server may be up by the next time.
  });
}

/**
 * @param {Fields} fields
 * @param {string} provider
 * @returns {string}
 */
function questionFrom(fields, provider) {
  const question = new URLSearchParams({ provider });
  for (const name of ["csrfmiddlewaretoken", "api_base", "protocol", "api_key"]) {
    question.set(name, fields[name].value);
  }
  if (fields.remove_key?.checked) question.set("remove_key", "on");
  return question.toString();
}

/**
 * @param {string} url
 * @param {string} question
 * @returns {Promise<{models: string[], detail: string} | null>}
 */
async function post(url, question) {
  try {
    return await (await fetch(url, { method: "POST", body: new URLSearchParams(question) })).json();
  } catch {
    return null;
  }
}

/**
 * @param {HTMLInputElement} input
 * @param {string} previous
 * @param {string} next
 */
function fillUnlessEdited(input, previous, next) {
  if (input.value === "" || input.value === previous) input.value = next;
}
