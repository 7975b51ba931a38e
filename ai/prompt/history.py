"""Stored messages as a history that the strictest provider accepts, whatever was stopped or crashed."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from ai.models import Message, Turn, quick
from ai.prompt.size import clip
from ai.tools.results import dumps

Wire = dict[str, Any]

NO_ANSWER = "(No answer was given.)"
_ANSWER_NOW = "No more calls are possible. Answer the user now, and say what is left undone."
_CALL_AGAIN = "Call the tool again by its exact name, with its arguments as one valid JSON object."
_NO_RESULT = json.dumps({"error": "The outcome of this call is unknown."})


class Stored(NamedTuple):
    pk: int
    turn_id: str
    role: str
    content: str
    tool_calls: list[Wire] | None = None
    echo: Wire | None = None
    origin: str = ""


@dataclass
class History:
    summary: str = ""  # Of all that came before the exchanges.
    # Each is a question and all that followed it. The last is the one being answered.
    exchanges: list[list[Stored]] = field(default_factory=list)
    newly_summarised: str = ""  # The last turn in a summary that is not stored yet.


def load(turn: Turn) -> History:
    """The path to an open turn, which is the shown one, back to the newest summary on it."""
    summary, messages = _path_to(turn) if turn.parent_id else ("", _messages_of(turn))
    history = History(summary)
    for message in sorted(messages, key=lambda message: message.pk):
        if message.role == "user" or not history.exchanges:
            history.exchanges.append([])
        history.exchanges[-1].append(message)
    return history


def _messages_of(turn: Turn) -> list[Stored]:
    return [Stored(*attrgetter(*Stored._fields)(message)) for message in quick.select(Message, turn=turn.pk)]


def _path_to(turn: Turn) -> tuple[str, list[Stored]]:
    path = Turn.objects.filter(thread_id=turn.thread_id, shown=True)
    summarised = path.exclude(summary="").order_by("-number").values_list("number", "summary").first()
    since, summary = summarised or (0, "")
    messages = Message.objects.filter(turn__in=path.filter(number__gt=since))
    return summary, [Stored(*row) for row in messages.values_list(*Stored._fields)]


def to_wire(
    exchanges: Sequence[Sequence[Stored]], *, origin: str, with_tools: bool, correction: str = ""
) -> list[Wire]:
    """Alternating roles, a result for every call, and the user or a tool last.

    `correction` says why the newest answer must be given again.
    """
    wire: list[Wire] = []
    used_ids: set[str] = set()
    for exchange in exchanges:
        current = exchange is exchanges[-1]
        wire.append({"role": "user", "content": exchange[0].content})
        answer = None
        for message, results in _rounds(exchange[1:]):
            # Some providers refuse calls in the history of a request that offers no tools.
            if message.tool_calls and (with_tools or current):
                wire += _tool_round(message, results, origin, used_ids)
                answer = None
            elif message.content.strip():
                answer = message
        if not current:  # There, text so far is an attempt that the next one replaces.
            wire.append(_answer(answer, origin))
        elif correction:
            wire += [_answer(answer, origin), _ask_again(exchange[0].content, correction)]
    return wire


def with_unreadable_call(wire: list[Wire], question: str, fault: str, *, may_call: bool) -> list[Wire]:
    """Asks for a call again. What the model wrote is not shown to it, since it would copy that."""
    advice = _CALL_AGAIN if may_call else _ANSWER_NOW
    again = f"Your call could not be read, and did not run: {clip(fault, 100)} {advice}"
    return [
        *wire,
        {"role": "assistant", "content": "(A call that could not be read.)"},
        {"role": "user", "content": f"{again} The request was:\n\n{clip(question, 500)}"},
    ]


def with_last_call(wire: list[Wire]) -> list[Wire]:
    """Asks for an answer. Strict providers take no user message after a result, so it joins that."""
    if wire[-1]["role"] != "tool":
        return wire
    result = json.loads(wire[-1]["content"])
    fields = result if isinstance(result, dict) else {"data": result}  # A result is always JSON.
    return [*wire[:-1], {**wire[-1], "content": dumps({**fields, "_note": _ANSWER_NOW})}]


def _ask_again(question: str, correction: str) -> Wire:
    # Small models answer the last message alone, so it repeats the question.
    fault = f"That answer does not fit the JSON Schema: {correction}."
    return {
        "role": "user",
        "content": f"{fault} Answer this again, with JSON alone:\n\n{clip(question, 500)}",
    }


def _rounds(messages: Iterable[Stored]) -> list[tuple[Stored, list[str]]]:
    """Each of the model's messages with its results, which are stored in the order of its calls."""
    rounds: list[tuple[Stored, list[str]]] = []
    for message in messages:
        if message.role == "assistant":
            rounds.append((message, []))
        elif rounds:
            rounds[-1][1].append(message.content)
    return rounds


def _answer(message: Stored | None, origin: str) -> Wire:
    if message is None:
        return {"role": "assistant", "content": NO_ANSWER}
    echo = message.echo if message.origin == origin else None
    return {
        **(echo or {}),
        "role": "assistant",
        "content": message.content if message.content.strip() else None,
    }


def _tool_round(message: Stored, results: list[str], origin: str, used_ids: set[str]) -> Iterator[Wire]:
    calls = [
        _call(call, message.origin == origin, f"{message.pk}.{position}", used_ids)
        for position, call in enumerate(message.tool_calls or ())
    ]
    yield {**_answer(message, origin), "tool_calls": calls}
    for position, call in enumerate(calls):
        content = results[position] if position < len(results) else _NO_RESULT
        yield {"role": "tool", "tool_call_id": call["id"], "content": content}


def _call(call: Wire, to_its_maker: bool, place: str, used_ids: set[str]) -> Wire:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call["function"]["name"][:64]) or "unknown"
    function = {"name": name, "arguments": call["function"]["arguments"]}
    invented = hashlib.sha256(place.encode()).hexdigest()[:9]  # The one form of id that all providers accept.
    if not to_its_maker:  # Another model gets no signatures, which may also be packed into the id.
        return {"id": invented, "type": "function", "function": function}
    call_id = invented if call["id"] in used_ids else call["id"]
    used_ids.add(call_id)
    return {**call, "id": call_id, "function": function}
