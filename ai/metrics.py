"""This process's counters in Prometheus' text format, behind AI_METRICS_TOKEN."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_safe

from ai import conf, stats
from ai.core.errors import NotSignedIn

_Sample = tuple[dict[str, str], float]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_GAUGES = {
    "sockets": "Websockets that are open.",
    "streams": "Server-sent event streams that are open.",
    "turns": "Turns that this process is running.",
}


@login_not_required
@transaction.non_atomic_requests  # Metrics matter most while the database is away.
@require_safe
@never_cache
@sensitive_variables()
def metrics(request: HttpRequest) -> HttpResponse:
    expected = conf.current().metrics_token
    if not expected:
        raise Http404("Set AI_METRICS_TOKEN to serve metrics.")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(given.strip(), expected):
        detail = "Send the value of AI_METRICS_TOKEN in the header 'Authorization: Bearer TOKEN'."
        refusal = {"code": NotSignedIn.code, "detail": detail}
        return JsonResponse(refusal, status=NotSignedIn.status, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse("".join(_lines()), content_type="text/plain; version=0.0.4; charset=utf-8")


def _lines() -> Iterator[str]:
    # Copies, since the event loop goes on counting. Zeros, so that a rate sees the first of each kind.
    turns = dict.fromkeys(("completed", "stopped", "failed"), 0) | dict(stats.turns)
    tokens = dict.fromkeys(("prompt", "completion"), 0) | dict(stats.tokens)
    calls = dict(stats.tool_calls)
    by_status = [({"status": status}, count) for status, count in turns.items()]
    by_kind = [({"kind": kind}, count) for kind, count in tokens.items()]
    by_tool = [({"tool": tool, "outcome": outcome}, count) for (tool, outcome), count in calls.items()]
    yield from _family("ai_turns_total", "counter", "Turns that ended.", by_status)
    yield from _family("ai_tokens_total", "counter", "Tokens that turns used.", by_kind)
    yield from _family("ai_tool_calls_total", "counter", "Tool calls that ended.", by_tool)
    for name, meaning in _GAUGES.items():
        yield from _family(f"ai_open_{name}", "gauge", meaning, [({}, stats.gauges[name])])
    yield from _histogram(
        "ai_first_piece_seconds", "Time to a turn's first piece.", stats.first_piece_seconds
    )


def _family(name: str, kind: str, meaning: str, samples: Iterable[_Sample]) -> Iterator[str]:
    yield f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"
    for labels, value in samples:
        yield _sample(name, labels, value)


def _histogram(name: str, meaning: str, histogram: stats.Histogram) -> Iterator[str]:
    bounds = [*map(str, map(float, histogram.bounds)), "+Inf"]
    running = list(accumulate(histogram.counts[index] for index in range(len(bounds))))
    yield from _family(name, "histogram", meaning, [])
    for bound, count in zip(bounds, running, strict=True):
        yield _sample(f"{name}_bucket", {"le": bound}, count)
    yield _sample(f"{name}_sum", {}, histogram.total)
    yield _sample(f"{name}_count", {}, running[-1])


def _sample(name: str, labels: dict[str, str], value: float) -> str:
    pairs = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in labels.items())
    return f"{name}{{{pairs}}} {value}\n" if pairs else f"{name} {value}\n"


urlpatterns = [path("metrics", metrics, name="metrics")]
