"""Finds everything that would keep a document from running, without running it."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

from . import language, limits, nodes, values
from .expressions import RESERVED, Expression
from .faults import Fault, quoted

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def find_issues(document: dict[str, Any], reached: Callable[[str], None]) -> list[dict[str, str]]:
    checker = _Checker(document)
    checker.check_names_differ()
    for declared in document["inputs"]:
        checker.check_input(declared)
    for node in document["nodes"]:
        reached(node["id"])
        checker.check_node(node)
    checker.check_no_cycle()
    checker.check_outputs()
    return checker.issues


class _Checker:
    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.names = Counter(
            [*(given["name"] for given in document["inputs"]), *(node["id"] for node in document["nodes"])]
        )
        self.issues: list[dict[str, str]] = []

    def note(self, at: str, detail: str) -> None:
        issue = {"at": at, "detail": detail}
        if len(self.issues) < limits.ISSUES and issue not in self.issues:
            self.issues.append(issue)

    @contextmanager
    def noting(self, kind: str, name: str, location: str = "") -> Iterator[None]:
        """Records a Fault as an issue and continues, so that one check reports every issue."""
        try:
            yield
        except Fault as fault:
            self.note(name, f"{kind} {quoted(name)}{location and ', '}{location}: {fault}")

    def check_names_differ(self) -> None:
        for name, uses in self.names.items():
            if uses > 1:
                self.note(name, f"Duplicate id {quoted(name)}: each input and node needs a name of its own.")

    def check_input(self, declared: dict[str, Any]) -> None:
        with self.noting("Input", declared["name"]):
            _check_name(declared["name"])
        with self.noting("Input", declared["name"]):
            if declared["type"] not in values.TYPES:
                raise Fault(f"there is no type {quoted(declared['type'])}. Use {', '.join(values.TYPES)}.")
        if "default" in declared and declared["type"] in values.TYPES:
            with self.noting("Input", declared["name"], "default"):
                values.check_input(declared["default"], declared["type"])

    def check_node(self, node: dict[str, Any]) -> None:
        with self.noting("Node", node["id"]):
            _check_name(node["id"])
        for name in dict.fromkeys(node["requires"]):
            with self.noting("Node", node["id"], "requires"):
                self._check_known(name)
        with self.noting("Node", node["id"]):
            for location, source in nodes.read(node).sources():
                with self.noting("Node", node["id"], location):
                    self._check_expression(Expression(source), node["requires"])

    def check_no_cycle(self) -> None:
        try:
            TopologicalSorter({node["id"]: node["requires"] for node in self.document["nodes"]}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            self.note(cycle[0], f"These nodes form a cycle: {' requires '.join(map(quoted, cycle))}.")

    def check_outputs(self) -> None:
        if not self.document["outputs"]:
            self.note("", "There is no output. List in `outputs` the nodes whose values callers get.")
        for name in self.document["outputs"]:
            with self.noting("Output", name):
                self._check_known(name)

    def _check_expression(self, expression: Expression, requires: Collection[str]) -> None:
        language.check_syntax(expression)
        if taken := expression.aliases() & self.names.keys():
            raise Fault(f"{quoted(min(taken))} names an input or node. Put another name after `as`.")
        for name in expression.names():
            self._check_known(name, hint=" If it is meant as text, put it in quotes.")
        if missing := [name for name in expression.names() if name not in requires]:
            raise Fault(f"add {', '.join(map(quoted, missing))} to the node's `requires`.")

    def _check_known(self, name: str, hint: str = "") -> None:
        if name in self.names or len(self.issues) == limits.ISSUES:
            return
        near = difflib.get_close_matches(name[: limits.NAME_CHARACTERS], [*self.names, "true", "false"], n=1)
        advice = f" Did you mean {quoted(near[0])}?" if near else ""
        raise Fault(f"no input or node is named {quoted(name)}.{advice}{hint}")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Fault("a name has only the letters a to z, digits and _, and does not begin with a digit.")
    if name in RESERVED:
        raise Fault("that is a word of the expression language. Choose another name.")
