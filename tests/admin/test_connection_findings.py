import json
import socket

import pytest

from ai.diagnosis import probe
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
    monkeypatch.setattr(probe, "SECONDS_A_REQUEST", 3)  # A busy machine must get the request out in time.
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


def own_calls(body):
    return ANSWER if body["messages"][-1]["role"] == "tool" else CALL


def keeps_to_the_schema(body):
    """Takes the first step that the schema allows, as a server that enforces it might."""
    step = body["response_format"]["json_schema"]["schema"]["anyOf"][0]["properties"]
    if "arguments" in step:
        return says(json.dumps({"tool": step["tool"]["const"], "arguments": {"city": "Vienna"}}))
    [text] = step["text"].get("enum", ["It is 14:05."])
    return says(*json.dumps({"tool": "reply", "text": text}), usage=(9, 4))


def keeps_to_the_prompt(body):
    if "get_time" in body["messages"][-1]["content"]:
        return says('{"tool":"get_time","arguments":{"city":"Vienna"}}')
    return says('{"tool":"reply","text":"Hel', 'lo."}', usage=(9, 4))


def server(native, constrained):
    def answer(body):
        reply = constrained if "response_format" in body else native if "tools" in body else ANSWER
        return reply(body) if callable(reply) else reply

    return answer


@pytest.mark.parametrize("way", ["native", ""])
def test_where_the_models_own_calls_are_set_and_work_nothing_else_is_tried(answering, way):
    address, script = answering(server(own_calls, keeps_to_the_schema))
    assert "called the test tool" in findings(address, tool_calling=way)[Level.OK]
    assert ["tools" in request for request in script.requests] == [True, True]


@pytest.mark.parametrize(
    ("native", "level"),
    [
        (ANSWER, Level.WARNING),
        (refuses(400, "m does not support tools"), Level.FAILED),
        (refuses(500, "tools param requires --jinja flag"), Level.FAILED),
    ],
)
def test_constrained_calls_are_recommended_where_only_they_work(answering, native, level):
    found = findings(answering(server(native, keeps_to_the_schema))[0])
    assert "set Tool calling to “Constrained" in found[level] and "m answers" in found[Level.OK]


@pytest.mark.parametrize(("native", "words"), [(own_calls, "works too"), (ANSWER, "keep it constrained")])
def test_constrained_calls_that_work_pass_and_the_other_way_is_mentioned(answering, native, words):
    address, script = answering(server(native, keeps_to_the_schema))
    found = findings(address, tool_calling="constrained")
    assert not found[Level.WARNING] and not found[Level.FAILED]
    assert all(each in found[Level.OK] for each in ("called the test tool", "Streaming works", words))
    assert "14:05" in script.requests[2]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("constrained", "level", "words"),
    [
        (refuses(400, "Unknown field response_format"), Level.FAILED, "refuses response_format"),
        (refuses(400, "json_schema is not supported"), Level.FAILED, "refuses response_format"),
        (ANSWER, Level.WARNING, "ignores response_format"),
        (keeps_to_the_prompt, Level.WARNING, "ignores response_format"),
        (says("{Hello}"), Level.WARNING, "ignores response_format"),
        (says(reasoning="Hm", finish="length"), Level.WARNING, "cut short"),
    ],
)
def test_a_server_that_does_not_enforce_the_schema_is_flagged(answering, constrained, level, words):
    found = findings(answering(server(own_calls, constrained))[0], tool_calling="constrained")
    assert words in found[level] and "set Tool calling to “The model's own”" in found[level]
    assert "leave out" not in found[Level.OK]


@pytest.mark.parametrize("constrained", [keeps_to_the_prompt, refuses(429, "Slow down")])
def test_where_neither_way_works_neither_is_recommended(answering, constrained):
    found = findings(answering(server(ANSWER, constrained))[0])
    assert "does not work either" in found[Level.WARNING] and "“No tools”" in found[Level.WARNING]
    assert "set Tool calling" not in str(found) and not found[Level.FAILED]


def test_a_wrong_model_is_not_blamed_on_the_schema(answering):
    found = findings(answering(refuses(404, "No model m"))[0], tool_calling="constrained")
    assert "No model m" in found[Level.FAILED] and "response_format" not in str(found)


def test_the_embedded_model_is_tried_only_as_it_is_set(answering):
    address, script = answering(server(own_calls, keeps_to_the_schema))
    assert "called the test tool" in findings(address, tool_calling="constrained", embedded=True)[Level.OK]
    assert not any("tools" in request for request in script.requests)


@pytest.mark.parametrize("protocol", ["responses", "messages"])
def test_the_other_protocols_are_tried_on_their_own_paths(answering, protocol):
    address, script = answering(CALL, ANSWER)
    found = findings(address, protocol=protocol)
    assert not found[Level.WARNING] and not found[Level.FAILED]
    assert all(each in found[Level.OK] for each in ("called the test tool", "2 pieces", "reports the tokens"))
    assert script.paths == [f"/v1/{protocol}"] * 2


def test_a_server_that_lacks_the_protocol_gets_a_hint(answering):
    found = findings(answering(refuses(404, "Not found"))[0], protocol="responses")
    assert "choose Chat Completions" in found[Level.FAILED]


@pytest.mark.parametrize(
    ("protocol", "field"), [("responses", "text.format"), ("messages", "output_config.format")]
)
def test_a_refused_schema_is_not_left_out_of_the_constrained_trial(answering, protocol, field):
    address, _ = answering(refuses(400, f"Unknown parameter: {field}"), ANSWER)
    found = findings(address, protocol=protocol, tool_calling="constrained")
    assert f"refuses {field}" in found[Level.FAILED] and "leave out" not in found[Level.OK]


def test_a_refused_effort_does_not_take_the_schema_with_it(answering):
    address, script = answering(refuses(400, "This model does not support effort"), ANSWER)
    found = findings(address, protocol="messages", reasoning_effort="low")
    assert "leave out: effort" in found[Level.OK] and "format" in script.requests[2]["output_config"]


def loaded(**sizes):
    return {"models": [{"name": f"{name}:latest", "context_length": size} for name, size in sizes.items()]}


@pytest.mark.parametrize(
    ("real", "configured", "level", "words"),
    [
        (4096, 4096, Level.OK, "Ollama gives m a context of 4096 tokens."),
        (8192, 4096, Level.OK, "Only 4096 are set"),
        (4096, 8192, Level.WARNING, "less than the 8192 that are set"),
        (4096, None, Level.WARNING, "Set Context size to 4096"),
        (512, 512, Level.WARNING, "larger OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_ollamas_real_context_is_compared_with_the_one_that_is_set(
    db, serving, real, configured, level, words
):
    serving.documents["/api/ps"] = loaded(other=64, m=real)
    assert words in findings(serving.url, tool_access="none", context_tokens=configured)[level]


def test_the_sites_tools_count_toward_what_each_of_ollamas_models_needs(db, serving):
    serving.documents["/api/ps"] = loaded(m=65536, second=1024)
    fields = {"more_models": "second", "context_tokens": 1024}
    assert not findings(serving.url, tool_access="none", **fields)[Level.WARNING]
    assert (
        "second a context of 1024 tokens. A first question" in findings(serving.url, **fields)[Level.WARNING]
    )


@pytest.mark.parametrize("document", [[], {"models": 1}, {"models": [1]}, loaded(m=None), loaded(other=64)])
def test_nothing_is_said_of_a_context_that_is_not_listed(serving, document):
    serving.documents["/api/ps"] = document
    assert "Ollama" not in str(findings(serving.url, tool_access="none")) and serving.gets
