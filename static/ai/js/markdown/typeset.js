// <ai-formula> holds a formula as it was written. Once this module has loaded, it shows MathML instead.

import temml, { css } from "../../vendor/temml.js";

// Temml's limit on expansions does not bound these, and a few of them could freeze the page.
const UNBOUNDED = [
  /\\([egx]?def|(future)?let|(re)?newcommand|providecommand)(?![a-zA-Z])/, // A macro can double its argument.
  /\\(cancelto|bordermatrix|(math)?llap|equilibrium)|<=>>|<<=>/, // These build their argument several times.
  /\\begin(?!\s*\{[a-zA-Z]+\*?\})|\\begin\s*\{align(ed)?at\*?\}(?!\{\d\})/, // "alignat" makes any number of columns.
];
const DEEPEST = 16;
const LIMITS = { maxExpand: 1000, maxSize: /** @type {[number, number]} */ ([10, 100]), trust: false };

// A constructed sheet needs no request, and no exception in a Content-Security-Policy.
const styles = new CSSStyleSheet();
styles.replaceSync(css);

class Formula extends HTMLElement {
  connectedCallback() {
    const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
    if (root.adoptedStyleSheets?.includes(styles) === false) root.adoptedStyleSheets.push(styles);
    const { tex, display } = this.dataset;
    if (!tex?.trim() || this.firstElementChild || !isBounded(tex)) return;
    try {
      this.replaceChildren(typeset(tex, display !== undefined));
    } catch {
      // It stays as written.
    }
  }
}

/** @param {string} tex */
function isBounded(tex) {
  let depth = 0;
  for (const [sign] of tex.matchAll(/\\[a-z]+|\\.|[{}]/gi)) {
    if (["{", "\\begin", "\\left", "\\bgroup"].includes(sign) && ++depth > DEEPEST) return false;
    if (["}", "\\end", "\\right", "\\egroup"].includes(sign)) depth--;
  }
  return !UNBOUNDED.some((pattern) => pattern.test(tex));
}

/** @type {(tex: string, displayMode: boolean) => Element} */
function typeset(tex, displayMode) {
  // In TeX, "%" would hide the rest of the line. After a number, a model means per cent.
  const source = tex.replace(/(?<=\d ?)%/g, "\\%");
  const wrap = displayMode ? "none" : "tex";
  const tree = temml.__renderToMathMLTree(source, { ...LIMITS, displayMode, wrap, throwOnError: true });
  confine(tree);
  return tree.toNode();
}

/**
 * Keeps links, ids and style attributes off the page.
 * @param {Record<string, any>} node One of Temml's own.
 */
function confine({ href, attributes = {}, style, children = [] }) {
  if (href) throw new Error("A formula may not link.");
  if (attributes.style) style.cssText = attributes.style;
  delete attributes.style;
  delete attributes.id;
  children.forEach(confine);
}

customElements.define("ai-formula", Formula);
