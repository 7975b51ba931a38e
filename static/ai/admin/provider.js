// The provider form: choosing a preset fills in its fields, and the test button shows when it is busy.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("provider_form");
  const fields = form?.elements;
  if (!fields?.preset) return;

  let before = fields.preset.selectedOptions[0];
  fields.preset.addEventListener("change", () => {
    const chosen = fields.preset.selectedOptions[0];
    if (!chosen.value) return;
    fields.api_base.value = chosen.dataset.address;
    fillUnlessEdited(fields.namedItem("name"), before.text, chosen.text);
    fillUnlessEdited(fields.context_tokens, before.dataset.context, chosen.dataset.context);
    before = chosen;
  });

  form.addEventListener("submit", ({ submitter }) => {
    if (submitter?.dataset.busy) submitter.textContent = submitter.dataset.busy;
  });
});

function fillUnlessEdited(input, previous, next) {
  if (input.value === "" || input.value === previous) input.value = next;
}
