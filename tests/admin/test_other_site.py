import subprocess
import sys

from tests.support import ROOT

SITE = "tests.admin.other_site"


def test_it_all_works_with_another_user_model_and_under_other_prefixes():
    tour = f"from {SITE} import tour; tour.take()"
    command = [sys.executable, "-m", "django", "shell", f"--settings={SITE}.settings", "-c", tour]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
