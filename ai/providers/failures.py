"""Turns a provider's error into a `ProviderError` of the right kind. `hide` takes the key out of it."""

import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

from ai.providers.error_body import ErrorBody, read_error_body
from ai.providers.interface import SEALED, Kind, ProviderError

# What happened, and what to do.
SENTENCES: dict[Kind, tuple[str, str]] = {
    "auth": ("refused the key", "An administrator must check the provider's key and its rights."),
    "quota": ("says that the account has no credit left", "An administrator must add credit."),
    "rate_limit": ("is limiting requests", "Try again in a moment."),
    "unavailable": ("is not available", "Try again in a moment."),
    "context": ("says that the request is too long for the model's context", "Shorten it, or start anew."),
    "refused_field": ("refused an optional field", "Try again without it."),
    "moderation": ("refused the content, by its own rules", "Ask in other words, or start a new chat."),
    "bad_request": ("refused the request", "Check the provider's address, model and settings."),
    "bad_response": ("reported an error", "Try again, or check the provider's address and model."),
    "bad_arguments": ("could not read the model's tool call", "Try again."),
}
_FOR_ADMINISTRATORS = ("bad_request", "bad_response", "refused_field")

# Providers share no codes, so these match their words.
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits?|funds)|billing_(hard_limit|not_active|error)"
    r"|credit balance is too low|exceeded_current_quota|budget_exceeded|used all available credits"
    r"|reached your specified (workspace )?api usage limits"
)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|missing|wrong|expired)[_ ](x-)?api[_ -]?key"
    r"|api[_ ]key[_ ](is )?(not valid|invalid|expired)|valid api key|authentication_error|unauthenticated"
)
_MODERATED = re.compile(
    r"moderation|flagged|content[_ ](management )?(policy|filter)|"
    r"usage (polic|guideline)|safety[_ ](system|check)|bio_policy|_policy_violation"
)
_BOTCHED_CALL = re.compile(
    r"tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed"
    r"|malformed[_ ](function|tool)[_ ]call|(tool|function)[_ ]call pars(ing|e) (failed|error)"
    r"|(error parsing|(failed to|unable to|could not) parse) (the |model's )*(tool|function)[_ ]call"
    r"|failed to parse input at pos|invalid diff:|output that does not match the expected"
    r"|xml syntax error|expected element type <function>|invalid tool call arguments"
    r"|model (generated|produced) (an )?invalid (tool call|function call|sequence as part of tooluse)"
)
_TOO_LONG = re.compile(
    r"context[_ ](window|length|size|limit|overflow)|exceed_context|input token count"
    r"|maximum (prompt|model) length|reduce the length|max_model_len|request_too_large"
    r"|tokens \+ .max_new_tokens"
)
# Rate limits, timeouts and output caps are worded much like this, so it counts only without `_OTHER_LIMIT`.
_INPUT = r"(?<![a-z])(?:prompt|inputs?|messages?|conversation|context)"
_PROBABLY_TOO_LONG = re.compile(
    rf"{_INPUT}([_ ](length|tokens?|size))?[_ ]((is|are|was)[_ ])?too[_ ](long|large|big)"
    rf"|{_INPUT}\b[^.;]{{0,60}}(exceed|(long|great|larg)er than|more than)[^.;]{{0,60}}(token|length)"
    rf"|{_INPUT}[_ ](tokens?|length)\b[^.;]{{0,60}}(exceed|(long|great|larg)er than|limit)"
    r"|range of input length|max(imum)?[_ ](allowed )?(input|seq|sequence)[_ ](len|tokens)"
    r"|too[_ ]many[_ ](input |prompt )?tokens|tokens?[_ ]limit[_ ](exceeded|reached)"
    r"|exceed\w* (the )?(model|max\w*|message)[\w ']{0,20} tokens?|more than max tokens"
    r"|.inputs. must have less than|(request|payload) (entity |is )?too large"
    r"|(输入|上下文|prompt).{0,12}(超长|过长|超过|超出)"
)
_OTHER_LIMIT = re.compile(
    r"rate[_ -]?limit|throttl|please wait|quota|per[_ ](min|hour|day)|daily|monthly|deadline"
    r"|max_(completion_|output_)?tokens[\W\d]{1,20}(is|must|exceeds)|max(imum)? (output|completion)"
)
# A 429 is an overflow only if no wait would let this request through.
_SURELY_TOO_LONG = re.compile(
    r"context_length_exceeded|maximum context length|(prompt|input) is too long|request[_ ]too[_ ]large"
)
_COUNT = r"(\d(?:,?\d){0,9})"
_ALLOWANCE = re.compile(rf"\blimit:? {_COUNT},(?: used:? [\d,]+)? requested:? ~?{_COUNT}")
_RATE_LIMIT = re.compile(r"rate[_ -]?limit|too many requests|resource_exhausted")
_PASSING = re.compile(r"overloaded|server[_ ]error|internal|unavailable|timed? ?out|api_error|capacity")
_STATED_LIMITS = [
    re.compile(pattern)
    for pattern in (
        r"> ?(\d[\d,]{2,9}) maximum",
        r"context limit: \d+ \+ \d+ > (\d{3,9})",
        r"tokens allowed \((\d[\d,]{2,9})\)",
        r"(?:context|prompt|model) (?:length|size|window|limit)(?: is| of)?(?: only)?[ :(]+(\d[\d,]{2,9})",
        r"(\d[\d,]{2,9}) maximum context",
        r"input length should be \[\d+, ?(\d{3,9})\]",
        r"max_new_tokens. must be <= (\d{3,9})",
        r"(?:less than|at most) (\d[\d,]{2,9}) tokens",
        r"(?:limit|max(?:imum)?(?:[_ ](?:allowed|input|seq|sequence|model|length|len|size|tokens))*)"
        r"(?: is| of)?[ :(=]+(\d[\d,]{2,9}+)(?! ?(?:bytes|char|[km]i?b))",
    )
]
_DELAY = re.compile(r"(?:try again|retry) (?:in|after) ((?:[\d.]{1,12} ?(?:ms|s|m|h) ?){1,3})")
_DELAY_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
HIDDEN = "[key]"
TELLING_LENGTH = 8  # A shorter run of a key's characters could be chance.
_MASKED = re.compile(r"(?<![\w-])([\w-]*)(?:[*•…]+|\.{3,})([\w-]*)")


def failure(
    body: object,
    *,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
    find_refused_field: Callable[[str], str | None] = lambda clues: None,
    find_refused_files: Callable[[str], str | None] = lambda clues: None,
) -> ProviderError:
    """The error for a refusal with `status`, or for one inside a stream, which has no status."""
    said, headers = read_error_body(body), headers or {}
    status = status or said.status
    kind = _kind(status, said.clues)
    field = _what_to_leave_out(kind, status, find_refused_field(said.clues), find_refused_files(said.clues))
    kind = "refused_field" if field else kind
    happened, advice = SENTENCES[kind]
    advice, remedy = ("", advice) if kind in _FOR_ADMINISTRATORS else (advice, "")
    label = f" (HTTP {status})" if status else ""
    quote = f": {said.words}" if said.words else ""
    stop = "" if quote.endswith((".", "!", "?", "…")) else "."
    return ProviderError(
        f"The provider {happened}{label}{quote}{stop} {advice}".rstrip(),
        remedy=remedy,
        kind=kind,
        retryable=_told_to_retry(kind, headers),
        retry_after=_retry_after(headers, said),
        field=field,
        context_tokens=_stated_limit(said) if kind == "context" else None,
    )


def _what_to_leave_out(kind: Kind, status: int | None, field: str | None, files: str | None) -> str | None:
    is_refusal = kind in ("bad_request", "bad_response")
    if files and (is_refusal or status == 500):  # llama.cpp refuses a picture with a 500.
        return files
    # OpenAI answers 404 for reasoning that it cannot find, and gateways pass that on inside the stream.
    return field if is_refusal and (status in (400, 422) or field == SEALED) else None


def _kind(status: int | None, clues: str) -> Kind:
    # This comes first because such errors quote the model, whose words could match any other pattern.
    if status not in (401, 402, 403, 429) and _BOTCHED_CALL.search(clues):
        return "bad_arguments"
    if status == 402 or _QUOTA.search(clues):
        return "quota"
    if status == 429:
        return "context" if _never_fits(clues) else "rate_limit"
    if status in (None, 400, 403) and _MODERATED.search(clues) and not _BAD_KEY.search(clues):
        return "moderation"
    if status in (401, 403) or _BAD_KEY.search(clues):
        return "auth"
    if status == 413 or _is_overflow(clues):
        return "context"
    if status:
        return "unavailable" if status in (408, 409) or status >= 500 else "bad_request"
    if _RATE_LIMIT.search(clues):
        return "rate_limit"
    return "unavailable" if _PASSING.search(clues) else "bad_response"


def _is_overflow(clues: str) -> bool:
    if _TOO_LONG.search(clues) or _never_fits(clues):
        return True
    return bool(_PROBABLY_TOO_LONG.search(clues)) and not _OTHER_LIMIT.search(clues)


def _never_fits(clues: str) -> bool:
    """The request alone is over the limit, and a shorter one would not be."""
    if counts := _ALLOWANCE.search(clues):
        limit, requested = (int(count.replace(",", "")) for count in counts.groups())
        return 0 < limit < requested and "output tokens per" not in clues
    return bool(_SURELY_TOO_LONG.search(clues))


def _told_to_retry(kind: Kind, headers: Mapping[str, str]) -> bool | None:
    if kind not in ("rate_limit", "unavailable", "bad_request"):
        return None
    return {"true": True, "false": False}.get(headers.get("x-should-retry", ""))


def _stated_limit(said: ErrorBody) -> int | None:
    clues = said.clues
    stated = (
        int(match[1].replace(",", "")) for pattern in _STATED_LIMITS if (match := pattern.search(clues))
    )
    return said.context_tokens or next(stated, None) or None


def _retry_after(headers: Mapping[str, str], said: ErrorBody) -> float | None:
    in_words = _DELAY.search(said.clues)
    readings: list[tuple[Callable[[str], float], str | None]] = [
        (lambda text: float(text) / 1000, headers.get("retry-after-ms")),
        (float, headers.get("retry-after")),
        (_seconds_until, headers.get("retry-after")),
        (_duration, said.retry_delay or (in_words[1] if in_words else None)),
    ]
    for read, text in readings:
        try:
            if text and 0 <= (seconds := read(text)) < float("inf"):
                return seconds
        except (ValueError, OverflowError):
            continue
    return None


def _seconds_until(date: str) -> float:
    return max(0.0, parsedate_to_datetime(date).timestamp() - time.time())


def _duration(text: str) -> float:
    """Reads the likes of `2m59.5s`."""
    if not (parts := _DELAY_PART.findall(text[:100])):
        raise ValueError(text)
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def hide(key: str, text: str) -> str:
    """Takes a key out of a provider's text, be it whole, cut short or partly masked."""
    if not key:
        return text
    if len(key) < TELLING_LENGTH:
        return re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", HIDDEN, text)
    text = _MASKED.sub(lambda match: HIDDEN if _masks(key, *match.groups()) else match[0], text)
    return _hide_runs(key, text)


def _masks(key: str, head: str, tail: str) -> bool:
    return len(head + tail) >= 4 and key.startswith(head) and key.endswith(tail)


def _hide_runs(key: str, text: str) -> str:
    runs = {key[at : at + TELLING_LENGTH] for at in range(len(key) - TELLING_LENGTH + 1)}
    kept = []
    hidden_until = -1
    for at, character in enumerate(text):
        if text[at : at + TELLING_LENGTH] in runs:
            if at > hidden_until:
                kept.append(HIDDEN)
            hidden_until = at + TELLING_LENGTH
        elif at >= hidden_until:
            kept.append(character)
    return "".join(kept)
