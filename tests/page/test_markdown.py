"""The streaming Markdown renderer by itself, in the page that supplies its partials."""

import csv
import io
import random
import re

import pytest
from playwright.sync_api import expect

from ai.testing import says
from tests.page.axe import violations
from tests.page.tab import PHONE

RENDER = """async ({pieces, whole}) => {
  const page = document.querySelector("script[src*='ai/js/page']").src;
  const {MarkdownStream} = await import(new URL("markdown/stream.js", page));
  const {highlighter, typesetter} = await import(new URL("markdown/libraries.js", page));
  await Promise.all([highlighter.load(), typesetter.load()]);
  const target = document.body.appendChild(document.createElement("div"));
  const stream = new MarkdownStream(target);
  for (const piece of pieces) stream.append(piece);
  stream.finish(whole);
  target.remove();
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
COPIED_HTML = """async () => {
  const [item] = await navigator.clipboard.read({unsanitized: ["text/html"]});
  return (await item.getType("text/html")).text();
}"""
LINES = [
    *["", "", "", "plain words", "**bold** and `code`", "a [link](https://example.com/) here", "שלום עולם"],
    *["# Title", "===", "---", "***", "> quoted", ">", "> - in a quote", "    indented", "\ttabbed"],
    *["- item", "- item", "  - nested", "    - deeper", "* other", "1. one", "7) seven", "   3. three", "-"],
    *["```", "```py", "  ```js", "~~~", '"""', "x = 1  # note", "/* open", "closed */", "  continued"],
    *["| a | b |", "|---|--:|", "| 1 | 2 |", "a | b", "[ref]", "[ref]: https://example.com/ref", "<b>"],
    *["$$", "$$", r"\[", r"\]", "x^2 + 1", "=", "$a$ or $5", r"\(a*b*c\)", r"\begin{align}", r"\end{align}"],
    *[
        "```md",
        "- [ ] open",
        "- [x] done",
        "        - far",
        "| `a|b` | c<br>d |",
        "**税（含）**为",
        "  | e | f |",
    ],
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


def outline(page, whole):
    """The answer's tags and text, with a typeset formula as ⟦its source⟧. It is the same when streamed."""
    html = render(page, whole)
    assert render(page, whole, whole) == html
    html = re.sub(r'<ai-formula[^>]* data-source="([^"]*)"[^>]*><math.*?</math>', r"⟦\1⟧", html, flags=re.S)
    html = re.sub(r"<input[^>]*>", lambda box: "☑" if "checked" in box[0] else "☐", html)
    html = re.sub(r"(?<=>)\n +|</?(ai-formula|button|div|span|svg|use|p|thead|tbody)\b[^>]*>", "", html)
    return re.sub(r"<(\w+) [^>]*>", r"<\1>", html)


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
        ("", "$$\nx^{{{}}}\n$$\n"),
        ("", "- [x] $x_{{{}}}$\n"),
        ("1. outer\n", "  - inner {}\n"),
        ("```markdown\n# Title\n```python\n", "value = {}\n"),
        ("```markdown\n", "```sh\necho {}\n```\n\nThen run this:\n\n"),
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


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("**运费（含税）**为十二元", "<strong>运费（含税）</strong>为十二元"),
        ("这是**“重点”**和**《书》**的", "这是<strong>“重点”</strong>和<strong>《书》</strong>的"),
        ("これは*「大事」*です、_（注）_も", "これは<em>「大事」</em>です、<em>（注）</em>も"),
        ("**서울(Seoul)**은 ~~50%~~를", "<strong>서울(Seoul)</strong>은 <s>50%</s>를"),
        (
            "用**`run`**即可，**注意：**OK",
            "用<strong><code>run</code></strong>即可，<strong>注意：</strong>OK",
        ),
        ("**Note:**this, 变量_名_称, f(x)**2", "<strong>Note:</strong>this, 变量_名_称, f(x)**2"),
        ("见https://example.com/a。好", "见<a>https://example.com/a</a>。好"),
        ("（https://example.com），好", "（<a>https://example.com</a>），好"),
        ("访问https://example.com获取", "访问<a>https://example.com</a>获取"),
        ("**https://example.com/a**为", "<strong><a>https://example.com/a</a></strong>为"),
        ("https://example.com/wiki/C语言", "<a>https://example.com/wiki/C语言</a>"),
        ("a<br>b <b>c</b>", "a&lt;br&gt;b &lt;b&gt;c&lt;/b&gt;"),
        ("- [ ] a\n- [X] b\n- [x](/) c", "<ul><li>☐a</li><li>☑b</li><li><a>x</a> c</li></ul>"),
        ("1. a\n  - b\n2. c", "<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>"),
        ("- a\n        - b\n- c", "<ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>"),
        ("- a\n\t- b\n\t- c", "<ul><li>a<ul><li>b</li><li>c</li></ul></li></ul>"),
        ("```md\n```sh\nls\n```\n```\nEnd", "md<pre><code>```sh\nls\n```\n</code></pre>End"),
        (r"\[1\] and \[a link\]", "[1] and [a link]"),
        (r"`$x$` and `\(x\)`", r"<code>$x$</code> and <code>\(x\)</code>"),
        ("$5 for `$x`", "$5 for <code>$x</code>"),
        ("**$5** or **6$**", "<strong>$5</strong> or <strong>6$</strong>"),
        ("$5, or $x$ each", "$5, or ⟦$x$⟧ each"),
        ("设$x_1$为**$y$**", "设⟦$x_1$⟧为<strong>⟦$y$⟧</strong>"),
        ("So\n$$\na\n=\n- b\n\n+ c\n$$\nthen", "So⟦$$\na\n=\n- b\n\n+ c\n$$⟧then"),
        ("So $$\na^2\n$$\nthen", "So ⟦$$\na^2\n$$⟧<br>then"),
        ("1. So\n   \\[\n   a\n   \\]\n2. $b$", "<ol><li>So⟦\\[\na\n\\]⟧</li><li>⟦$b$⟧</li></ol>"),
    ],
)
def test_text_is_read_as_a_model_means_it(page, written, shown):
    assert outline(page, written) == shown


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| a<br>b<BR/>c | d<br />e</br>f |", ["a<br>b<br>c", "d<br>e<br>f"]),
        ("| `<br>` | <br x><i> |", ["<code>&lt;br&gt;</code>", "&lt;br x&gt;&lt;i&gt;"]),
        (r"| `a || b` | `c\|d` e\|f |", ["<code>a || b</code>", "<code>c|d</code> e|f"]),
        (r"| $P(a|b)$ | \(\|x\|\) |", ["⟦$P(a|b)$⟧", r"⟦\(\|x\|\)⟧"]),
        ("|$5|6$|", ["$5", "6$"]),
        ("| ` | ` |", ["`", "`"]),
        ("| a | b | c |", ["a", "b | c"]),
        ("| a |", ["a", ""]),
    ],
)
def test_a_table_between_two_lines_of_text_keeps_each_cell(page, row, cells):
    body = "".join(f"<td>{cell}</td>" for cell in cells)
    table = f"<table><tr><th>x</th><th>y</th></tr><tr>{body}</tr></table>"
    assert outline(page, f"Before\n| x | y |\n|---|---|\n{row}\nAfter") == f"Before{table}After"


@pytest.mark.parametrize("before", ["- item\n", "# Title\n", "> quoted\n"])
def test_a_table_needs_no_blank_line_before_it_nor_the_right_count_of_dashes(page, before):
    assert "<td>1</td><td>2</td>" in outline(page, before + "| x | y |\n|---|\n| 1 | 2 |")


@pytest.mark.parametrize(
    "formula",
    [
        *[r"\(p = w*r*1.2 + 5\%\)", r"\[a_1 + b_1\]", "$$E = mc^2$$", "$2x$", r"$ \alpha $", "$f'(x) = 1$"],
        *[r"$\$5 + x$", r"\begin{align}a \\ b\end{align}", "$O(n log n)$"],
    ],
)
def test_a_formula_is_typeset(page, formula):
    assert outline(page, f"It is {formula}, then.") == f"It is ⟦{formula}⟧, then."


@pytest.mark.parametrize(
    "text",
    [
        *[
            "$5 and $10",
            "$5-$10",
            "US$5 or A$7",
            "5$ and 10$",
            "5 $ or 10 $",
            "$ 5 + $ 10",
            "from $5 to 10$.",
        ],
        *[
            "$5/$.50",
            "价格$5，另一个是6$。",
            "$HOME/$USER",
            "${a}${b}",
            "$$ or $$$",
            "Pay $$ or $$",
            "=$A$1+$B$2",
        ],
        *[r"\(\nosuch{a*b*c}_1\)", r"$\frac{1$", r"\(a*b*c \{", "$$\na*b*c \\\\"],
        *[r"\(\def\a#1{\a{#1#1}}\a x\)", r"\(\href{https://example.com}{x}\)", r"\(\ref{x}\)"],
        *[r"\begin{alignat}{99999999}a\end{alignat}", r"\(" + r"\llap{" * 15 + "x" + "}" * 15 + r"\)"],
        *[r"\(\includegraphics{/x.png}\)", r"\(\style{color:red}{x}\)", "\\(" + "{" * 2400 + "\\)"],
    ],
    ids=lambda text: text[:30],
)
def test_prices_and_formulas_that_cannot_be_typeset_stay_as_written(page, text):
    assert outline(page, text) == text


def test_a_per_cent_sign_does_not_hide_the_rest_of_a_formula(page):
    assert "<mn>7</mn>" in render(page, r"\(5% + 7\)")


def test_libraries_load_only_when_needed_and_an_answer_is_whole_without_them(tab, provider):
    asked = []
    tab.expected_errors.append("ERR_FAILED")
    tab.page.route(re.compile("temml|speed-highlight"), lambda route: (asked.append(route), route.abort()))
    tab.page.reload()
    tab.ask(provider.script(says("It is **$5**.")).prompt)
    assert asked == []
    with tab.page.expect_event("requestfailed", lambda request: "temml" in request.url):
        tab.ask(provider.script(says("```py\nx = 1\n```\n", r"So \(a*b*c \{1\}\).")).prompt)
    expect(tab.log).to_contain_text(r"So \(a*b*c \{1\}\).")
    expect(tab.log.locator("pre")).to_have_text("x = 1")


def test_wide_formulas_and_tables_scroll_by_themselves_on_a_phone(browse, user, provider):
    terms = "+".join(f"x_{{{number}}}" for number in range(30))
    formulas = (
        rf"$${terms}$$" + "\n\n" + rf"Or \(\frac{{{terms}}}{{2}}\), \(\boldsymbol{{\pmb x}}\label{{a}}\)."
    )
    table = "| column " * 12 + "|\n" + "|---" * 12 + "|\n" + "| 1 " * 12
    tab = browse(user, **PHONE)
    tab.ask(provider.script(says(f"{formulas}\n\n{table}\n\n- [x] Done")).prompt)
    expect(tab.log.locator("math")).to_have_count(3)
    assert tab.log.locator(".ai-markdown").evaluate("(answer) => answer.scrollWidth <= answer.clientWidth")
    assert violations(tab.page) == []


def test_a_table_is_copied_and_saved_with_its_cells_as_text(tab, provider):
    cells = {
        "=1+1": "'=1+1",
        "**@SUM(A1)**": "'@SUM(A1)",
        "-2+3": "'-2+3",
        "&#9;+x": "'\t+x",
        "-1,200.5": "-1,200.5",
        "007": "007",
        'a, "b"<br>运费': 'a, "b"\n运费',
        "$x^2$ <i>": "$x^2$ <i>",
    }
    rows = [["Cell", "N"], *([cell, "1"] for cell in cells.values())]
    table = "| Cell | N |\n|---|---|\n" + "".join(f"| {cell} | 1 |\n" for cell in cells)
    tab.ask(provider.script(says(table)).prompt)
    with tab.page.expect_download() as download:
        tab.button("Save the table as CSV").click()
    saved = download.value.path().read_bytes().decode()
    assert saved.startswith("\ufeff") and list(csv.reader(io.StringIO(saved[1:]))) == rows

    tab.button("Copy the table").click()
    expect(tab.button("Copy the table")).to_have_attribute("data-copied", "")
    assert list(csv.reader(io.StringIO(tab.clipboard()), delimiter="\t")) == rows
    html = tab.page.evaluate(COPIED_HTML)
    assert """<td style='mso-number-format:"\\@"'>007</td>""" in html and "<td>-1,200.5</td>" in html
    assert "$x^2$ &lt;i" in html and ">'=1+1<" in html


def test_a_formula_is_typeset_in_the_panel_of_a_host_with_a_strict_policy(browse, host, provider):
    tab = browse(host.new_user(), "/pages/one/")
    tab.button("Assistant").click()
    tab.ask(provider.script(says(r"So \(\boxed{\pmb x}\).")).prompt)
    expect(tab.log.locator("math")).to_have_css("flex-wrap", "wrap")
