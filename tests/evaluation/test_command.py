"""The command's options, reports and exit statuses."""

import pytest

from ai.models import Provider
from ai.testing import calls, refuses, says

TASKS = [{"kind": "easy", "says": ["yes"]}, {"kind": "easy"}, {"kind": "hard", "says": [42]}]


def by_model(body):
    return says("Yes, 42.", usage=(1000, 200)) if body["model"] == "m" else says("No.")


def test_models_are_scored_side_by_side(ai_eval, model):
    model(by_model)
    run = ai_eval(TASKS, "--model=m", "--model=other", "--model=m")
    assert [" ".join(line.split()) for line in run.table.strip().splitlines()][:-1] == [
        "m other",
        "easy 2/2 100% 1/2 50%",
        "hard 1/1 100% 0/1 0%",
        "All 3/3 100% 1/3 33%",
        "Rounds, mean 1 1",
        "Tokens, mean 1,200 -",
    ]
    assert run.status == 0 and "1/6  pass  m  t1" in run.progress and "6/6  FAIL  other  t3" in run.progress


def test_the_json_has_the_scores_and_what_each_task_did(ai_eval, model):
    model(calls("get_flow", name="temperature"), says("Yes.", usage=(9, 4)))
    written = ai_eval(TASKS[:1]).json
    [result] = written["results"]
    measures = {"rounds": 2, "tokens": 13, "seconds": result["seconds"]}
    call = {"name": "get_flow", "arguments": {"name": "temperature"}, "state": "ok", "error": ""}
    verdict = {"task": "t1", "kind": "easy", "model": "m", "passed": True, "faults": []}
    assert result == verdict | measures | {"calls": [call], "answer": "Yes."}
    score = {"tasks": 1, "passed": 1, **measures}
    assert written["models"] == {"m": score | {"kinds": {"easy": score}}}


@pytest.mark.parametrize(("percent", "status"), [("50", 0), ("51%", 1)])
def test_every_model_must_reach_the_threshold(ai_eval, model, percent, status):
    model(by_model)
    run = ai_eval(TASKS[:2], "--model=m", "--model=other", f"--min-pass={percent}")
    assert run.status == status and len(run.json["results"]) == 4
    assert run.complaint == ("other passed 1 of 2, under 51%." if status else "")


@pytest.mark.parametrize("percent", ["0.7", "101", "most", "nan"])
def test_a_threshold_is_a_percentage(ai_eval, percent):
    assert "give a percentage" in ai_eval(TASKS, f"--min-pass={percent}").complaint


def test_only_picks_tasks_by_id_or_kind(ai_eval, model):
    model(by_model)
    assert [each["task"] for each in ai_eval(TASKS, "--only=hard", "--only=t1").json["results"]] == [
        "t1",
        "t3",
    ]


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--user=bob", "No user has the username 'bob'"),
        ("--model=large", "There is no model 'large'"),
        ("--only=t9", "No task has the id or kind 't9'"),
        ("--json={folder}/no/scores.json", "Cannot write"),
        ("--json={folder}/tasks.jsonl", "names the file of tasks"),
    ],
)
def test_a_wrong_option_is_refused_before_any_model_is_asked(ai_eval, model, tmp_path, argument, words):
    script = model(by_model)
    run = ai_eval(TASKS, argument.format(folder=tmp_path))
    assert (run.status, run.json, script.requests) == (2, None, []) and words in run.complaint


def test_a_setup_that_fails_is_found_before_any_model_is_asked(ai_eval, model):
    script = model(by_model)
    run = ai_eval([{}, {"setup": [{"operation": "get_flow", "arguments": {"name": "none"}}]}])
    assert (run.status, script.requests) == (2, []) and "The setup of the task t2 failed" in run.complaint


def test_without_a_provider_it_says_how_to_get_one(ai_eval):
    run = ai_eval(TASKS)
    assert run.status == 2 and "Add a provider" in run.complaint


def test_a_fallback_earns_no_pass_for_the_model_on_trial(ai_eval, model):
    model(
        lambda body: refuses(503, "Busy", {"x-should-retry": "false"}) if body["model"] == "m" else says("Hi")
    )
    main = Provider.objects.get()
    main.fallback = Provider.objects.create(name="Spare", api_base=main.api_base, model="spare")
    main.save()
    assert "the turn failed" in ai_eval([{}]).faults[0]
