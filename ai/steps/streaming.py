"""One request to a provider. Its pieces go into the answer, and out to the watchers."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from ai import client, conf, stats
from ai.core.events import Usage
from ai.prompt.history import Wire
from ai.prompt.size import estimate_tokens
from ai.provider.constrained import stream_constrained
from ai.record.rounds import Answer
from ai.steps.run import Run
from ai.steps.setup import Target
from ai.tools.schemas import Schema, inline

# A CPU is silent for minutes over a long prompt, and the embedded model answers one request at a time.
_EMBEDDED_PATIENCE = 5


@dataclass(frozen=True)
class Request:
    messages: list[Wire]
    tools: list[Wire]
    tokens: int
    allowed: dict[str, Schema] = field(default_factory=dict)  # The tools that may be called now.
    advice: str = ""  # What a constrained model should do next.
    quiet: bool = False  # Its answer is not for the watchers.

    @property
    def fixed_tokens(self) -> int:
        """The part that cannot be shortened."""
        return estimate_tokens([self.messages[0], self.tools])

    @classmethod
    def of(cls, messages: list[Wire], tools: list[Wire], **options: Any) -> "Request":
        return cls(messages, tools, estimate_tokens([messages, tools]), **options)


async def send(run: Run, target: Target, request: Request, answer: Answer) -> None:
    def on_piece(type: str, parts: list[str], text: str) -> None:
        if not text:
            return
        parts.append(text)
        if not request.quiet:
            run.journal.piece(type, text)
            run.crowding.pieces += 1
            if run.began:
                stats.first_piece_seconds.observe(time.monotonic() - run.began)
                run.began = None

    async with run.interruptible():
        if run.pace:
            await run.pace.wait()
        answer.prompt_estimate = request.tokens
        stream = open_stream(
            target,
            request,
            run.journal.turn.output_schema,
            on_reasoning=lambda text: on_piece("reasoning", answer.reasoning, text),
            rest=run.crowding.rest,
        )
        try:
            async for item in stream:
                if isinstance(item, str):
                    on_piece("delta", answer.text, item)
                else:
                    _take_message(answer, item)
        except client.ProviderError as error:
            answer.usage = _usage(error.usage)
            if not (answer.text or answer.reasoning):
                answer.prompt_estimate = 0  # A refused request costs no allowance.
            raise


def open_stream(
    target: Target, request: Request, output_schema: Schema | None = None, **options: Any
) -> AsyncIterator[str | dict[str, Any]]:
    patience = _EMBEDDED_PATIENCE if target.choice.provider.embedded else 1
    options |= {"messages": request.messages, "tools": request.tools, "endpoint": target.endpoint}
    options["idle_timeout"] = conf.current().idle_timeout * patience
    if request.tools and target.constrained:
        reply = None if output_schema is None else inline(output_schema, output_schema)
        examples = [
            (asked, name, arguments)
            for name, tool in target.tools.items()
            for asked, arguments in tool.options.examples.items()
        ]
        return stream_constrained(
            allowed=request.allowed, reply=reply, examples=examples, advice=request.advice, **options
        )
    fields = {"tool_choice": "none"} if request.tools and not request.allowed else None
    return client.stream_completion(fields=fields, **options)


def _take_message(answer: Answer, message: dict[str, Any]) -> None:
    answer.message, answer.usage = message, _usage(message.get("usage"))
    answer.text[:] = [message["content"]] if message.get("content") else []


def _usage(reported: dict[str, int] | None) -> Usage | None:
    return Usage(**reported) if reported else None
