"""What a streaming answer costs the chat page, in its last quarter against its first.

Run it with `python -m benchmarks.page`. It needs Chromium on PATH.
"""

import argparse
import shutil
import statistics
import tempfile
import threading
from collections.abc import Callable

from playwright.sync_api import Page, sync_playwright

from ai.testing import ScriptedProvider, says
from tests.support import Server

PIECE_GAP_SECONDS = 0.004
# Finding text through a locator walks the whole page, which would be counted as the page's own work.
UNTIL_SHOWN = """(mark) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`${mark} did not appear`)), 60_000);
  const ending = () => {
    let node = document.querySelector(".ai-markdown");
    while (node?.lastElementChild) {
      node = node.matches(".ai-table") ? node.firstElementChild : node.lastElementChild;
    }
    return node?.closest("p, tr, .ai-lines")?.textContent ?? "";
  };
  const timer = setInterval(() => ending().includes(mark) && resolve(clearInterval(timer)), 100);
})"""


def code_lines(count: int) -> str:
    return "".join(f'total_{row} = price("item {row}", {row}) * 1.2  # with tax\n' for row in range(count))


def table_rows(count: int) -> str:
    return "".join(f"| item {row} | **{row}.50** | `in stock` |\n" for row in range(count))


TABLE_HEAD = "| Item | Price | State |\n|---|--:|---|\n"
SECTION = f"## Prices\n\nSome *words*.\n\n```python\n{code_lines(40)}```\n\n{TABLE_HEAD}{table_rows(12)}\n"

# Each is an opening, and the text of one quarter with {} for the mark that ends it.
ANSWERS = {
    "eight sections with code and tables": ("", SECTION * 2 + "{}\n\n"),
    "one code block": ("```python\n", code_lines(100) + "# {}\n"),
    "one table": (TABLE_HEAD, table_rows(130) + "| {} |\n"),
    "formulas": ("", "So $a^2 + b_1$ gives:\n$$\n\\frac{{a}}{{b}}\n$$\n\n" * 60 + "{}\n\n"),
    "one list": ("", "- an item with **a few** words in it\n" * 130 + "- {}\n"),
}


def cut(text: str, count: int) -> list[str]:
    return [text[len(text) * at // count : len(text) * (at + 1) // count] for at in range(count)]


def busy_clock(page: Page) -> Callable[[], float]:
    """CPU seconds of the page's main thread: scripts, styles, layout and paint."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    return read


def quarter_costs(
    page: Page, provider: ScriptedProvider, answer: tuple[str, str], pieces: int
) -> list[float]:
    opening, quarter = answer
    gates = [threading.Event() for _ in range(5)]
    writes: list[str | threading.Event] = ["Ready.\n\n"]
    for number in range(4):
        text = ("" if number else opening) + quarter.format(f"mark{number}")
        writes += [gates[number], *cut(text, pieces // 4)]
    page.goto("/")
    composer = page.get_by_role("textbox", name="Message")
    composer.fill(provider.script(says(*writes, gates[4], gap=PIECE_GAP_SECONDS)).prompt)
    composer.press("Enter")
    page.evaluate(UNTIL_SHOWN, "Ready.")

    clock, costs = busy_clock(page), []
    for number in range(4):
        before = clock()
        gates[number].set()
        page.evaluate(UNTIL_SHOWN, f"mark{number}")
        costs.append(clock() - before)
    gates[4].set()
    return costs


def main(pieces: int = 4000, runs: int = 3) -> None:
    provider = ScriptedProvider()
    with (
        tempfile.TemporaryDirectory() as data,
        Server(data, AI_API_BASE=provider.url, AI_MODEL="m") as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = server.new_user().browser_context(browser).new_page()
        # Unmeasured, or the first quarter would pay for compiling the scripts and flatter the ratio.
        quarter_costs(page, provider, next(iter(ANSWERS.values())), pieces // 10)
        print(f"Main-thread CPU for an answer of {pieces} pieces, median of {runs}")
        for name, answer in ANSWERS.items():
            measured = [quarter_costs(page, provider, answer, pieces) for _ in range(runs)]
            first, last = (statistics.median(costs[at] for costs in measured) for at in (0, 3))
            print(f"{name}: first quarter {first:.3f} s, last {last:.3f} s, ratio {last / first:.2f}")
    provider.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=4000)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
