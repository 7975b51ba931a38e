"""Reads all that one round needs, in one trip to the database's threads."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ai.client import Endpoint
from ai.core.errors import AllowanceSpent
from ai.models import Choice, Provider, Thread, Turn, choices
from ai.prompt import history, system
from ai.record import spending
from ai.steps.run import Failure
from ai.tools import guides, registry


@dataclass
class Target:
    """A model to ask, with what is known of it."""

    choice: Choice
    endpoint: Endpoint
    context_tokens: int | None
    tools: dict[str, registry.Tool]

    @property
    def constrained(self) -> bool:
        return self.choice.provider.tool_calling == Provider.ToolCalling.CONSTRAINED

    @property
    def specs(self) -> list[dict[str, Any]]:
        if not self.constrained:
            return [tool.spec for tool in self.tools.values()]
        # It is led to a guide, so an outline and the tool that gives guides would only tempt it.
        return [
            {"function": tool.spec["function"] | ({"parameters": {}} if tool.has_guide else {})}
            for name, tool in self.tools.items()
            if name != guides.READER
        ]

    @property
    def origin(self) -> str:
        """Names the maker of a message, whose signatures and reasoning go back to it alone."""
        return f"{self.endpoint.model}@{urlsplit(self.endpoint.api_base).netloc}"[:320]


@dataclass
class Setup:
    targets: list[Target]  # The chosen model, then its fallbacks.
    toolbox: registry.Registry
    added: system.Additions
    history: history.History


@dataclass(frozen=True)
class Admitted:
    """What was read and checked a moment ago, when the turn was let in."""

    offered: list[Choice]
    page: str


def load(turn: Turn, admitted: Admitted | None) -> Setup:
    admitted = admitted or _readmit(turn)
    toolbox = registry.current()
    targets = [target_of(choice, toolbox) for choice in _with_fallbacks(turn, admitted.offered)]
    return Setup(targets, toolbox, system.load(turn, admitted.page), history.load(turn))


def _readmit(turn: Turn) -> Admitted:
    try:
        spending.check_allowance(turn.user_id)
    except AllowanceSpent as refusal:
        raise Failure("allowance", str(refusal)) from None
    page = Thread.objects.filter(pk=turn.thread_id).values_list("context", flat=True).first()
    return Admitted(choices(), page or "")


def _with_fallbacks(turn: Turn, offered: list[Choice]) -> list[Choice]:
    chain = [choice for choice in offered if choice.id == turn.model]
    if not chain and not turn.model_picked:  # The default was changed while the turn was open.
        chain = offered[:1]
    if not chain:
        raise Failure(
            "no_provider", f"The model {turn.model!r} is no longer offered. Pick another and retry."
        )
    unused = {choice.provider.pk: choice for choice in reversed(offered)}  # Each provider's first model.
    del unused[chain[0].provider.pk]
    while fallback := unused.pop(chain[-1].provider.fallback_id or 0, None):
        chain.append(fallback)
    return chain


def target_of(choice: Choice, toolbox: registry.Registry) -> Target:
    provider, learned = choice.provider, choice.provider.learned_about(choice.model)
    endpoint = Endpoint(
        name=provider.name,
        api_base=provider.api_base,
        api_key=provider.api_key or "",
        model=choice.model,
        max_output_tokens=provider.max_output_tokens,
        temperature=provider.temperature,
        refused_fields=frozenset(learned.get("refused_fields", ())),
    )
    limits = filter(None, [provider.context_tokens, learned.get("context_tokens")])
    tools = {name: tool for name, tool in toolbox.tools.items() if _may_use(provider, tool)}
    if toolbox.has_guides and not any(tool.has_guide for tool in tools.values()):
        tools.pop(guides.READER, None)  # It would tell only of tools that this model may not use.
    return Target(choice, endpoint, min(limits, default=None), tools)


def _may_use(provider: Provider, tool: registry.Tool) -> bool:
    access = provider.tool_access
    return access == Provider.ToolAccess.ALL or (access == Provider.ToolAccess.READS and tool.reads)
