"""The manual's links, and the names that docs/reference.md promises."""

import ast
import re
from importlib import import_module
from inspect import ismodule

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
    exported = {name for name, thing in vars(module).items() if name[0] != "_" and not ismodule(thing)}
    assert listed == set(getattr(module, "__all__", exported if hasattr(module, "__path__") else listed))


def names_from_the_app(path):
    """Each dotted name that a module imports from `ai`, or reads from a module that it imported so."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name.split(".")[0] == "ai")
        elif isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "ai":
            imported |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
    yield from (name for name in imported.values() if name not in dict(ROWS))
    for node in nodes:
        if isinstance(node, ast.Attribute) and (
            module := imported.get(getattr(node.value, "id", ""))
        ) in dict(ROWS):
            yield f"{module}.{node.attr}"


def test_the_site_uses_only_the_apps_public_names():
    public = {f"{module}.{name}" for module, names in ROWS for name in re.findall(r"`(\w+)`", names)}
    used = {name for path in (ROOT / "fluksio").rglob("*.py") for name in names_from_the_app(path)}
    assert {"ai.tools.Toolbox", "ai.embedded.offer"} <= used
    assert used - public == set()


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`((?:ai|static)/[\w/.]*)`", prose(ROOT / "docs/architecture.md"))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_readmes_lines_for_a_host_are_those_of_the_guide_that_the_tests_follow():
    (lines,) = re.findall(r"```python.*?```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)
    assert lines in (ROOT / "docs/embedding.md").read_text(encoding="utf-8")


def test_the_listed_commands_are_those_that_exist():
    listed = re.findall(r"^\| `(\w+)`", REFERENCE.partition("## Commands")[2], re.MULTILINE)
    assert set(listed) == {name for name, app in get_commands().items() if app == "ai"} | {"serve"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []
