const link = document.querySelector("#link");
const button = document.querySelector("#copy");

button.addEventListener("click", async () => {
  getSelection().selectAllChildren(link);
  try {
    await navigator.clipboard.writeText(link.textContent);
  } catch {
    // A page on plain HTTP has no clipboard API.
    if (!document.execCommand("copy")) return;
  }
  button.textContent = button.dataset.copied;
});
