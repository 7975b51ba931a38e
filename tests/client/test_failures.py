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
    (refuses(429, "Rate limit on tokens (TPM): Limit 6000, Used 5000, Requested 2000."), "rate_limit", True),
    (refuses(429, "Request too large on tokens per min: Limit 0, Requested 20."), "rate_limit", True),
    (
        refuses(429, "This would exceed 20,000 input tokens per minute. Reduce the prompt."),
        "rate_limit",
        True,
    ),
    (refuses(503, "Too many tokens, please wait before trying again."), "unavailable", True),
    (refuses(400, "max_tokens exceeds the limit of 8192"), "bad_request", False),
    (refuses(400, "max_tokens (9000) exceeds the model's output tokens"), "bad_request", False),
    (refuses(500, "context deadline exceeded while counting tokens"), "unavailable", True),
    (refuses(400, "Invalid 'messages[1].tool_calls[0].id': string too long."), "bad_request", False),
    (refuses(400, "Invalid input: temperature exceeds the maximum of 2"), "bad_request", False),
    (refuses(400, "no", code="tool_use_failed"), "bad_arguments", False),
    (refuses(500, "Failed to parse tool call arguments as JSON"), "bad_arguments", False),
    (refuses(500, "Failed to parse input at pos 9: the context length"), "bad_arguments", False),
    (refuses(500, "error parsing tool call: raw='{'", {"x-should-retry": "true"}), "bad_arguments", False),
    (Reply([data({"error": "XML syntax error on line 4: unexpected EOF"})]), "bad_arguments", False),
    (Reply([chunk({}, "function_call_filter: MALFORMED_FUNCTION_CALL")]), "bad_arguments", False),
    (
        Reply(
            [
                data(
                    {
                        "choices": [
                            {"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}
                        ]
                    }
                )
            ]
        ),
        "bad_arguments",
        False,
    ),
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
        (refuses(400, "Range of input length should be [1, 30720]"), 30_720),
        (refuses(400, "Input tokens exceed the configured limit of 64000 tokens. You sent 70210."), 64_000),
        (refuses(400, "prompt token count of 9100 exceeds the limit of 8192"), 8192),
        (refuses(400, "Your request exceeded model token limit: 8192 (requested: 9100)"), 8192),
        (refuses(400, "Input length 9100 exceeds the maximum allowed input length of 8192 tokens"), 8192),
        (
            refuses(400, "The input (9100 tokens) is longer than the model's context length (8192 tokens)."),
            8192,
        ),
        (refuses(422, "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000"), 4096),
        (refuses(400, "Prompt exceeds max length"), None),
        (refuses(400, "too many tokens: size limit exceeded by 900 tokens"), None),
        (refuses(400, "no", code="prompt_too_long"), None),
        (refuses(413, "The body is over the limit of 1048576 bytes"), None),
        (refuses(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 7010"), 6000),
        (refuses(429, "Request too large on tokens per min (TPM): Limit 30000, Requested 31000."), 30_000),
        (refuses(429, "Rate limit reached on tokens: Limit 6,000, Used 0, Requested 7,010."), 6000),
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
