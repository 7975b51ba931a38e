// The three ways to hand the page a file: the button, a drop and a paste.

/**
 * `zone` takes drops. `onFiles` gets an array of the browser's files.
 * @param {HTMLElement} zone
 * @param {ai.Parts} own
 * @param {(files: File[]) => void} onFiles
 */
export function listenForFiles(zone, own, onFiles) {
  own.attach.onclick = () => own.picker.click();
  own.picker.onchange = () => {
    onFiles([...own.picker.files]);
    own.picker.value = ""; // Or picking the same file again would be no change.
  };
  own.message.addEventListener("paste", (event) => {
    if (!isPasteOfFiles(event.clipboardData)) return;
    claim(event);
    onFiles([...event.clipboardData.files]);
  });
  listenForDrops(zone, own.dropHint, onFiles);
}

/**
 * Office programs put a picture of the copied text beside it, and then the text is what was meant.
 * @param {DataTransfer} clipboard
 */
function isPasteOfFiles(clipboard) {
  return (
    clipboard.files.length > 0 && !(clipboard.types.includes("text/html") && clipboard.getData("text/plain").trim())
  );
}

/**
 * @param {HTMLElement} zone
 * @param {HTMLElement} hint
 * @param {(files: File[]) => void} onFiles
 */
function listenForDrops(zone, hint, onFiles) {
  let entered = null;
  const on = (type, listener) =>
    zone.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      claim(event);
      listener(event);
    });
  on("dragenter", ({ target }) => (entered = target));
  on("dragover", () => (hint.hidden = false));
  // Moving from one element to the next enters the second before it leaves the first.
  on("dragleave", ({ target }) => (hint.hidden ||= target === entered));
  on("drop", ({ dataTransfer }) => {
    hint.hidden = true;
    onFiles([...dataTransfer.files]);
  });
}

/**
 * Neither the browser nor a host page's own uploader is to take the files too.
 * @param {Event} event
 */
function claim(event) {
  event.preventDefault();
  event.stopPropagation();
}
