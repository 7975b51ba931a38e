"""The examples in docs/tools.md. The help desk's tests use the first."""

import re

from tests.support.helpers import ROOT

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tools.md").read_text(encoding="utf-8"), re.DOTALL)


def example(word):
    names = {}
    exec(next(code for code in EXAMPLES if word in code), names)
    return names["toolbox"]


def test_the_hooks_example_previews_writes_and_undoes(settings, model, notes):
    settings.AI_TOOLS = example("shout_note")
    shown = model.preview("shout_note", name="plan")
    result = model.call("shout_note", shown, name="plan")
    assert (
        shown.preview["diff"] == result.change["diff"] == "--- before\n+++ after\n@@ -1,1 +1,1 @@\n-Old\n+OLD"
    )
    assert (model.undo(result).ok, notes.NOTES["plan"]["text"]) == (True, "Old")


def test_the_function_example_runs(settings, model):
    settings.AI_TOOLS = example("due_date")
    assert model.read("due_date", start="2026-01-01") == {"due": "2026-01-08"}


def test_the_credentials_example_signs_in(settings, model):
    settings.AI_TOOLS = example("AccessToken")
    assert model.read("named_list")["count"] == 0
