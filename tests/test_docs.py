"""The manual's links, and the names that docs/reference.md promises."""

import re
from importlib import import_module

import pytest
from django.core.management import get_commands

from tests.support import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `(ai\.\w+)` \|(.+?)\|", REFERENCE, re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("name", sorted(dict(ROWS)))
def test_each_listed_name_imports_and_each_exported_name_is_listed(name):
    listed = {each for row, names in ROWS if row == name for each in re.findall(r"`(\w+)`", names)}
    module = import_module(name)
    assert listed and listed <= vars(module).keys()
    assert listed == set(getattr(module, "__all__", listed))


def test_the_listed_commands_are_those_that_exist():
    listed = re.findall(r"^\| `(\w+)`", REFERENCE.partition("## Commands")[2], re.MULTILINE)
    assert set(listed) == {name for name, app in get_commands().items() if app == "ai"} | {"serve"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []
