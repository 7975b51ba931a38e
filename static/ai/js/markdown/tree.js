// The tree of plain nodes that stands between Markdown and the page.

export function node(tag, attributes = {}, children = [], line = undefined) {
  return { tag, attributes, children, line };
}
