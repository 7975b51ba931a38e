"""Has a model read what every request begins with, so that the first question need not wait for that."""

from dataclasses import replace

from ai.models import Choice, Provider
from ai.prompt import system
from ai.steps import setup
from ai.steps.streaming import Request, open_stream
from ai.tools import registry


def opening(provider: Provider) -> tuple[setup.Target, Request]:
    """A request of nobody's, so it has no briefing. Its answer is cut off after a token."""
    toolbox = registry.current()
    target = setup.target_of(Choice(provider.model, provider, provider.model), toolbox)
    target.endpoint = replace(target.endpoint, max_output_tokens=1)
    added = system.Additions(system.instructions(), page="", notes=[], output_schema=None)
    about_tools = toolbox.instructions if target.tools else None
    prompt = system.compose(added, about_tools=about_tools, briefing=(), summary="")
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Hello."}]
    return target, Request.of(messages, target.specs)


async def read_ahead(target: setup.Target, request: Request) -> None:
    async for _ in open_stream(target, request):
        pass
