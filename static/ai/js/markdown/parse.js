// Markdown to a tree of plain nodes: {text}, or {tag, attributes, children}. A block also has its source `line`.
// No HTML is ever made or parsed, and no node can make the browser fetch anything.

import markdownit from "../../vendor/markdown-it.js";
import { t } from "../dom.js";
import { highlighter } from "./libraries.js";
import { node } from "./tree.js";

const parser = markdownit({ html: false, linkify: true, breaks: true, maxNesting: 40 });
// Fuzzy matching would turn "settings.py" and "README.md" into links, since .py and .md are domains.
parser.linkify.set({ fuzzyLink: false });
parser.validateLink = (address) => ["http:", "https:", "mailto:"].includes(resolve(address)?.protocol);

function resolve(address) {
  try {
    return new URL(address, location.href);
  } catch {
    return null;
  }
}

export function parse(source) {
  const found = {};
  const root = node("root");
  const tokens = parser.parse(source, found);
  build(tokens, root);
  root.needs = tokens.some((token) => token.type === "fence" && token.info) ? [highlighter] : [];
  // Set `dir` only on top-level blocks, because "auto" ignores children that have their own direction.
  for (const block of root.children) if (block.tag !== "code-block") block.attributes.dir = "auto";
  root.definesLinks = Boolean(found.references);
  return root;
}

function build(tokens, root) {
  const open = [root];
  for (const token of tokens) {
    const parent = open.at(-1);
    if (token.nesting === -1) {
      open.pop();
    } else if (token.nesting === 1) {
      // Every list item keeps its paragraph, so that a blank line far down cannot change the items above.
      open.push(node(token.tag, attributesOf(token), [], token.map?.[0]));
      parent.children.push(open.at(-1));
    } else if (token.type === "inline") {
      build(token.children, parent);
    } else if (token.type !== "text" || token.content) {
      parent.children.push(leaf(token, open));
    }
  }
}

function leaf(token, open) {
  switch (token.type) {
    case "fence":
      return codeBlock(token, token.map[0] + 1);
    case "code_block":
      return codeBlock(token, token.map[0]);
    case "code_inline":
      return node("code", {}, [{ text: token.content }]);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return node(token.tag, {}, [], token.map?.[0]);
    case "image":
      return imageLink(token, open.some(({ tag }) => tag === "a"));
    default:
      return { text: token.content };
  }
}

function codeBlock(token, firstLine) {
  const language = token.info.trim().split(/\s/, 1)[0];
  const lines = token.content ? token.content.replace(/\n$/, "").split("\n") : [];
  const children = lines.map((code, index) => ({ ...node("code-line", {}, [], firstLine + index), code }));
  return node("code-block", { language }, children, token.map[0]);
}

/** Shows an image as a link, because loading its URL could leak the chat's text to another server. */
function imageLink(token, insideLink) {
  const address = token.attrGet("src");
  const label = { text: t("image", { description: token.content || address }) };
  return insideLink ? label : node("a", linkAttributes(address), [label]);
}

function linkAttributes(address) {
  const url = resolve(address);
  if (url?.origin === location.origin) return { href: address };
  return { href: address, title: url?.href ?? "", target: "_blank", rel: "noopener noreferrer nofollow" };
}

function attributesOf(token) {
  if (token.tag === "a") return linkAttributes(token.attrGet("href"));
  if (token.tag === "ol") return { start: String(token.attrGet("start") ?? 1) };
  const alignment = token.attrGet("style")?.replace("text-align:", "");
  return alignment ? { "data-align": alignment } : {};
}
