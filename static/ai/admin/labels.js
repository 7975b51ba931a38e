// Gives a name to each of Django's admin widgets that has none for a screen reader.

/**
 * @param {Element} widget
 * @returns {string} The label of the form's row that it is in.
 */
const rowLabel = (widget) => widget.closest(".form-row")?.querySelector("label, legend")?.textContent.trim() ?? "";

function nameWidgets() {
  const search = document.getElementById("searchbar");
  if (search) search.ariaLabel = document.querySelector("label[for=searchbar] img")?.getAttribute("alt");
  for (const part of document.querySelectorAll(".datetime input:not([type=hidden])")) {
    const isLabelled = part instanceof HTMLInputElement && part.labels[0]?.closest(".datetime");
    if (!isLabelled) part.ariaLabel = `${rowLabel(part)} ${part.previousSibling?.textContent.trim() ?? ""}`;
  }
  for (const part of document.querySelectorAll(".select2-selection, .select2-selection__rendered[role]")) {
    part.ariaLabel = rowLabel(part);
  }
  for (const icon of document.querySelectorAll(".help-tooltip[aria-label]")) icon.role = "img";
}

// Django builds some of them once the page has loaded.
addEventListener("load", () => setTimeout(nameWidgets));
