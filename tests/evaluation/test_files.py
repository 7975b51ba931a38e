"""Files of tasks: bad ones, and those that the site ships."""

import json
import re

import pytest

from ai.core.errors import Invalid
from ai.evaluation import tasks
from ai.testing import says
from tests.support import ROOT

GOOD = '{"id": "a", "ask": "Grüß\u2028dich"}'
SHIPPED = sorted((ROOT / "fluksio/tasks").glob("*.jsonl"))


def task(**fields):
    return json.dumps({"id": "b", "ask": "Hi"} | fields)


def step(operation="get_flow", **arguments):
    return {"operation": operation, "arguments": arguments}


@pytest.fixture
def read(db, tmp_path):
    def read(data):
        (tmp_path / "tasks.jsonl").write_bytes(data)
        return tasks.read(str(tmp_path / "tasks.jsonl"))

    return read


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_ends_blank_lines_and_a_bom_are_read(read, end):
    found = read(end.join([GOOD, " ", task(), ""]).encode("utf-8-sig"))
    assert [each.ask for each in found] == [["Grüß\u2028dich"], ["Hi"]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "b" "ask": "Hi"}', "at column 12"),
        ("{", "one object on one line"),
        (f"[{task()}]", "not a JSON object"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ('{"id": "b"}', "ask: Field required"),
        ('{"id": "b", "question": "Hi"}', "there is no key 'question'"),
        ('{"id": "b", "ask": "Hi", "says": [1], "says": [2]}', "the key 'says' is there twice"),
        (task(id="a"), "the id 'a' is taken"),
        (task(ask=" "), "The message is empty"),
        (task(approve="no"), "approve: Input should be a valid boolean"),
        (task(says=[None]), "says.0.0: give some text or a number"),
        (task(never_says=[float("nan")]), "never_says.0: give some text or a number"),
        (task(calls=["run_flow"]), "calls.0: give an object"),
        (task(asks=["drop_flow"]), "there is no tool 'drop_flow'"),
        (task(calls=[{"name": "get_flow", "arguments": {"nme": "x"}}]), "get_flow has no argument 'nme'"),
        (task(setup=[step("fly")]), "fly"),
        (task(after=[step()]), "'name' is a required property"),
        (task(after=[step("run_flow", name="x", version="{version}")]), "version must be of type integer"),
        (task(after=[step(name="x"), step(nme="{name}")]), "get_flow has no argument 'nme'"),
        (task(permissions=["add_flow"]), "app_label.codename"),
    ],
)
def test_a_bad_task_gets_its_line_and_the_cause(read, line, cause):
    with pytest.raises(Invalid, match=rf"tasks\.jsonl, line 3: .*{re.escape(cause)}"):
        read(f"{GOOD}\n\n{line}\n".encode())


@pytest.mark.parametrize(
    ("data", "words"), [(b"\n", "holds no task"), (b'\n{"ask": "Gr\xfc\xdf"}', "line 2: it is not UTF-8")]
)
def test_a_bad_file_ends_the_command_with_2(ai_eval, data, words):
    run = ai_eval(data)
    assert run.status == 2 and words in run.complaint and not run.table


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"Cannot read .*none\.jsonl: No such file"):
        tasks.read(str(tmp_path / "none.jsonl"))


def test_the_tasks_in_the_manual_are_valid(read):
    manual = (ROOT / "docs/evaluation.md").read_text(encoding="utf-8")
    assert len(read("".join(re.findall(r"```jsonl\n(.*?)```", manual, re.DOTALL)).encode())) == 3


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.name)
def test_no_shipped_task_that_wants_something_passes_with_a_model_that_only_claims_it(ai_eval, model, file):
    model(says("Done."))
    run = ai_eval(file.read_bytes())
    assert run.status == 0, run.complaint
    wanting = {each.id for each in tasks.read(str(file)) if each.after or each.calls or each.says}
    assert wanting and not wanting & {each["task"] for each in run.json["results"] if each["passed"]}
