import socket

import pytest

from ai.diagnosis import provider as diagnosis
from ai.diagnosis.findings import Level
from ai.models import Provider
from ai.testing import Reply, calls, calls_together, refuses, says

CALL = calls("get_time", city="Vienna")
ANSWER = says("It is ", "14:05.", usage=(9, 4))


def findings(address, **fields):
    found = diagnosis.try_provider(Provider(name="Main", api_base=address, model="m", **fields))
    return {level: " ".join(str(each) for each in found if each.level is level) for level in Level}


def test_a_good_provider_is_found_to_answer_call_stream_and_count(answering):
    address, script = answering(CALL, ANSWER)
    found = findings(address)
    assert not found[Level.WARNING] and not found[Level.FAILED]
    for words in ("m answers", "called the test tool", "came in 2 pieces", "reports the tokens"):
        assert words in found[Level.OK]
    assert script.requests[0]["stream"] and script.tool_results == [{"time": "14:05"}]


def test_every_call_of_a_round_gets_its_result(answering):
    address, script = answering(calls_together(("get_time", {"city": "Wien"}), ("get_time", {})), ANSWER)
    assert not findings(address)[Level.FAILED] and len(script.tool_results) == 2


@pytest.mark.parametrize(
    ("replies", "level", "words"),
    [
        ([ANSWER], Level.WARNING, "asked to call a tool and did not"),
        ([CALL, says("14:05.", usage=(9, 4))], Level.WARNING, "came in one piece"),
        ([CALL, says("It is ", "14:05.", usage=None)], Level.WARNING, "allowances count an estimate"),
        ([refuses(400, "m does not support tools"), ANSWER], Level.FAILED, "A request with a tool fails"),
        ([CALL, refuses(400, "bad role")], Level.FAILED, "sending the result fails"),
        ([refuses(400, "Unknown field stream_options"), CALL, ANSWER], Level.OK, "leave out: stream_options"),
        ([refuses(401, "Who are you?")], Level.FAILED, "No key is stored"),
        ([refuses(404, "No model m")], Level.FAILED, "No model m"),
        ([refuses(429, "Pay", code="insufficient_quota")], Level.FAILED, "no credit"),
        ([Reply([b"<html>Welcome</html>"], 200, {"Content-Type": "text/html"})], Level.FAILED, "address"),
    ],
)
def test_each_kind_of_trouble_is_named(answering, replies, level, words):
    assert words in findings(answering(*replies)[0])[level]


def test_an_address_without_a_path_gets_a_hint(answering):
    address, _ = answering(refuses(404, "Not found"))
    assert "end in /v1" in findings(address.removesuffix("/v1"))[Level.FAILED]


def test_a_server_that_is_not_there_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        found = findings(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
    assert "127.0.0.1" in found[Level.FAILED] and not found[Level.OK]


def test_an_answer_that_never_ends_is_given_up(answering, monkeypatch):
    monkeypatch.setattr(diagnosis, "SECONDS_A_REQUEST", 0.2)
    address, script = answering(says(*["on "] * 1000, gap=0.05))
    assert "did not finish" in findings(address)[Level.FAILED] and script.hung_up.wait(15)


def test_no_tool_is_sent_to_a_provider_that_gets_none(answering):
    address, script = answering(ANSWER)
    assert "switched off" in findings(address, tool_access="none")[Level.OK]
    assert "tools" not in script.requests[0]


def test_its_other_models_are_tried_too(answering):
    address, _ = answering(lambda body: refuses(404, "Unknown") if body["model"] == "typo" else ANSWER)
    found = findings(address, more_models="second\ntypo")
    assert "second answers too" in found[Level.OK] and found[Level.FAILED].startswith("typo: ")
