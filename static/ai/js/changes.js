// Tells the page beside the panel, and the user's other tabs, of what the assistant has changed.

import { path, pause } from "./api.js";

const CHECK_MS = 2_000;

/** @type {Set<string>} The calls whose change is no news. */
const known = new Set();

/** @param {ai.Json} call */
export function hasChanged(call) {
  return call.writes && ["ok", "unknown"].includes(call.state) && call.decision !== "repeat" && !call.undone;
}

/**
 * @param {ai.Api} api
 * @param {ai.Json} call
 * @param {boolean} undone
 */
export function tellOf(api, call, undone) {
  if (known.has(call.id) && !undone) return;
  known.add(call.id);
  const detail = { name: call.name, link: call.link, undone };
  document.dispatchEvent(new CustomEvent("ai:changed", { detail }));
  api.dispatchEvent(new CustomEvent("changed", { detail: { turn: call.turn, detail } }));
}

/**
 * A turn goes on when the user opens another chat, and its events no longer come.
 * @param {ai.Api} api
 * @param {ai.TurnView} view
 */
export async function followUnseen(api, view) {
  for (const call of view.steps.calls.values()) if (call.hasChanged && !call.stale) known.add(call.id);
  const where = path`turns/${view.turn.id}`;
  for (let goesOn = true; goesOn; ) {
    await pause(CHECK_MS);
    try {
      const { cause } = await api.get(`${where}/wait`);
      for (const call of (await api.get(`${where}/calls`)).data.filter(hasChanged)) tellOf(api, call, false);
      goesOn = cause !== null && cause !== "approval";
    } catch (error) {
      goesOn = error.isPassing && error.status !== 401;
    }
  }
}
