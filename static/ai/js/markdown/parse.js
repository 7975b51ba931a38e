// Markdown to a tree of plain nodes. No HTML is ever made or parsed, and no node can make the browser fetch anything.

/** @import { MarkdownIt, Token } from "markdown-it" */
/** @typedef {import("./tree.js").Node} Node */

import markdownit from "../../vendor/markdown-it.js";
import { t } from "../dom.js";
import { dialect } from "./dialect.js";
import { formulas } from "./formulas.js";
import { tables } from "./tables.js";
import { node } from "./tree.js";

// A shorter formula fits any screen, and need not be a stop for the Tab key.
const WIDE_FORMULA = 40;

/** @type {MarkdownIt} */
const parser = markdownit({ html: false, linkify: true, breaks: true, maxNesting: 40 });
parser.use(dialect).use(formulas).use(tables);
// Fuzzy matching would turn "settings.py" and "README.md" into links, since .py and .md are domains.
parser.linkify.set({ fuzzyLink: false });
parser.validateLink = (address) => ["http:", "https:", "mailto:"].includes(resolve(address)?.protocol);

/** @param {string} address */
function resolve(address) {
  try {
    return new URL(address, location.href);
  } catch {
    return null;
  }
}

/** @type {(source: string) => Node & {definesLinks: boolean, namesLanguage: boolean}} */
export function parse(source) {
  const found = {};
  const root = node("root");
  const tokens = parser.parse(source, found);
  build(tokens, [root]);
  // Set `dir` only on top-level blocks, because "auto" ignores children that have their own direction.
  for (const block of root.children) if (block.tag !== "code-block") block.attributes.dir = "auto";
  const namesLanguage = tokens.some((token) => token.type === "fence" && token.info);
  return { ...root, definesLinks: "references" in found, namesLanguage };
}

/** @type {(tokens: Token[], open: Node[]) => void} */
function build(tokens, open) {
  for (const token of tokens) {
    const parent = open.at(-1);
    if (token.nesting === -1) {
      open.pop();
    } else if (token.nesting === 1) {
      // Every list item keeps its paragraph, so that a blank line far down cannot change the items above.
      open.push({ ...node(token.tag, attributesOf(token), [], token.map?.[0]), ...token.meta });
      parent.children.push(open.at(-1));
    } else if (token.type === "inline") {
      if (token.meta?.task) parent.children.push(node(String(token.meta.task)));
      build(token.children, open);
    } else if (token.type !== "text" || token.content) {
      parent.children.push(leaf(token, (tag) => open.some((outer) => outer.tag === tag)));
    }
  }
}

/** @type {(token: Token, isInside: (tag: string) => boolean) => Node} */
function leaf(token, isInside) {
  switch (token.type) {
    case "fence":
      return codeBlock(token, token.map[0] + 1);
    case "code_block":
      return codeBlock(token, token.map[0]);
    case "code_inline":
      return node("code", { dir: "auto" }, [{ text: token.content }]);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return node(token.tag, {}, [], token.map?.[0]);
    case "br":
      return isInside("table") ? node("br") : { text: token.content };
    case "formula":
      return formula(token.meta);
    case "image":
      return imageLink(token, isInside("a"));
    default:
      return { text: token.content };
  }
}

/** @type {(token: Token, firstLine: number) => Node} */
function codeBlock(token, firstLine) {
  const language = token.info.trim().split(/\s/, 1)[0];
  const lines = token.content ? token.content.replace(/\n$/, "").split("\n") : [];
  const children = lines.map((code, index) => ({ ...node("code-line", {}, [], firstLine + index), code }));
  return { ...node("code-block", { language }, children, token.map[0]), ...token.meta };
}

/** @type {(found: {source?: string, tex?: string, display?: boolean, alone?: boolean}) => Node} */
function formula({ source, tex, display, alone }) {
  if (tex === undefined) return node("span", { class: "ai-unfinished" }, [{ text: source }]);
  return node("ai-formula", {
    dir: "ltr",
    "data-source": source,
    "data-tex": tex,
    ...(display && { "data-display": alone ? "block" : "inline" }),
    ...((alone || tex.length > WIDE_FORMULA) && { tabindex: "0" }),
  });
}

/**
 * Shows an image as a link, because loading its URL could leak the chat's text to another server.
 * @type {(token: Token, insideLink: boolean) => Node}
 */
function imageLink(token, insideLink) {
  const address = String(token.attrGet("src"));
  const label = { text: t("image", { description: token.content || address }) };
  return insideLink ? label : node("a", linkAttributes(address), [label]);
}

/** @type {(address: string) => Node["attributes"]} */
function linkAttributes(address) {
  const url = resolve(address);
  if (url?.origin === location.origin) return { href: address };
  return { href: address, title: url?.href ?? "", target: "_blank", rel: "noopener noreferrer nofollow" };
}

/** @type {(token: Token) => Node["attributes"]} */
function attributesOf(token) {
  if (token.tag === "a") return linkAttributes(String(token.attrGet("href")));
  if (token.tag === "ol") return { start: String(token.attrGet("start") ?? 1) };
  // Only table cells have others.
  return Object.fromEntries(token.attrs?.map(([name, value]) => [name, String(value)]) ?? []);
}
