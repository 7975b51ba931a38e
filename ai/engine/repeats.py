"""Calls that were made before, and are answered from the record instead of being run again."""

import json
from collections.abc import Hashable
from typing import Any

from django.db.models import QuerySet

from ai.engine.record import failure
from ai.models import Call, CallState, Decision, Message, Turn
from ai.tools.outcomes import Outcome

_OVERTAKEN = failure(
    "This same call ran before an interruption, and is not run again. Other changes were made since, "
    "so its effect may be gone. If it is wanted again, the user must ask in a new message."
)
_RAN_BEFORE = Outcome(
    CallState.OK,
    json.dumps({"note": "This same call succeeded earlier in this turn, and was not run again."}),
)
_REPEAT = (
    "This is a repeat: you made this same call above, and changed nothing since. It was not run again. "
    "Go on from that result: answer, or make another call."
)


def answer_to(turn: Turn, call: Call) -> Outcome | None:
    """The outcome to give in place of running the call, or None when it is to run."""
    in_retry = _done_before_retry(turn, call) if call.writes and turn.is_retry else None
    return in_retry or _done_in_this_turn(turn, call) or _done_in_broken_round(turn, call)


def _done_in_broken_round(turn: Turn, call: Call) -> Outcome | None:
    """A model that is told "unknown" tends to ask for that whole round again, so none of its writes rerun."""
    if not call.writes:
        return None
    broken = Call.objects.filter(turn=turn, state=CallState.UNKNOWN).exclude(message=call.message_id)
    writes = Call.objects.lasting().filter(turn=turn)
    for earlier in writes.filter(message__in=broken.values("message")):
        if not _same(earlier, call):
            continue
        if earlier.state != CallState.OK:
            return failure(earlier.error, CallState.UNKNOWN)
        return _OVERTAKEN if writes.filter(message__gt=earlier.message_id).exists() else _RAN_BEFORE
    return None


def _done_in_this_turn(turn: Turn, call: Call) -> Outcome | None:
    same = []
    for earlier in _answered_since_the_user_spoke(turn).order_by("-reply"):
        is_same = _same(earlier, call)
        if earlier.undone or (not is_same and _comes_between(earlier, call)):
            break
        if is_same and earlier.message_id != call.message_id:  # Two in one round are intended.
            same.append(earlier)
    # One failure may have been a passing one, so the call gets a second try.
    if not same or [each.state for each in same] == [CallState.FAILED]:
        return None
    if same[0].state == CallState.OK:
        return Outcome(CallState.OK, json.dumps({"note": _REPEAT}), link=same[0].link)
    return failure(f"{same[0].error.removesuffix(_REPEAT).strip()} {_REPEAT}", CallState(same[0].state))


def _answered_since_the_user_spoke(turn: Turn) -> QuerySet[Call]:
    """A steer is a new request, which may well be to try the same again."""
    steers = Message.objects.filter(turn=turn, role=Message.Role.STEER).order_by("pk")
    last = steers.values_list("pk", flat=True).last() if turn.steered_at else None
    return Call.objects.filter(turn=turn, reply__gt=last or 0)


def _comes_between(other: Call, call: Call) -> bool:
    """Whether `other` makes `call` worth running again.

    Any write does that for a read, since even a refused one may have said to read again. For a write, it
    takes another write that really ran.
    """
    ran = other.state in (CallState.OK, CallState.UNKNOWN) and other.decision != Decision.REPEAT
    return other.writes and (ran or not call.writes)


def _done_before_retry(turn: Turn, call: Call) -> Outcome | None:
    """What to answer in place of a write that an earlier attempt asked for, and that has run since."""
    before = _earlier_attempts(turn)
    if not any(_same(each, call) for each in Call.objects.filter(turn__in=before, name=call.name)):
        return None
    lasting = Call.objects.lasting().filter(turn__in=[turn.pk, *before])
    writes = list(lasting.select_related("reply").order_by("reply"))
    for earlier in writes:
        if _same(earlier, call) and earlier.message_id != call.message_id and earlier.result:
            if earlier.state == CallState.OK and _overtaken(earlier, writes[-1], turn):
                return _OVERTAKEN
            return Outcome(CallState(earlier.state), earlier.result, earlier.error, link=earlier.link)
    return None


def _earlier_attempts(turn: Turn) -> list[str]:
    attempts = []
    while turn.retry_of:
        turn = Turn.objects.only("parent", "is_retry").get(pk=turn.retry_of)
        attempts.append(turn.pk)
    return attempts


def _same(one: Call, other: Call) -> bool:
    return signature(one) == signature(other)


def signature(call: Call) -> Hashable:
    return call.name, comparable(call.arguments)


def comparable(value: Any) -> Hashable:
    """Tags booleans, since `True == 1` would make a corrected call look like a repeat."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, *map(comparable, value)
    return isinstance(value, bool), value


def _overtaken(write: Call, latest: Call, retry: Turn) -> bool:
    """Whether something was written after `write`: in a later attempt, or in a later round of this retry."""
    if write.turn_id == retry.pk:
        return latest.message_id != write.message_id
    return latest.turn_id != write.turn_id
