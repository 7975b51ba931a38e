"""Text, reasoning, usage and the end of a stream."""

import json
import tracemalloc

import pytest

from ai.core.sse import EventReader, LineBuffer, ServerEvent, TooLong
from ai.core.text import clean, clean_json, to_json_bytes
from ai.testing import DONE, chunk
from tests.client.helpers import assemble, data, texts


@pytest.mark.parametrize(
    ("pieces", "reasoning", "answer"),
    [
        (["\n ", "<think>", "Hm.", "</think>", "\n\n", "Yes."], "Hm.", ["Yes."]),
        (["<think>Hm.</think>\n\n    code"], "Hm.", ["    code"]),
        (["Use ", "<think>", " and </think>."], "", ["Use ", "<think>", " and </think>."]),
        (["<think>a</think>b", "<think>c</think>"], "a", ["b", "<think>c</think>"]),
        ([" ", "<", "table>"], "", [" ", "<", "table>"]),
        (["<thi"], "", ["<thi"]),
        (["\n"], "", ["\n"]),
        (["<think>a </thi"], "a </thi", []),
        (["<think>a </b", "> <", "</think>c"], "a </b> <", ["c"]),
        (["<think>\ud83d", "\ude80</think>"], "🚀", []),
        (["a\ud83d", "b", "\ude80", "c\ud83d"], "", ["a", "\ufffdb", "\ufffd", "c", "\ufffd"]),
    ],
)
def test_only_a_leading_think_block_is_reasoning_and_nothing_held_back_is_lost(pieces, reasoning, answer):
    got = assemble(*texts(*pieces))
    assert (got.reasoning, got.pieces, got.message["content"]) == (reasoning, answer, "".join(answer) or None)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_any_line_ending_works_even_byte_by_byte(ending):
    body = '\ufeffdata: {"choices":\ndata: [{"delta": {"content": "é🚀\u2028"}}]}\n\n'.encode() + DONE
    assert assemble(*(bytes([byte]) for byte in body.replace(b"\n", ending)), end=b"").text == "é🚀\u2028"


WHOLE = {"choices": [{"message": {"content": "Hi"}}]}
FORMS = {
    "no blank lines": [write.strip() + b"\n" for write in [*texts("H", "i"), DONE]],
    "no ending on the last line": [chunk({"content": "Hi"}, "stop").strip()],
    "JSON Lines": [write[6:-1] for write in [*texts("H"), chunk({"content": "i"}, "stop")]],
    "indented JSON": [json.dumps(WHOLE, indent=2).replace("\n", "\n\n").encode()],
    "a whole message as an event": [data(WHOLE), DONE],
    "a summary after the deltas": [*texts("Hi"), data(WHOLE), DONE],
    "words between chunks": [b"data: ping\n\ndata: [keep-alive]\n\ndata: null\n\n", *texts("Hi"), DONE],
    "an answer only in the summary": [chunk({"reasoning": "Hm."}), data(WHOLE), DONE],
    "events inside events": [b"data: " + write for write in [*texts("H", "i"), DONE]],
    "text after the end marker": [*texts("Hi"), DONE, *texts("!")],
    "a null error": [data({"error": None, "choices": [{"delta": {"content": "Hi"}, "error": {}}]}), DONE],
    "fields of the wrong type": [
        data({"choices": None, "usage": "none"}),
        data({"choices": [None, {"delta": None, "finish_reason": 0}, {"delta": [], "finish_reason": ""}]}),
        chunk({"content": 5, "tool_calls": "no", "reasoning": False}),
        *texts("Hi"),
        DONE,
    ],
}


@pytest.mark.parametrize("writes", FORMS.values(), ids=FORMS)
def test_a_loosely_framed_answer_is_read(writes):
    assert assemble(*writes, end=b"").message["content"] == "Hi"


BREAKS = {
    "an error event": (b'event: error\ndata: {"message": "it broke"}\n\n', "it broke"),
    "an error event in plain words": (b"event: error\ndata: it broke\n\n", "it broke"),
    "an error event with no data": (b"event: error\n\n", "no reason"),
    "a list of errors": (data([{"error": {"message": "it broke"}}]), "it broke"),
    "bare JSON": (b'[{\n  "error": {\n    "message": "it broke"\n  }\n}\n]', "it broke"),
    "x_groq": (data({"choices": [], "x_groq": {"error": "it broke"}}), "it broke"),
    "an error on the choice": (data({"choices": [{"error": {"message": "it broke"}}]}), "it broke"),
    "an error as the object": (data({"object": "error", "message": "it broke"}), "it broke"),
    "an error in the delta": (chunk({"error": {"message": "it broke"}}), "it broke"),
    "a detail alone": (data({"detail": "it broke"}), "it broke"),
    "a status and a message": (data({"code": 500, "message": "it broke"}), "it broke"),
    "an error_message": (data({"error_message": "it broke"}), "it broke"),
    "a code alone": (data({"error": {"code": "it_broke"}}), "it_broke"),
    "a failing finish": (chunk({}, "insufficient_system_resource"), "insufficient_system_resource"),
    "a damaged chunk": (b'data: {"choices": [{"delta": {"content": "lo\n\n', "not valid JSON"),
}


@pytest.mark.parametrize(("write", "words"), BREAKS.values(), ids=BREAKS)
def test_an_error_inside_the_stream_keeps_the_text_and_gives_the_providers_words(write, words):
    got = assemble(*texts("So far"), write, b"\n\n")
    assert got.text == "So far" and words in str(got.error)


def test_text_on_the_failing_chunk_is_kept():
    got = assemble(data({"choices": [{"delta": {"content": "Last"}}], "error": "it broke"}))
    assert got.text == "Last" and "it broke" in str(got.error)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"detail": "Not Found"}', "Not Found"),
        (b"Ollama is running", "Ollama is running"),
        (b"<html>\n<title>Sign in</title><script>\n{ a: 1 }\n</script>", "Sign in"),
        (DONE, "empty"),
    ],
)
def test_a_body_that_is_no_completion_is_not_an_empty_answer(body, words):
    assert words in str(assemble(body, end=b"").error)


@pytest.mark.parametrize(
    ("reasons", "finish"),
    [
        (["MAX_TOKENS"], "length"),
        (["length", "stop"], "length"),
        (["SAFETY"], "content_filter"),
        (["eos"], "stop"),
    ],
)
def test_finish_reasons_fall_into_three(reasons, finish):
    assert assemble(*texts("Hi"), *(chunk({}, reason) for reason in reasons)).message["finish"] == finish


@pytest.mark.parametrize(
    "reports",
    [
        [{"prompt_tokens": 9, "completion_tokens": 1}, {"prompt_tokens": 9, "completion_tokens": 4}],
        [{"prompt_tokens": 9}, {"completion_tokens": 4}, {"prompt_tokens": 0, "completion_tokens": None}],
        [{"input_tokens": "9", "output_tokens": 4.0}, {"prompt_tokens": -1, "completion_tokens": 2**70}],
    ],
)
def test_usage_is_the_newest_sound_count_and_never_a_sum(reports):
    got = assemble(*texts("Hi"), *(data({"choices": [], "usage": report}) for report in reports))
    assert got.message["usage"] == {"prompt_tokens": 9, "completion_tokens": 4}


@pytest.mark.parametrize("character", ["x", "🚀", "\x01"])
def test_text_ends_by_length_just_before_it_would_outgrow_an_event(character):
    got = assemble(*texts(*[character * 100_001] * 10))
    size = len(json.dumps(got.message["content"], ensure_ascii=False).encode())
    assert 895 * 1024 < size < 897 * 1024
    assert (got.text, got.message["finish"]) == (got.message["content"], "length")


def test_endless_reasoning_ends_by_length():
    got = assemble(*[chunk({"reasoning": "x" * 100_000})] * 12)
    assert (len(got.reasoning), got.message["finish"]) == (896 * 1024, "length")


def test_a_line_past_the_limit_is_refused():
    lines = LineBuffer(limit=10)
    lines.feed(b"x" * 10)
    with pytest.raises(TooLong):
        lines.feed(b"x")


def test_the_event_reader_gives_only_whole_events():
    events = EventReader().feed(b": hi\n\nid: 1\ndata: a\ndata:b\n\nid: 2\ndata: cut\n")
    assert events == [ServerEvent("1", "a\nb")]


def test_cleaning_drops_nul_joins_halves_and_replaces_lone_ones():
    assert clean("a\0\ud83d\ude80\ud83d") == "a🚀\ufffd"
    assert clean_json({"a\0": ["\ud83d", 1.5, None]}) == {"a": ["\ufffd", 1.5, None]}


def test_cleaning_takes_64_levels_and_no_more():
    assert clean_json(json.loads("[" * 64 + "]" * 64))
    with pytest.raises(ValueError, match="64 levels"):
        clean_json(json.loads("[" * 65 + "]" * 65))


def test_json_that_is_kept_takes_no_more_memory_than_its_length():
    tracemalloc.start()
    kept = [to_json_bytes({"text": "a" * 1000}) for _ in range(100)]
    taken = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/core/text.py")])
    tracemalloc.stop()
    assert 100_000 < sum(trace.size for trace in taken.traces) < 1.2 * sum(map(len, kept))
