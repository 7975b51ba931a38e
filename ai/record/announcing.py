"""Tells the log, the metrics and the host's receivers of a committed step."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import connections
from django.dispatch import Signal

from ai import signals, stats
from ai.models import Call, Turn
from ai.record.step import Step

logger = logging.getLogger("ai.turns")

# A thread of their own, so that a slow receiver holds up no turn.
_receivers = ThreadPoolExecutor(1, "ai-signals")


def announce(step: Step) -> None:
    stats.tokens.update(prompt=step.spent["prompt_tokens"], completion=step.spent["completion_tokens"])
    for call in step.settled:
        _call_settled(step.turn, call)
    if step.batch.final:
        _turn_ended(step.turn)


def _call_settled(turn: Turn, call: Call) -> None:
    name = call.name if call.known else "unknown"  # A model may put anything in a name.
    stats.tool_calls[name, str(call.state)] += 1
    logger.info("turn=%s user=%s tool=%s outcome=%s", turn.pk, turn.user_id, name, call.state)
    _send(
        signals.tool_called,
        turn,
        call_id=call.pk,
        name=call.name,
        arguments=call.arguments,
        decision=str(call.decision) or None,
        outcome=str(call.state),
    )


def _turn_ended(turn: Turn) -> None:
    stats.turns[turn.status] += 1
    cause = f" cause={turn.cause}" if turn.cause else ""
    logger.info("turn=%s user=%s status=%s%s", turn.pk, turn.user_id, turn.status, cause)
    _send(signals.turn_ended, turn, thread_id=turn.thread_id, status=turn.status, usage=turn.usage)


def _send(signal: Signal, turn: Turn, **named: Any) -> None:
    def send() -> None:
        signal.send_robust(Turn, turn_id=turn.pk, user_id=turn.user_id, **named)
        connections.close_all()

    if signal.has_listeners(Turn):
        _receivers.submit(send)
