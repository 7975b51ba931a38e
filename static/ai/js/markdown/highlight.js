// Colours code a line at a time, so that a new line costs the same however long its block is.

import * as vendor from "../../vendor/speed-highlight.js";
import { node } from "./tree.js";

const { tokenizeWith, ...languages } = vendor;
const ALIASES = {
  bash: "sh shell zsh console",
  c: "h cpp c++",
  diff: "patch",
  docker: "dockerfile",
  go: "golang",
  ini: "conf env",
  java: "kotlin cs csharp c#",
  js: "javascript jsx mjs",
  json: "jsonc jsonl",
  py: "python python3",
  rs: "rust",
  sql: "postgresql sqlite mysql",
  ts: "typescript tsx",
  xml: "svg",
  yaml: "yml",
};
const grammars = new Map(Object.entries(languages));
for (const [name, aliases] of Object.entries(ALIASES)) {
  for (const alias of aliases.split(" ")) grammars.set(alias, languages[name]);
}

// The grammars' patterns take quadratic time on some very long lines.
const LONGEST_LINE = 500;

/**
 * `opener` is the earlier line that began a comment or string which is still open, or "". Returns the line's nodes, and
 * the opener for the next line.
 * @type {(code: string, language: string, opener: string) => import("./tree.js").Node["coloured"]}
 */
export function highlight(code, language, opener) {
  const line = `${code}\n`;
  const grammar = grammars.get(language.toLowerCase());
  if (!grammar || code.length > LONGEST_LINE) return { nodes: [{ text: line }], opener };

  const nodes = [];
  let position = -opener.length;
  let lastType;
  // A space is added after the line. Its token type tells whether a comment or string is still open.
  const take = (text, type) => {
    const own = line.slice(Math.max(position, 0), Math.max(position + text.length, 0));
    position += text.length;
    if (text) lastType = type;
    if (own) nodes.push(type ? node("span", { "data-token": type }, [{ text: own }]) : { text: own });
  };
  tokenizeWith(`${opener}${line} `, grammar, take, { languages });
  return { nodes, opener: lastType === "str" || lastType === "cmnt" ? opener || line : "" };
}
