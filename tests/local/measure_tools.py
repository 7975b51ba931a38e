"""How often the small model makes the right call: `python -m tests.local.measure_tools`.

It gets the product's system prompt and read-only tools, at temperature 0. The prompts and their right
calls are model-labelled. Do not tune the template on them; write new ones after any tuning.
"""

import asyncio
import json
import os
import re
import tempfile
import time
from pathlib import Path

import django

from ai.client import Endpoint, ProviderError, stream_completion
from ai.local.server import serving
from ai.local.sources import FileModel
from tests.local import real

LIST = [("list_flows", {})]


def reading(name):
    return [("get_flow", {"name": name})]


def running(name, **inputs):
    # The system prompt asks for get_flow before a run, so either first step is right.
    return [("run_flow", {"name": name, "inputs": inputs}), *reading(name)]


NEED_A_CALL = {
    "What have we got set up on this site so far?": LIST,
    "Give me an overview of all our flows.": LIST,
    "Is there a flow for discounts?": LIST,
    "I'm new here. What calculations can I use?": LIST,
    "Explain how ticket-routing works.": reading("ticket-routing"),
    "What inputs does shipping-price need?": reading("shipping-price"),
    "Is the flow vat_check published?": reading("vat_check"),
    "Show me the formula inside loan-rate.": reading("loan-rate"),
    "Try shipping-price for kg 3.": running("shipping-price", kg=3),
    "What does the temperature flow give for celsius = 20?": running("temperature", celsius=20),
    "Please execute bonus with salary 4000 and years 2.": running("bonus", salary=4000, years=2),
    "Use late-fee to work out the fee when days is 12.": running("late-fee", days=12),
}
NEED_NONE = dict.fromkeys(
    ["Hi there!", "Thanks, that is all.", "What is a decision table?", "Who wrote Hamlet?"], (None,)
)


def templates():
    with_examples = real.TOOL_TEMPLATE.read_text(encoding="utf-8")
    yield "tools and examples about flows", with_examples
    yield "tools only", re.sub(r"(?m)^ *\{\{- (example\(|turn\('user', 'Good).*\n", "", with_examples)


def briefing():
    from ai.prompt import system
    from ai.tools import registry

    box = registry.current()
    assert box.tools, box.problems
    text = system.compose(system.Briefing([], "", [], None), tool_guide=box.instructions, summary="")
    return text, [tool.spec for tool in box.tools.values() if tool.reads]


async def first_call(endpoint, system, tools, prompt):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    try:
        *_, answer = [
            piece async for piece in stream_completion(messages=messages, tools=tools, endpoint=endpoint)
        ]
    except ProviderError as error:
        return error.kind
    calls = [call["function"] for call in answer["tool_calls"] or ()]
    return (calls[0]["name"], json.loads(calls[0]["arguments"])) if calls else None


def score(endpoint, cases):
    system, tools = briefing()
    right = 0
    for prompt, wanted in cases.items():
        made = asyncio.run(first_call(endpoint, system, tools, prompt))
        right += made in wanted
        print(f"  {'right' if made in wanted else 'wrong'}  {prompt}  {made}", flush=True)
    return f"{right} of {len(cases)}"


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    real.fill_cache()
    for title, template in templates():
        with tempfile.TemporaryDirectory() as folder:
            model = FileModel(real.copy_with_template(template, Path(folder) / "small.gguf"))
            with serving(real.store_in(Path(folder)), model, lambda: time.sleep(0.1)) as server:
                assert server.takes_tools
                endpoint = Endpoint(
                    server.api_base, model.name, server.key, max_output_tokens=56, temperature=0
                )
                calls, quiet = score(endpoint, NEED_A_CALL), score(endpoint, NEED_NONE)
                print(f"{title}: right call {calls}; rightly no call {quiet}")


if __name__ == "__main__":
    main()
