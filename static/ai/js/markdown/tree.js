// The tree of plain nodes that stands between Markdown and the page.

/**
 * Either `text`, or a `tag` with attributes and children.
 * @typedef {object} Node
 * @property {string} [text]
 * @property {string} [tag]
 * @property {Record<string, string>} [attributes]
 * @property {Node[]} [children]
 * @property {number} [line] Where a block starts in the source.
 * @property {number} [kept] How many of its first children decide how the rest of a block is read.
 * @property {string} [code] A code line's source.
 * @property {string} [opener] See `highlight`.
 * @property {{nodes: Node[], opener: string}} [coloured]
 * @property {Element | Text} [dom]
 * @property {Element} [slot] The part of `dom` that takes the children.
 */

/** @type {(tag: string, attributes?: Node["attributes"], children?: Node[], line?: number) => Node} */
export const node = (tag, attributes = {}, children = [], line = undefined) => ({ tag, attributes, children, line });
