// The Copy button beside a new token.

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = button.dataset.copied;
    } catch {
      getSelection().selectAllChildren(source); // Pages on plain HTTP have no clipboard.
    }
  });
}

// Reloading the answer to a POST would send it again, and make a second token.
history.replaceState(null, "", location.href);
