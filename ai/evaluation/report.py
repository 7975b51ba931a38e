"""Formats results as lines of progress, as a table and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import mean, median
from typing import Any

from ai.evaluation.trial import Result

Results = Sequence[Result]

_MEASURES = {"rounds": "Rounds, mean", "tokens": "Tokens, mean", "seconds": "Seconds, median"}


def progress(result: Result, number: int, total: int) -> str:
    verdict = "pass" if result.passed else "FAIL"
    line = (
        f"{number:>{len(str(total))}}/{total}  {verdict}  {result.model}  {result.task}  {result.seconds} s"
    )
    return "\n      ".join([line, *result.faults])


def summary(results: Results) -> dict[str, Any]:
    tokens = [result.tokens for result in results if result.tokens is not None]
    return {
        "tasks": len(results),
        "passed": sum(result.passed for result in results),
        "rounds": round(mean(result.rounds for result in results), 1),
        "tokens": round(mean(tokens)) if tokens else None,
        "seconds": round(median(result.seconds for result in results), 1),
    }


def group_by(field: str, results: Results) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(getattr(result, field), []).append(result)
    return groups


def as_json(results: Results) -> dict[str, Any]:
    models = {
        model: summary(own) | {"kinds": {kind: summary(some) for kind, some in group_by("kind", own).items()}}
        for model, own in group_by("model", results).items()
    }
    return {"models": models, "results": [asdict(result) for result in results]}


def table(results: Results) -> str:
    """Lays out the scores with a column for each model."""
    models, kinds = as_json(results)["models"], group_by("kind", results)
    rows = [["", *models]]
    rows += [[kind, *(_passes(each["kinds"].get(kind)) for each in models.values())] for kind in kinds]
    rows.append(["All", *map(_passes, models.values())])
    for key, title in _MEASURES.items():
        rows.append([title, *("-" if each[key] is None else f"{each[key]:,}" for each in models.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for title, *cells in rows
    )


def _passes(counted: dict[str, Any] | None) -> str:
    if counted is None:
        return "-"
    return f"{counted['passed']}/{counted['tasks']} {counted['passed'] / counted['tasks']:4.0%}"
