"""The streaming Markdown renderer by itself, in the page that supplies its partials."""

import random

import pytest

RENDER = """async ({pieces, whole}) => {
  const page = document.querySelector("script[src*='ai/js/page']").src;
  const {MarkdownStream} = await import(new URL("markdown/stream.js", page));
  const target = document.createElement("div");
  const stream = new MarkdownStream(target);
  for (const piece of pieces) stream.append(piece);
  stream.finish(whole);
  await stream.loaded();
  return target.innerHTML;
}"""
# The parser gets the renderer's whole window for each piece, so the longest input bounds a piece's cost.
LONGEST_PARSE = """async (pieces) => {
  const page = document.querySelector("script[src*='ai/js/page']").src;
  const {MarkdownStream} = await import(new URL("markdown/stream.js", page));
  const {default: markdownit} = await import(new URL("../vendor/markdown-it.js", page));
  const parser = Object.getPrototypeOf(markdownit()), {parse} = parser;
  let longest = 0;
  parser.parse = function (source, env) {
    longest = Math.max(longest, source.length);
    return parse.call(this, source, env);
  };
  const stream = new MarkdownStream(document.createElement("div"));
  for (const piece of pieces) stream.append(piece);
  parser.parse = parse;
  return longest;
}"""
LINES = [
    *["", "", "", "plain words", "**bold** and `code`", "a [link](https://example.com/) here", "שלום עולם"],
    *["# Title", "===", "---", "***", "> quoted", ">", "> - in a quote", "    indented", "\ttabbed"],
    *["- item", "- item", "  - nested", "    - deeper", "* other", "1. one", "7) seven", "   3. three", "-"],
    *["```", "```py", "  ```js", "~~~", '"""', "x = 1  # note", "/* open", "closed */", "  continued"],
    *["| a | b |", "|---|--:|", "| 1 | 2 |", "a | b", "[ref]", "[ref]: https://example.com/ref", "<b>"],
]


@pytest.fixture(scope="module")
def page(browser, viewer):
    context = viewer.browser_context(browser)
    page = context.new_page()
    page.goto("/")
    yield page
    context.close()


def render(page, whole, pieces=()):
    return page.evaluate(RENDER, {"pieces": list(pieces), "whole": whole})


def cut(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def test_however_an_answer_is_cut_it_ends_as_it_looks_after_a_reload(page):
    for seed in range(150):
        chance = random.Random(seed)
        lines = [line for line in chance.choices(LINES, k=25) for _ in range(chance.choice([1, 1, 1, 7]))]
        whole = chance.choice(["\n", "\n", "\r\n"]).join(lines)
        assert render(page, whole, cut(whole, chance.choice([1, 3, 17, 90]))) == render(page, whole), seed


@pytest.mark.parametrize(
    ("opening", "line"),
    [
        ("", "Paragraph {}.\n\n"),
        ("```python\n", "value = {}\n"),
        ("```python\n'''\n", "a long string {}\n"),
        ("", "- item {}\n"),
        ("", "{}. loose item\n\n"),
        ("| a | b |\n|---|---|\n", "| row | {} |\n"),
        ("- outer\n", "  - inner {}\n"),
        ("1. Run this:\n\n   ```sh\n", "   echo {}\n"),
        ("", "> Quoted {}.\n>\n"),
    ],
)
def test_a_piece_is_parsed_with_only_a_few_lines_however_long_its_block(page, opening, line):
    whole = opening + "".join(line.format(number) for number in range(1, 200))
    assert page.evaluate(LONGEST_PARSE, cut(whole, 9)) < 200
    assert render(page, whole, cut(whole, 9)) == render(page, whole)


def test_the_recorded_text_replaces_what_was_streamed(page):
    assert render(page, "One.\n\nTw", ["One.\n\nTwo.\n\nThree."]) == render(page, "One.\n\nTw")


def test_a_comment_over_several_lines_is_coloured_to_its_end_and_no_further(page):
    html = render(page, "```js\n/* one\nreturn two */\nreturn 3\n```")
    assert '<span data-token="cmnt">return two */</span>' in html
    assert '<span data-token="kwd">return</span>' in html


@pytest.mark.parametrize(
    "address",
    ["javascript:x", "JaVaScRiPt:x", "java&#x73;cript:x", "data:text/html,x", "file:///x", "blob:x"],
)
def test_only_web_and_mail_addresses_become_links(page, address):
    assert "<a" not in render(page, f"[a]({address}) ![b]({address}) <{address}>")


def test_a_link_elsewhere_opens_apart_and_shows_where_it_goes(page):
    html = render(page, "[our docs](//example.com/x) [here](/flows/) settings.py")
    assert 'title="http://example.com/x" target="_blank" rel="noopener noreferrer nofollow"' in html
    assert '<a href="/flows/">here</a> settings.py' in html


def test_nesting_without_end_does_not_stop_the_rest_of_the_answer(page):
    assert "The end." in render(page, ">" * 5000 + " deep\n\n" + "[" * 5000 + "\n\nThe end.")


def test_named_characters_are_read_and_unknown_names_stay(page):
    html = render(page, "&rarr; &check; &lt;b&gt; &nothing; &notit; a&Tab;b")
    assert html == '<p dir="auto">→ ✓ &lt;b&gt; &amp;nothing; &amp;notit; a\tb</p>'
