import contextlib
import os
import re
import sys
import threading

import pytest

from ai.testing import refuses, says


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_a_bar_with_rate_time_left_failures_and_tokens(batch, provider):
    seen = threading.Event()
    replies = [says("a", usage=(1000, 234)), refuses(400, "[red]no"), says(seen, "c")]
    ours, theirs = os.openpty()
    env = {**batch.server.env, "TERM": "xterm", "COLUMNS": "100"}
    process = batch.file([provider.script(reply) for reply in replies]).launch(stderr=theirs, env=env)
    os.close(theirs)
    raw, shown = b"", ""
    with contextlib.suppress(OSError):  # Linux's way to say that the other end closed.
        while block := os.read(ours, 4096):
            raw += block
            shown = re.sub(r"\x1b\[[0-9;?]*\w", "", raw.decode(errors="ignore"))
            if re.search(r"━ +2/3  [\d.]+ rows/\w+  \d:\d\d:\d\d left  1 failed  1,234 tokens", shown):
                seen.set()
    os.close(ours)
    assert seen.is_set(), shown
    assert "[red]no" in shown and "2 of 3 rows completed, 1 failed." in shown
    assert batch.finish(process).column("answer") == ["a", "", "c"]
