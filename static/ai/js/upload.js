// Sends one file to the server. It uses XMLHttpRequest, because fetch reports no progress.

import { ApiError, refusal } from "./api.js";
import { t } from "./dom.js";

/**
 * Returns the file's `id`, `name`, `type` and `size`. `onProgress` takes the share that has been sent.
 * @param {ai.Api} api
 * @param {File} source
 * @param {ai.Progress} progress
 */
export async function sendFile(api, source, { signal, onProgress }) {
  await checkReadable(source);
  return api.withSession(() => post(api, source, { signal, onProgress }));
}

/**
 * @param {ai.Api} api
 * @param {File} source
 * @param {ai.Progress} progress
 */
async function post(api, source, { signal, onProgress }) {
  signal.throwIfAborted();
  const form = new FormData();
  form.append("file", source);
  const request = new XMLHttpRequest();
  request.open("POST", api.url("files"));
  for (const [name, value] of Object.entries(api.csrf)) request.setRequestHeader(name, value);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal.onabort = () => request.abort();
  await new Promise((onloadend) => Object.assign(request, { onloadend }).send(form));
  const { status, response } = request;
  if (status === 201 && response) return response;
  if (status === 413 && !response) throw new ApiError(status, t("proxy-limit"));
  throw status ? refusal(status, response) : new ApiError(0, t("unreachable"));
}

/**
 * Sending a folder, or a file that has since been moved, would look like a lost connection.
 * @param {File} source
 */
async function checkReadable(source) {
  try {
    await source.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(t("file-unreadable"));
  }
}
