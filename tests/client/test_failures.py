"""Each refusal has the kind that tells the agent what to do, and never holds the key."""

import json
import time
import traceback
from email.utils import formatdate

import pytest

from ai.testing import Reply, chunk, refuses
from tests.client.helpers import KEY, ask, data, texts

KINDS = [
    (refuses(401, "no"), "auth", False),
    (refuses(403, "no", {"x-should-retry": "true"}), "auth", False),
    (refuses(400, "Incorrect API key provided"), "auth", False),
    (refuses(402, "no"), "quota", False),
    (refuses(429, "no", code="insufficient_quota"), "quota", False),
    (refuses(400, "Your credit balance is too low"), "quota", False),
    (refuses(429, "You exceeded your current quota, check your billing details"), "rate_limit", True),
    (refuses(429, "Too many tokens: reduce the length or wait"), "rate_limit", True),
    (refuses(408, "no"), "unavailable", True),
    (refuses(529, "Overloaded"), "unavailable", True),
    (refuses(500, "context deadline exceeded"), "unavailable", True),
    (refuses(503, "no", {"x-should-retry": "false"}), "unavailable", False),
    (refuses(500, "no", type="exceed_context_size_error"), "context", False),
    (refuses(413, "Request Entity Too Large"), "context", False),
    (refuses(404, "no such model"), "bad_request", False),
    (Reply([], 500), "unavailable", True),
    (Reply([data({"error": {"code": 429, "message": "no"}})]), "rate_limit", True),
    (Reply([data({"type": "error", "error": {"type": "overloaded_error"}})]), "unavailable", True),
    (Reply([data({"error": "no such route"})]), "bad_response", False),
]


@pytest.mark.parametrize(("reply", "kind", "retryable"), KINDS)
async def test_a_refusal_has_a_kind(provider, reply, kind, retryable):
    error = (await ask(provider, reply)).error
    assert (error.kind, error.retryable) == (kind, retryable)


@pytest.mark.parametrize(
    ("reply", "tokens"),
    [
        (refuses(400, "This model's maximum context length is 8192 tokens. You requested 9100."), 8192),
        (refuses(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200_000),
        (
            refuses(400, "The input token count (9100) exceeds the maximum number of tokens allowed (8192)."),
            8192,
        ),
        (refuses(400, "This model's maximum prompt length is 131,072 but the request has more"), 131_072),
        (refuses(400, "too much", type="exceed_context_size_error", n_ctx=4096), 4096),
        (refuses(400, "Please reduce the length of the messages."), None),
    ],
)
async def test_an_overflow_gives_the_limit_that_was_stated(provider, reply, tokens):
    error = (await ask(provider, reply)).error
    assert (error.kind, error.context_tokens) == ("context", tokens)


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (refuses(429, "no", {"Retry-After": "2"}), 2),
        (refuses(429, "no", {"Retry-After": "2", "retry-after-ms": "1500"}), 1.5),
        (refuses(429, "no", {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}), 0),
        (refuses(429, "no", {"Retry-After": "nan"}), None),
        (refuses(429, "no", {"Retry-After": "-1"}), None),
        (refuses(429, "Please try again in 2m59.5s."), 179.5),
        (refuses(429, "no", details=[{"retryDelay": "12s"}]), 12),
    ],
)
async def test_the_wait_is_read_wherever_it_is_given(provider, reply, seconds):
    assert (await ask(provider, reply)).error.retry_after == seconds


async def test_a_wait_may_be_given_as_a_date(provider):
    reply = refuses(503, "no", {"Retry-After": formatdate(time.time() + 3600, usegmt=True)})
    assert 3000 < (await ask(provider, reply)).error.retry_after <= 3600


@pytest.mark.parametrize(
    ("words", "field"),
    [
        ("Unrecognized request argument supplied: stream_options", "stream_options"),
        ("include_usage is not supported", "stream_options"),
        ("'max_tokens' is not supported with this model. Use 'max_completion_tokens'.", "max_tokens"),
        ("max_tokens is too large: this model takes at most 10", None),
        ("temperature is not supported", None),  # It was not sent.
        ("this model takes no tools", None),
    ],
)
async def test_only_an_optional_field_that_was_sent_counts_as_refused(provider, words, field):
    error = (await ask(provider, refuses(400, words), max_output_tokens=50)).error
    assert (error.kind, error.field) == ("refused_field" if field else "bad_request", field)


async def test_a_model_that_refuses_tools_while_it_reasons_is_told_not_to_reason(provider):
    script = provider.script(refuses(400, "Tools are not supported here. Set reasoning_effort to 'none'."))
    first = (await ask(provider, script)).error
    await ask(provider, script, refused_fields=frozenset({first.field}))
    assert [request.get("reasoning_effort") for request in script.requests] == [None, "none"]


@pytest.mark.parametrize(
    "echo", [KEY, KEY[:16] + "...", KEY[-12:], f"{KEY[:7]}****{KEY[-4:]}", "x" * 675 + KEY]
)
@pytest.mark.parametrize("status", [200, 401])
async def test_a_key_that_the_provider_echoes_is_hidden(provider, echo, status):
    error = (await ask(provider, Reply([data({"error": {"message": f"Bad key: {echo}"}})], status))).error
    shown = "".join(traceback.format_exception(error)) + repr(error)
    assert "Bad key" in shown and KEY[8:14] not in shown and KEY[-4:] not in shown


async def test_a_short_key_is_hidden_without_mangling_other_words(provider):
    error = (await ask(provider, refuses(401, "Expired: x"), api_key="x")).error
    assert "Expired: [key]." in str(error)


async def test_an_error_names_the_provider_and_carries_the_usage_and_held_back_text(provider):
    got = await ask(provider, [chunk({}, usage=(9, 1)), *texts("<th"), data({"error": "no"})], name="Main")
    assert str(got.error).startswith('The provider "Main" reported an error: no.')
    assert (got.text, got.error.usage) == ("<th", {"prompt_tokens": 9, "completion_tokens": 1})


async def test_an_endless_error_body_gives_a_short_error(provider):
    script = provider.script(Reply([json.dumps("x" * 100_000).encode(), 50], 500))
    assert len(str((await ask(provider, script)).error)) < 1000
