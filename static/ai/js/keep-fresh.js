// Asks again for what has no event, such as a chat that another device renamed, while someone is looking.

const EVERY_MS = 4_000;
// A page that was left open must not keep its session alive, nor the server busy.
const AWAY_AFTER_MS = 600_000;

/**
 * @param {() => Promise<unknown>} refresh
 * @param {() => number} cost How many requests a refresh takes. The pause grows with it.
 */
export function keepFresh(refresh, cost) {
  let lastInput = Date.now();
  let timer = 0;
  const isAway = () => document.hidden || Date.now() - lastInput > AWAY_AFTER_MS;
  const later = () => {
    clearTimeout(timer);
    timer = setTimeout(now, EVERY_MS * cost());
  };
  const now = () => isAway() || refresh().finally(later);
  const wake = () => {
    const wasAway = isAway();
    lastInput = Date.now();
    if (wasAway) now();
  };
  for (const type of ["pointermove", "pointerdown", "keydown"]) addEventListener(type, wake, { capture: true });
  document.addEventListener("visibilitychange", () => {
    lastInput = Date.now();
    now();
  });
  later();
}
