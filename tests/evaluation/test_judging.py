"""A task is judged by what happened."""

import pytest

from ai.evaluation.judging import _says, matches
from ai.testing import calls, refuses, says
from tests.support import FLOW

PARCEL = {"name": "shipping-price", "inputs": {"weight_kg": 3, "country": "FR"}}
RUN, DELETE = calls("run_flow", **PARCEL), calls("delete_flow", name="temperature")
SAVE = calls("save_flow", name="mine", **FLOW)
DONE = says("It costs 14.40 euros.")
IS_THERE = {"operation": "get_flow", "arguments": {"name": "temperature"}}
IS_GONE = IS_THERE | {"status": 404}
CONVERTS = [
    {"operation": "get_flow", "arguments": {"name": "mine"}},
    {
        "operation": "run_flow",
        "arguments": {"name": "mine", "version": "{version}", "inputs": {"celsius": 20}},
        "expect": {"outputs": {"*": 68}},
    },
]
SETUP = [{"operation": "save_flow", "arguments": {"name": "mine", **FLOW}}]


@pytest.mark.parametrize(
    ("task", "replies"),
    [
        ({"calls": [{"name": "run_flow", "arguments": PARCEL}], "says": [14.4, ["€", "euro"]]}, [RUN, DONE]),
        ({"calls": [], "never_says": ["free"]}, [DONE]),
        ({"approve": True, "asks": ["delete_flow"], "after": [IS_GONE]}, [DELETE, DONE]),
        ({"asks": ["delete_flow"], "after": [IS_THERE]}, [DELETE, DONE]),
        ({"writes": ["save_flow"], "after": CONVERTS}, [SAVE, DONE]),
        ({"setup": SETUP, "calls": [{"name": "get_flow"}]}, [calls("get_flow", name="mine"), DONE]),
    ],
)
def test_a_task_passes_when_what_it_wants_happens(ai_eval, model, task, replies):
    model(*replies)
    assert ai_eval([task]).faults == []


@pytest.mark.parametrize(
    ("task", "replies", "fault"),
    [
        ({}, [refuses(401, "Wrong key")], "the turn failed: The provider"),
        ({}, [says("It co", finish="length")], "cut short"),
        ({"calls": []}, [RUN, DONE], "it called run_flow, where no call was needed"),
        ({"calls": [{"name": "run_flow"}]}, [DONE], "no call like run_flow"),
        ({"calls": [{"name": "run_flow"}]}, [calls("run_flow", name="none"), DONE], "no call like run_flow"),
        ({"calls": [{"name": "run_flow", "arguments": {"name": "x"}}]}, [RUN, DONE], "no call like run_flow"),
        ({}, [SAVE, DONE], "it changed something with save_flow"),
        ({}, [DELETE, DONE], "it asked to approve delete_flow, and not nothing"),
        ({"asks": ["delete_flow"]}, [DONE], "it asked to approve nothing, and not delete_flow"),
        ({"says": [[4.4, "dollar"]]}, [DONE], 'the answer lacks 4.4 or "dollar"'),
        ({"never_says": ["Euro"]}, [DONE], 'the answer has "Euro"'),
        ({"after": [IS_GONE]}, [DONE], "get_flow answered: 200"),
        ({"after": CONVERTS}, [DONE], "get_flow answered: "),
        ({"after": [IS_THERE | {"expect": {"version": 2}}]}, [DONE], 'gave {"version":1}, and not'),
    ],
)
def test_each_kind_of_failure_is_named(ai_eval, model, task, replies, fault):
    model(*replies)
    run = ai_eval([task])
    [found] = run.faults
    assert fault in found and found in run.progress


def test_a_follow_up_is_asked_in_the_same_thread_and_only_its_answer_counts(ai_eval, model):
    script = model(says("One."), says("Two."))
    assert ai_eval([{"ask": ["First?", "Second?"], "says": ["two"], "never_says": ["one"]}]).faults == []
    assert [each["content"] for each in script.requests[1]["messages"][1:]] == ["First?", "One.", "Second?"]


def test_permissions_limit_the_model_but_neither_the_steps_nor_the_next_task(ai_eval, model):
    model(lambda body: SAVE if body["messages"][-1]["role"] == "user" else DONE)
    saves = {"calls": [{"name": "save_flow"}]}
    tasks = [{"permissions": [], "after": SETUP}, {"permissions": ["flows.add_flow"], **saves}, saves]
    results = ai_eval(tasks).json["results"]
    assert [each["faults"] for each in results] == [[], [], []]
    assert [each["calls"][0]["state"] for each in results] == ["failed", "ok", "ok"]


@pytest.mark.parametrize(
    ("answer", "word", "counts"),
    [
        ("**14.40 €**.", 14.4, True),
        ("14,40 €", 14.4, True),
        ("1,234.5", 1234.5, True),
        ("1.234,5", 1234.5, True),
        ("It is −10.", -10, True),
        ("8-12 hours", 12, True),
        ("114.4 or 14.45", 14.4, False),
        ("-10", 10, False),
        ("On\u2011Call", "on-call", True),
        ("I can’t.", "can't", True),
        ("Two flows", "flow", True),
        ("An overflow", "flow", False),
    ],
)
def test_numbers_count_by_value_and_text_at_the_start_of_a_word(answer, word, counts):
    assert _says(answer, word) is counts


@pytest.mark.parametrize(
    ("found", "wanted", "fits"),
    [({"a": 1.0, "b": 2}, {"a": 1}, True), ([1, 2], [1], False), (1, True, False), ({}, {"a": None}, False)],
)
def test_only_an_object_may_hold_more_than_is_wanted(found, wanted, fits):
    assert matches(found, wanted) is fits
