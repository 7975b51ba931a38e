"""Tells the log, the metrics and the host's signal receivers about each committed step."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import connections
from django.dispatch import Signal
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ai import signals
from ai.engine.record import TurnStep
from ai.models import Call, Turn

logger = logging.getLogger("ai.turns")

# A registry of our own, so that these metrics and the host's stay apart.
METRICS = CollectorRegistry()
open_sockets = Gauge("ai_open_sockets", "Websockets that are open.", registry=METRICS)
open_streams = Gauge("ai_open_streams", "Server-sent event streams that are open.", registry=METRICS)
open_turns = Gauge("ai_open_turns", "Turns that this process is running.", registry=METRICS)
first_piece_seconds = Histogram(
    "ai_first_piece_seconds",
    "Time to a turn's first piece.",
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
    registry=METRICS,
)
_calls = Counter("ai_tool_calls", "Tool calls that ended.", ["tool", "outcome"], registry=METRICS)
_all_turns = Counter("ai_turns", "Turns that ended.", ["status"], registry=METRICS)
_all_tokens = Counter("ai_tokens", "Tokens that turns used.", ["kind"], registry=METRICS)
# These are served as zero from the start, so that a rate also sees the first of each kind.
_turns = {status: _all_turns.labels(status) for status in ("completed", "stopped", "failed")}
_tokens = {f"{kind}_tokens": _all_tokens.labels(kind) for kind in ("prompt", "completion")}

# Receivers run on a thread of their own, so that a slow one holds up no turn.
_receivers = ThreadPoolExecutor(1, "ai-signals")


def announce(step: TurnStep) -> None:
    for name, counter in _tokens.items():
        counter.inc(step.spent[name])
    for call in step.settled:
        _call_settled(step.turn, call)
    if step.batch.final:
        _turn_ended(step.turn)


def _call_settled(turn: Turn, call: Call) -> None:
    name = call.name if call.known else "unknown"  # A model may put anything in a name.
    _calls.labels(name, call.state).inc()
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
    _turns[turn.status].inc()
    cause = f" cause={turn.cause}" if turn.cause else ""
    logger.info("turn=%s user=%s status=%s%s", turn.pk, turn.user_id, turn.status, cause)
    _send(signals.turn_ended, turn, thread_id=turn.thread_id, status=turn.status, usage=turn.usage)


def _send(signal: Signal, turn: Turn, **named: Any) -> None:
    def send() -> None:
        signal.send_robust(Turn, turn_id=turn.pk, user_id=turn.user_id, **named)
        connections.close_all()

    if signal.has_listeners(Turn):
        _receivers.submit(send)
