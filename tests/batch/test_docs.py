import re
import shlex

from ai.management.commands.ai_batch import Command
from ai.testing import says
from tests.support import ROOT

PAGE = (ROOT / "docs" / "batch.md").read_text(encoding="utf-8")


def test_the_manuals_examples_run(batch, provider, tmp_path):
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL):
        batch.file(content, name)
    tickets = provider.script(says('{"topic": "billing", "urgent": true}'), prompt="Classify this ticket.")
    commands = re.findall(r"^python manage\.py ai_batch (.*)", PAGE, re.MULTILINE)
    for command in commands:
        words = shlex.split(command.replace(" --user ann", ""))
        batch.path, *options = (
            tmp_path / word if re.fullmatch(r"\w+\.\w+", word) else word for word in words
        )
        done = batch.run(*options)
        assert done.status == 0, done.stderr

    header, first, _ = (tmp_path / "sorted.csv").read_text("utf-8-sig").splitlines()
    assert f"\n{header}\n" in PAGE and first.endswith("completed,,billing,true")
    assert len(commands) == 5 and len(tickets.requests) == 2
    assert (tmp_path / "answers.jsonl").read_text().count('"completed"') == 2


def test_the_manual_lists_every_option():
    own = Command().create_parser("manage.py", "ai_batch").format_usage().partition("[--version]")[0]
    assert set(re.findall(r"--[a-z-]+", own)) == set(re.findall(r"^\| `(--[a-z-]+)", PAGE, re.MULTILINE))
