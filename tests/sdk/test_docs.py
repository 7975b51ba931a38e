"""The examples in docs/sdk.md, one after the other, against the real server."""

import re

from ai.testing import calls, says
from tests.support import FLOW, ROOT


def test_the_examples_run(editor, provider, monkeypatch, capsys):
    editor.ok("PUT", "/flows/old-prices", FLOW)
    delete = calls("delete_flow", name="old-prices")
    provider.script(says("Three."), prompt="Which flows are there?")
    provider.script(calls("list_flows"), says("It costs ", "5."), prompt="What does shipping cost for 2 kg?")
    provider.script(says("Five.\n"), prompt="Say that in one line.")
    provider.script(delete, says("Kept."), delete, says("Gone."), prompt="Delete the flow old-prices.")
    provider.script(says('{"team": "billing"}'), prompt="Route this ticket: I was charged twice.")
    provider.script(says("3 each."), prompt="What do nuts cost?")
    provider.script(says("Once", then_wait=50), prompt="Write a long story.")
    monkeypatch.setenv("ASSISTANT_TOKEN", editor.token)

    page, names = (ROOT / "docs/sdk.md").read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example.replace("http://127.0.0.1:8000", editor.server.url), names)
    names["assistant"].close()

    printed = capsys.readouterr().out.splitlines()
    assert "old-prices" in printed.pop(5)
    assert printed[:5] == ["Three.", "[list_flows]", "It costs 5.", "completed", "Five."]
    assert printed[5:] == ["waiting", "completed", "billing", "3 each.", "Three.", "stopped"]
    assert editor.get("/flows/old-prices").status_code == 404
