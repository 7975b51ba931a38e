"""Reads the counts of tokens that a provider reports, under the names of any protocol."""

from typing import Any

_PLACES = {
    "prompt_tokens": ("prompt_tokens", "input_tokens"),
    "completion_tokens": ("completion_tokens", "output_tokens"),
    "cached_tokens": (
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "cache_read_input_tokens",
        "prompt_cache_hit_tokens",
    ),
    "cache_write_tokens": (
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
        "cache_creation_input_tokens",
    ),
    "reasoning_tokens": (
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "output_tokens_details.thinking_tokens",
    ),
}


def usage_from(reported: object, before: dict[str, int] | None) -> dict[str, int] | None:
    """Counts are running totals, so the newest stands, unless it is missing or zero."""
    usage = dict(before or {})
    for name, places in _PLACES.items():
        counts = [count for place in places if (count := _count_at(reported, place)) is not None]
        if counts:
            usage[name] = counts[0] or usage.get(name, 0)
    if not usage:
        return None
    usage = {"prompt_tokens": 0, "completion_tokens": 0} | usage
    # Some providers count reasoning only in the total.
    unlisted = (
        (_count_at(reported, "total_tokens") or 0) - usage["prompt_tokens"] - usage["completion_tokens"]
    )
    if unlisted > 0 and usage["prompt_tokens"]:
        usage["completion_tokens"] += unlisted
        usage["reasoning_tokens"] = max(unlisted, usage.get("reasoning_tokens", 0))
    return usage


def _count_at(reported: Any, place: str) -> int | None:
    for name in place.split("."):
        reported = reported.get(name) if isinstance(reported, dict) else None
    if isinstance(reported, str) and reported.isdecimal() and len(reported) < 10:
        return int(reported)
    return int(reported) if type(reported) in (int, float) and 0 <= reported < 2**31 else None
