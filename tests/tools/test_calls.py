"""Calling a django-ninja API."""

import json

import pytest
from django.utils import translation

from ai.providers.chat.request import tool_json
from ai.tools import Operation


def test_a_tool_takes_its_name_description_and_schema_from_the_api(offer):
    assert tool_json(offer("get_note").tools["get_note"].spec) == {
        "type": "function",
        "function": {
            "name": "get_note",
            "description": "Read one note.\n(GET /v1/notes/{name})",
            "parameters": {
                "type": "object",
                "properties": {"name": {"type": "string"}},
                "required": ["name"],
            },
        },
    }


def test_only_reads_and_safe_writes_go_unasked(offer):
    box = offer(
        "get_note", "delete_note", Operation("save_note", safe=True), Operation("send_form", reads=True)
    )
    assert {name: (tool.reads, tool.asks) for name, tool in box.tools.items()} == {
        "get_note": (True, False),
        "delete_note": (False, True),
        "save_note": (False, False),
        "send_form": (True, False),
    }


def test_the_result_is_the_body_unwrapped(offer, model):
    offer(Operation("GET /v1/notes/{name}", name="note"))
    assert model.read("note", name="plan") == {"title": "The plan", "text": "Old", "length": 3}


def test_an_operation_that_is_not_listed_is_no_tool(offer, model):
    offer("get_note")
    result = model.call("export_notes")
    assert (result.ok, result.error) == (
        False,
        "There is no tool called 'export_notes' (did you mean get_note? the tools are get_note).",
    )


def test_rights_are_read_afresh_for_each_call(offer, model, user, notes):
    offer("save_note")
    assert model.call("save_note", name="plan", title="First").ok
    type(user).objects.filter(pk=user.pk).update(is_staff=False)
    assert (
        model.call("save_note", name="plan", title="Second").error == "Only staff may write. (403 Forbidden)"
    )
    type(user).objects.filter(pk=user.pk).update(is_staff=True, is_active=False)
    assert "can no longer sign in" in model.call("save_note", name="plan", title="Third").error
    assert notes.NOTES["plan"]["title"] == "First"


def test_the_site_can_tell_a_tools_request_and_does_not_take_it_for_a_local_one(offer, model, notes):
    offer("who_am_i")
    model.read("who_am_i")
    assert notes.SEEN[0].scope["assistant"] == {"turn": "turn-1", "call": "call-1"}
    assert notes.SEEN[0].META["REMOTE_ADDR"] == "0.0.0.0"


@pytest.mark.parametrize(
    "name",
    ["", ".", "..", "export", "plan/history", "../notes/export", "a/b/c", "plan\n", "..\\x", "x" * 3000],
)
def test_a_path_argument_cannot_reach_another_route(offer, model, name):
    offer("get_note")
    result = model.call("get_note", name=name)
    assert result.error.startswith("Invalid arguments")
    assert "secret" not in result.content


@pytest.mark.parametrize("name", ["a?b=c", "a#b", "plan%2Fhistory", "%2e%2e", "é 語", "{name}"])
def test_a_path_argument_arrives_as_it_was_written(offer, model, notes, name):
    offer("save_note")
    assert model.call("save_note", name=name, title="T").ok
    assert set(notes.NOTES) == {"plan", name}


def test_a_slash_is_allowed_where_the_route_takes_a_path(offer, model):
    offer("get_file")
    assert model.read("get_file", where="a/b.txt") == {"where": "a/b.txt"}
    assert not model.call("get_file", where="a/../../notes/export").ok


def test_the_assistants_own_routes_are_never_tools(offer):
    path = "/help/api/v1/ai/turns/{turn}/approvals"
    assert not [
        endpoint
        for endpoint in offer("get_note").api_source.api.operations
        if endpoint.path.startswith("/help")
    ]
    box = offer("approve", openapi={"paths": {path: {"post": {"operationId": "approve"}}}})
    assert (box.tools, "assistant's own route" in box.problems[0]) == ({}, True)


def test_a_path_and_a_body_field_may_share_a_name_in_a_recursive_body(offer, model):
    offer("save_folder")
    answer = model.read("save_folder", name="old", body_name="new", children=[{"name": "inner"}])
    inner = {"name": "inner", "kind": "open", "children": []}
    assert answer == {"path": "old", "body": {"name": "new", "kind": "open", "children": [inner]}}


def test_queries_and_forms_carry_any_text(offer, model):
    offer("search", "send_form", "attach")
    text = 'a&b=c "é"\r\n--'
    assert model.read("search", q=text, tags=[1, 2], exact=True) == {"q": text, "tags": [1, 2], "exact": True}
    assert model.read("send_form", word=text) == model.read("attach", word=text) == {"word": text}


def test_harmless_slips_in_arguments_are_mended(offer, model):
    offer("search")
    assert model.read("search", q=12, tags='["1", 2.0]', exact="true") == {
        "q": "12",
        "tags": [1, 2],
        "exact": True,
    }
    assert model.read("search", q="a\0b\ud83d", tags=None) == {"q": "ab\ufffd", "tags": None, "exact": False}


def test_what_was_read_can_be_saved_back_with_its_read_only_fields(offer, model):
    offer("get_note", "save_note")
    note = {**model.read("get_note", name="plan"), "text": None}
    assert model.read("save_note", name="plan", **note) == {"title": "The plan", "text": None, "length": 0}


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({}, "'body_name' is a required property"),
        (
            {"body_name": "a", "nmae": 1},
            'unknown argument "nmae" (did you mean name? this tool takes name, body_name, kind, children)',
        ),
        ({"body_name": "a", "kind": "shut"}, 'kind must be one of ["open", "locked"], not "shut"'),
        ({"body_name": "a", "children": [3]}, "children.0 must be of type object, not 3"),
        ({"body_name": "a", "children": json.loads("[" * 70 + "]" * 70)}, "nested more than 64 levels"),
        ({"body_name": "a", "children": "[NaN]"}, "NaN"),
        ({"body_name": "a", "children": [{}]}, "children.0.name: Field required"),
    ],
)
def test_wrong_arguments_give_an_error_that_names_the_fault(offer, model, arguments, fault):
    offer("save_folder")
    result = model.call("save_folder", name="x", **arguments)
    assert fault in result.error
    assert json.loads(result.content)["error"] == result.error


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("csv", {"content_type": "text/csv; charset=latin-1", "text": "a;é"}),
        ("image", {"content_type": "image/png", "bytes": 5, "note": "Not text, so it is left out."}),
        ("stream", {"content_type": "text/plain", "text": "one two"}),
        ("endless", {"detail": "The answer is over 8 MiB or did not end. Ask for less."}),
        ("broken", {"content_type": "application/json", "text": "{not json"}),
        ("unstorable", {"a": "xy\ufffd", "b": None}),
        ("linked", {"data": [1], "next": "/p?page=2"}),
    ],
)
def test_any_answer_becomes_json(offer, model, kind, expected):
    offer("odd_answer")
    assert model.read("odd_answer", kind=kind) == expected


def test_a_long_result_is_shortened_and_says_so(offer, model):
    offer("odd_answer", max_result_characters=2000)
    content = model.call("odd_answer", kind="long").content
    answer = json.loads(content)
    assert len(content) <= 2000
    assert (answer["count"], answer["data"][0]["id"], "_shortened" in answer) == (5000, 0, True)
    assert answer["data"][-1] == f"… ({5001 - len(answer['data'])} more items)"


def test_a_redirect_is_not_followed(offer, model):
    offer("odd_answer")
    assert "redirects to /v1/notes/export" in model.call("odd_answer", kind="redirect").error


def test_a_crash_shows_the_model_nothing_even_under_debug(offer, model, settings):
    settings.DEBUG = True
    offer("odd_answer")
    result = model.call("odd_answer", kind="crash")
    assert json.loads(result.content) == {"error": "The site answered 500 Internal Server Error."}


def test_labels_and_links_take_any_arguments(offer, model):
    box = offer("get_note", Operation("save_note", label="Save “{title}”", link="/notes/{name}/{length}"))
    assert box.label("api_v1_tickets_partial_update", {}) == "Change tickets"
    assert box.label("get_note", {"name": "plan"}) == "Get note: plan"
    assert box.label("save_note", {"title": "{name}\n" + "x" * 999}) == f"Save “{{name}} {'x' * 73}…”"
    assert (box.label("save_note", None), box.label("noSuch_tool", [1])) == ("Save “…”", "No such tool")
    assert model.call("save_note", name="a?b", title="T", text="four").link == "/notes/a%3Fb/4"


def test_an_api_under_a_language_prefix_works_whatever_language_was_active(offer, model, settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.middleware.locale.LocaleMiddleware"]
    settings.LANGUAGE_CODE = "en-us"
    with translation.override("fr"):
        offer(Operation("greeting", before=lambda call: translation.activate("de")))
    assert model.read("greeting") == {"language": "en"}
