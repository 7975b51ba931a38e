const link = document.querySelector("#link");
const button = document.querySelector("#copy");

button.addEventListener("click", async () => {
  getSelection().selectAllChildren(link);
  // A page on plain HTTP has no clipboard API.
  if (navigator.clipboard) await navigator.clipboard.writeText(link.textContent);
  else if (!document.execCommand("copy")) return;
  button.textContent = button.dataset.copied;
});
