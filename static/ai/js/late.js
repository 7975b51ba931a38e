// What draws turns is half of the page's code, and an empty chat does without it. turn.js puts itself here when
// it has loaded: with a page that has turns, or else when the transcript first asks for it.

/** @type {{TurnView?: ai.TurnViewClass}} */
export const late = {};
