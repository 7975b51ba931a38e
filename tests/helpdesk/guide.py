"""Follows docs/embedding.md as a reader would, on a copy of the plain help desk."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

from tests.support.helpers import ROOT

PLAIN = Path(__file__).with_name("plain")
STEP = re.compile(r"^\d+\. Add (?:to the end of|before `(.+?)` in) `(.+?)`.*?```\w+\n(.*?) *```", re.M | re.S)


def guide():
    return (ROOT / "docs/embedding.md").read_text(encoding="utf-8")


def copy(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))


def install_app(packages):
    """Lays `ai` out as the wheel does, beside a `fluksio` that fails if anything imports it."""
    copy(ROOT / "ai", packages / "ai")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for source, target in project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items():
        if target.startswith("ai/"):
            copy(ROOT / source, packages / target)
    (packages / "fluksio.py").write_text("raise ImportError('The app must not need fluksio.')")


def follow_steps(site):
    for marker, name, code in STEP.findall(guide()):
        (path,) = site.rglob(name)
        text, code = path.read_text(encoding="utf-8"), textwrap.dedent(code)
        path.write_text(text.replace(marker, code + marker) if marker else text + code, encoding="utf-8")


class HelpDesk:
    def __init__(self, folder):
        self.site = folder / "site"
        copy(PLAIN, self.site)
        install_app(folder / "packages")
        follow_steps(self.site)
        self.env = {**os.environ, "PYTHONPATH": str(folder / "packages")}
        self.env["DJANGO_SETTINGS_MODULE"] = "helpdesk.settings"

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "manage.py", *arguments], cwd=self.site, env=self.env, **options
        )

    def manage(self, *arguments):
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output
