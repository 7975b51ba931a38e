"""Runs a document that has no issues."""

from collections.abc import Callable, Iterator
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from . import language, limits, nodes, values
from .faults import Fault, quoted, within


def run(document: dict[str, Any], given: dict[str, Any], reached: Callable[[str], None]) -> dict[str, Any]:
    """Returns `outputs` and `trace`. If the run fails, returns `fault` and the trace so far."""
    trace: list[dict[str, Any]] = []
    try:
        inputs = _checked_inputs(document["inputs"], given)
        for step in _steps(document["nodes"], inputs, reached):
            trace.append(step)
    except Fault as fault:
        return {"fault": str(fault), "trace": trace}
    found = inputs | {step["id"]: step["value"] for step in trace}
    return {"outputs": {name: found[name] for name in document["outputs"]}, "trace": trace}


def _checked_inputs(declared: list[dict[str, Any]], given: dict[str, Any]) -> dict[str, Any]:
    """Checks the given inputs, and fills in defaults for those that are absent or null."""
    names = [each["name"] for each in declared]
    for name in given:
        if name not in names:
            raise Fault(
                f"There is no input {quoted(name)}. This flow takes: {', '.join(names) or 'nothing'}."
            )
    inputs = {}
    for each in declared:
        value = each.get("default") if given.get(each["name"]) is None else given[each["name"]]
        with within(f"Input {quoted(each['name'])}"):
            if value is None:
                raise Fault(f"it is missing. Give a value of the type {each['type']}.")
            values.check_input(value, each["type"])
        inputs[each["name"]] = value
    return inputs


def _steps(
    listed: list[dict[str, Any]], inputs: dict[str, Any], reached: Callable[[str], None]
) -> Iterator[dict[str, Any]]:
    known = {name: values.as_json(value) for name, value in inputs.items()}
    total = 0
    for node in _in_order(listed):
        reached(node["id"])
        with within(f"Node {quoted(node['id'])}"):
            value, row = nodes.read(node).run(partial(language.evaluate, known=known))
            known[node["id"]] = values.as_json(value)
            size = values.size(known[node["id"]])
            total += size
            if size > limits.VALUE_BYTES:
                raise Fault(nodes.TOO_LARGE)
            if total > limits.ALL_VALUES_BYTES:
                raise Fault(f"with it the nodes' values pass {limits.ALL_VALUES_BYTES // limits.KIB:,} KiB.")
        step = {"id": node["id"], "type": node["type"], "value": values.for_callers(value)}
        yield step | {"row": row} if row else step


def _in_order(listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    by_id = {node["id"]: node for node in listed}
    order = TopologicalSorter({node["id"]: node["requires"] for node in listed}).static_order()
    return [by_id[name] for name in order if name in by_id]
