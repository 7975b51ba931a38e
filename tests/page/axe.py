"""Checks a Playwright page for accessibility faults with axe-core."""

from pathlib import Path

SOURCE = Path(__file__).parent / "vendor" / "axe.min.js"


def violations(page):
    """The violations of any weight on the page as it stands, a line for each element."""
    # Evaluated rather than added as a script, which the page's Content-Security-Policy would refuse.
    if not page.evaluate("'axe' in window"):
        page.evaluate(SOURCE.read_text(encoding="utf-8"))
    # Colours are misjudged halfway through a fade.
    page.evaluate(
        "document.getAnimations().filter((a) => a instanceof CSSTransition).forEach((a) => a.finish())"
    )
    found = page.evaluate(
        "axe.run({preload: false, resultTypes: ['violations']}).then((results) => results.violations)"
    )
    return [
        f"{violation['id']} at {node['target']}: {node['failureSummary']}"
        for violation in found
        for node in violation["nodes"]
    ]
