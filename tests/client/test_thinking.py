"""Thinking that a model writes into its text."""

import pytest

from ai.testing import chunk
from tests.client.helpers import assemble, texts

TAGS = [
    *((f"<{name}>", f"</{name}>") for name in ("think", "thinking", "thought", "reasoning", "seed:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
]
HARMONY = ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>")


@pytest.mark.parametrize(("opening", "closing"), [*TAGS, HARMONY])
def test_a_block_in_any_familys_tags_is_reasoning(opening, closing):
    text = f"{opening}Is 2 < [3]? ◁{closing}Yes."
    for got in assemble(*texts(text)), assemble(*texts(*text)):
        assert (got.reasoning, got.text, got.message["content"]) == ("Is 2 < [3]? ◁", "Yes.", "Yes.")


@pytest.mark.parametrize("closing", [closing for _, closing in TAGS])
@pytest.mark.parametrize(
    "thought",
    ["Two each.\n", "Two each", "Say `</think>`?\n```\nx\n```\n", 'A 5" pipe.\n', "Sum:\n    2 + 4"],
)
def test_thinking_with_only_a_closing_tag_is_left_out_of_the_message(thought, closing):
    got = assemble(*texts(*f"{thought}{closing}\n\nSix."))
    assert (got.thoughts, got.message["content"]) == ([thought], "Six.")


@pytest.mark.parametrize(
    "text",
    [
        "Write `</think>` there.",
        "Write ``a ` </think>``\nthere.",
        "So:\n```\n</think>\n```\nDone.",
        "So:\n~~~xml\n</think>\nand on",
        "So:\n\n    </think>\n\nDone.",
        "It goes <think>\nhm\n</think>\nand on.",
        'XML: <reasoning kind="a">\nb\n</reasoning>\n',
        "The tag </think> ends it.",
        "It ends with </think>.",
        '{"text": "a \\" b</think>c"}',
    ],
)
def test_an_answer_that_mentions_the_closing_tag_loses_nothing(text):
    got = assemble(*texts(text))
    assert (got.thoughts, got.message["content"]) == ([], text)


@pytest.mark.parametrize("first", [chunk({"reasoning": "Hm."}), *texts("<think>Hm.</think>")])
def test_a_closing_tag_after_other_reasoning_is_text(first):
    got = assemble(first, *texts("a\n</think>\nb"))
    assert (got.reasoning, got.message["content"]) == ("Hm.", "a\n</think>\nb")
