"""A program written against a release keeps working: no name, argument, flag, setting or route is lost."""

import subprocess
import sys

from tests.support import ROOT, Server


def test_all_that_a_release_offered_is_still_there(release, tmp_path):
    command = [sys.executable, "tests/promises/surface.py"]
    env = Server(tmp_path, DATABASE_URL="").env
    today = subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()
    released = (release / "surface.txt").read_text(encoding="utf-8").splitlines()
    assert released and sorted(set(released) - set(today)) == []
