// A button with `data-copy` copies the element of that id, and says `data-copied` for a moment.

document.addEventListener("click", async ({ target: button }) => {
  if (!(button instanceof HTMLButtonElement)) return;
  const source = document.getElementById(button.dataset.copy ?? "");
  if (!source) return;
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
  } catch {
    if (!document.execCommand("copy")) return; // A page on plain HTTP has no clipboard API.
  }
  const label = (button.dataset.label ??= button.textContent ?? "");
  button.textContent = button.dataset.copied ?? label;
  setTimeout(() => (button.textContent = label), 2000);
});
