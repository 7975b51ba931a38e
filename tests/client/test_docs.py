"""The examples in docs/providers.md."""

import re

from ai.testing import ScriptedProvider, says
from tests.support import ROOT


def test_the_examples_run(capsys):
    page = (ROOT / "docs/providers.md").read_text(encoding="utf-8")
    with ScriptedProvider(default=says("Hel", "lo.")) as provider:
        for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(example.replace("http://localhost:11434/v1", provider.url), {})
    assert capsys.readouterr().out == "Hello.\nfinish: stop\n1 []\n"
