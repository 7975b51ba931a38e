"""What each protocol's request holds, and what it does without once a provider has refused it."""

import json

import pytest

from ai.core.parts import BlobPart
from ai.providers.interface import SEALED, PromptMessage, ToolSpec
from ai.testing import Reply, calls, calls_together, error_chunk, refuses, says
from tests.providers.helpers import KEY, ask, each_protocol, user

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


async def sent(provider, protocol, history=(), **options):
    script = provider.script(says("So."))
    assert (await ask(provider, protocol, script, history, **options)).text == "So."
    return script.requests[0]


def at(value, path):
    for name in path.split("."):
        value = value[name]
    return value


@each_protocol
async def test_the_path_and_the_key_suit_the_protocol(provider, protocol):
    await ask(provider, protocol, script := provider.script(says("So.")))
    assert (script.paths, script.keys) == ([PATHS[protocol]], [f"Bearer {KEY}"])
    own = [script.headers[0].get(name) for name in ("x-api-key", "anthropic-version")]
    assert own == ([KEY, "2023-06-01"] if protocol == "messages" else [None, None])


async def test_responses_is_asked_to_store_nothing_and_to_seal_its_reasoning(provider):
    body = await sent(provider, "responses", prompt={"cache_key": "thread"})
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["prompt_cache_key"], body["tools"][0]["strict"]) == ("thread", False)


@pytest.mark.parametrize(
    ("protocol", "schema_at", "effort_at", "no_calls"),
    [
        ("chat", "response_format.json_schema.schema", "reasoning_effort", "none"),
        ("responses", "text.format.schema", "reasoning.effort", "none"),
        ("messages", "output_config.format.schema", "output_config.effort", {"type": "none"}),
    ],
)
async def test_a_schema_an_effort_and_a_ban_on_calls_are_sent_only_if_asked(
    provider, protocol, schema_at, effort_at, no_calls
):
    prompt = {"answer_schema": SCHEMA, "may_call": False}
    body = await sent(provider, protocol, prompt=prompt, reasoning_effort="high")
    assert (at(body, schema_at), at(body, effort_at), body["tool_choice"]) == (SCHEMA, "high", no_calls)
    optional = {schema_at.split(".")[0], effort_at.split(".")[0], "tool_choice", "thinking"}
    assert optional.isdisjoint(await sent(provider, protocol))


async def test_cache_marks_end_the_tools_the_system_prompt_and_the_last_two_requests(provider):
    history = []
    for _ in range(3):
        history += (await ask(provider, "messages", calls("list_flows"))).history
    body = await sent(provider, "messages", history)
    lists = [body["tools"], body["system"], *(message["content"] for message in body["messages"])]
    assert [n for n, blocks in enumerate(lists) if "cache_control" in blocks[-1]] == [0, 1, 6, 8]
    assert "cache_control" not in str(await sent(provider, "messages", refused_fields={"cache_control"}))


@pytest.mark.parametrize(
    ("effort", "refused", "cap", "thinking"),
    [
        ("high", [], None, ADAPTIVE),
        ("none", [], None, {"type": "disabled"}),
        ("high", ["adaptive_thinking"], None, {"type": "enabled", "budget_tokens": 8192}),
        ("max", ["adaptive_thinking"], 4000, {"type": "enabled", "budget_tokens": 2000}),
        ("high", ["adaptive_thinking"], 1000, None),
        ("high", ["adaptive_thinking", SEALED], None, None),
    ],
)
async def test_an_older_claude_thinks_within_a_budget(provider, effort, refused, cap, thinking):
    endpoint = {"reasoning_effort": effort, "refused_fields": frozenset(refused), "max_output_tokens": cap}
    assert (await sent(provider, "messages", **endpoint)).get("thinking") == thinking


async def test_an_argument_whose_name_messages_refuses_is_told_in_words(provider):
    fields = {"page": {"type": "integer"}, "filter[id]": {"type": "integer"}}
    tools = [ToolSpec("find", "Finds.", {"type": "object", "properties": fields})]
    (tool,) = (await sent(provider, "messages", prompt={"tools": tools}))["tools"]
    assert list(tool["input_schema"]["properties"]) == ["page"]
    assert '"filter[id]"' in tool["description"]


@pytest.mark.parametrize(
    ("protocol", "status", "words", "field"),
    [
        ("responses", 400, "Unsupported parameter: 'temperature' is not supported", "temperature"),
        ("responses", 400, "Unsupported parameter: 'reasoning.effort' is not supported", "reasoning"),
        ("responses", 400, "You must be verified to generate reasoning summaries", "reasoning_summary"),
        ("responses", 400, "Encrypted content is not supported with this model.", "include"),
        ("responses", 400, "The encrypted content gAAA could not be verified.", SEALED),
        ("responses", 404, "Item with id 'rs_01' not found. Items are not persisted", SEALED),
        ("responses", 400, "Item 'fc_1' was provided without its required 'reasoning' item: 'rs_1'.", SEALED),
        ("responses", 400, "The request must include a model", None),
        ("responses", 404, "The model 'temperature-1' does not exist", None),
        ("messages", 400, "adaptive thinking is not supported on this model", "adaptive_thinking"),
        (
            "messages",
            400,
            "thinking: Input tag 'adaptive' found using 'type' is unknown",
            "adaptive_thinking",
        ),
        ("messages", 400, "This model does not support the effort parameter.", "effort"),
        ("messages", 400, "output_config.format.schema: 'minimum' is not supported", "format"),
        ("messages", 400, "`temperature` may only be set to 1 when thinking is enabled", "temperature"),
        ("messages", 400, "max_tokens: 16384 > 8192, which is the maximum allowed", "usual_max_tokens"),
        ("messages", 400, "messages.1.content.0: Invalid `signature` in `thinking` block", SEALED),
        ("messages", 400, "messages.1.content.0.thinking: each block must contain thinking", SEALED),
    ],
)
async def test_a_refusal_names_what_the_next_request_leaves_out(provider, protocol, status, words, field):
    options = {"temperature": 0.5, "reasoning_effort": "high", "prompt": {"answer_schema": SCHEMA}}
    history = (await ask(provider, protocol, calls_together(("list_flows", {}), reasoning="Hm."))).history
    script = provider.script(refuses(status, words))
    assert (await ask(provider, protocol, script, history, **options)).error.field == field
    await ask(provider, protocol, script, history, refused_fields=frozenset(filter(None, [field])), **options)
    assert (script.requests[0] != script.requests[1]) == bool(field)


@each_protocol
@pytest.mark.parametrize(
    ("reply", "field"),
    [
        (refuses(400, "This model does not support image input"), "pictures"),
        (refuses(400, "Could not process image"), "these_files"),
        (Reply([error_chunk("That is no valid image", "invalid_image")]), "these_files"),
    ],
    ids=["no-vision", "damaged", "damaged-in-the-stream"],
)
async def test_one_bad_picture_is_told_from_a_model_that_sees_none(provider, protocol, reply, field):
    script = provider.script(reply)
    question = PromptMessage("user", [BlobPart("a.png", "image/png", "AAAA", 9), *user(script.prompt).parts])
    answer = await ask(provider, protocol, says("So."))
    assert (await ask(provider, protocol, script, [*answer.history, question])).error.field == field
    assert "AAAA" in json.dumps(script.requests[0])
