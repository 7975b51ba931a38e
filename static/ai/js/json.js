// Reads JSON with every digit kept, since a 64-bit id does not fit in a float.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * A whole number that is too large becomes raw JSON, which `JSON.stringify` writes as it came.
 * @param {string} text
 */
export function parseExactly(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Older browsers get it as a string, which the server also takes for a number.
  if (!JSON.rawJSON)
    return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (isTooLarge(token) ? `"${token}"` : token)));
  return JSON.parse(text, (_key, value, { source = "" } = {}) => (isTooLarge(source) ? JSON.rawJSON(source) : value));
}

/** @param {string} token */
function isTooLarge(token) {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
}
