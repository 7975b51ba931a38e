"""The site as an MCP server, in both revisions of the protocol."""

import asyncio
import json
import re
from contextlib import contextmanager

import pytest
from django.utils.translation import gettext_lazy

from ai.models import Token
from ai.testing import calls, says
from ai.tools import Toolbox
from tests.changes.conftest import ORDER, clerk, orders, shop  # noqa: F401
from tests.mcp.committed import db  # noqa: F401
from tests.mcp.door import User, call, connected, last_card, post, tools
from tests.support import types, unique, until
from tests.support.people import FLOW

either_revision = pytest.mark.parametrize("mode", ["auto", "legacy"])
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@pytest.fixture
def ann(server):
    return server.new_user(editor=True)


@pytest.fixture(scope="module")
def boiling(editor):
    name = editor.save_flow()["name"]
    editor.ok("POST", f"/flows/{name}/publish", {"version": 1})
    return {"name": name, "inputs": {"celsius": 100}}


@pytest.fixture(scope="module")
def searched(server):
    """A second process, whose tools must be searched for, and which gives a user one stream."""
    env = {"DJANGO_SETTINGS_MODULE": "tests.mcp.searched_settings", "AI_MAX_STREAMS_PER_USER": "1"}
    with server.sibling(**env) as other:
        yield other


@pytest.fixture
def send(client, db, django_user_model):  # noqa: F811
    """Posts to this process, which lacks the guards of the site's own web server."""
    _, token = Token.objects.issue(django_user_model.objects.create_user(unique("mcp")), "Editor", None)
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    return lambda body, path="/mcp": client.post(path, body, "application/json", headers=headers)


def exists(person, name):
    return person.get(f"/flows/{name}").status_code == 200


@either_revision
def test_annotations_say_what_each_tool_does(editor, mode):
    listed = {name: tool.annotations for name, tool in tools(editor, mode=mode).items()}
    hints = {name: (each.read_only_hint, each.destructive_hint) for name, each in listed.items()}
    assert hints["run_flow"] == (True, False)
    assert hints["save_flow"] == (False, False)
    assert hints["delete_flow"] == (False, True)


@either_revision
def test_a_read_gives_a_structured_result_and_is_in_the_audit_trail(ann, mode, boiling):
    result = call(ann, "run_flow", boiling, mode=mode)
    assert not result.is_error and result.structured_content["outputs"] == {"fahrenheit": 212}
    assert json.loads(result.content[0].text) == result.structured_content
    trail = f"AuditRecord.objects.filter(user__username={ann.name!r}).values_list('name', 'outcome')"
    assert (
        ann.server.shell(f"from ai.models import AuditRecord\nprint(list({trail}))")
        == "[('run_flow', 'ok')]\n"
    )


def test_the_sites_refusal_and_bad_arguments_are_results_that_a_model_can_read(viewer):
    refused = call(viewer, "save_flow", {"name": "mine", **FLOW})
    assert refused.is_error and not exists(viewer, "mine")
    wrong = call(viewer, "run_flow", {"inputs": 3})
    assert wrong.is_error and "name" in wrong.content[0].text
    for name in ("no_such_tool", "read_attachment"):
        assert post(viewer, name, {}).json()["error"]["code"] == -32602


def test_a_body_past_djangos_limit_is_refused(send, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    assert send(HELLO).status_code == 413


def test_the_door_is_only_where_a_host_mounts_it(send, settings):
    settings.ROOT_URLCONF = "tests.mcp.prefixed_urls"
    assert "result" in send(HELLO, "/tools/mcp/").json()
    assert send(HELLO).status_code == send(HELLO, "/assistant/mcp").status_code == 404


def test_a_client_gets_the_toolboxs_instructions_even_if_they_are_lazy(send, settings):
    settings.AI_TOOLS = Toolbox(instructions=gettext_lazy("Be brief."))
    assert send(HELLO).json()["result"]["instructions"] == "Be brief."


@pytest.mark.parametrize(
    ("value", "said"),
    [(json.loads("[" * 70 + "]" * 70), "nested"), ("x" * 1_100_000, "KiB")],
    ids=["deep", "long"],
)
def test_arguments_past_a_limit_are_refused(viewer, value, said):
    result = post(viewer, "get_flow", {"name": value}).json()["result"]
    assert result["isError"] and said in result["content"][0]["text"]


def test_a_client_that_asks_to_listen_is_told_that_there_is_no_such_method(viewer):
    answer = post(viewer, "any", {}, method="subscriptions/listen", notifications={"toolsListChanged": True})
    assert answer.json()["error"]["code"] == -32601


def test_only_a_token_signs_in_and_only_from_the_sites_own_origin(ann):
    cookie_only = ann.sign_in().post("/mcp", json={})
    assert cookie_only.status_code == 401 and cookie_only.headers["WWW-Authenticate"] == "Bearer"
    assert post(ann, "list_flows", {}, {"Authorization": "Bearer wrong"}).status_code == 401
    for origin, status in [("https://elsewhere.test", 403), ("null", 403), (ann.server.url, 200)]:
        assert post(ann, "list_flows", {}, {"Origin": origin}).status_code == status
    assert post(ann, "list_flows", {}, {"Host": "elsewhere.test"}).status_code == 400


@either_revision
@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
def test_a_write_waits_for_the_clients_user(ann, mode, action):
    name = ann.save_flow()["name"]
    user = User(lambda: exists(ann, name) and action)
    result = call(ann, "delete_flow", {"name": name}, mode=mode, elicitation_callback=user)
    assert (
        user.asked[0].startswith(f"Delete {name}\n\nIt is not published.")
        and "celsius * 1.8" in user.asked[0]
    )
    assert result.is_error == exists(ann, name) == (action != "accept")
    assert last_card(ann)[1]["decision"] == ("approved" if action == "accept" else "denied")


def test_a_change_is_seen_and_undone_on_the_site(ann):
    name = ann.save_flow()["name"]
    result = call(ann, "delete_flow", {"name": name}, elicitation_callback=User("accept"))
    thread, card = last_card(ann)
    assert result.content[1].text.endswith(f"undo this at {ann.server.url}/?thread={thread['id']}")
    assert ann.ok("POST", f"/ai/turns/{card['turn']}/undo")["undone"] == [card["id"]]
    assert exists(ann, name)


@either_revision
def test_a_client_that_cannot_ask_gets_one_link_however_often_it_calls(ann, mode):
    name = ann.save_flow()["name"]
    links = {call(ann, "delete_flow", {"name": name}, mode=mode).content[0].text for _ in range(2)}
    thread, card = last_card(ann)
    assert [re.search(r"\?thread=(\w+)", text)[1] for text in links] == [thread["id"]]
    assert not call(ann, "get_flow", {"name": name}, mode=mode).is_error  # The wait holds up nothing else.
    ann.ok("POST", f"/ai/turns/{card['turn']}/approvals", {"call": card["id"], "approve": True})
    assert types(ann.events({"id": card["turn"]})) == [
        "start",
        "tool_call",
        "approval",
        "tool_result",
        "done",
    ]
    assert not exists(ann, name)


@either_revision
def test_a_call_that_was_corrected_on_the_site_is_asked_about_again(ann, mode):
    first, second = ann.save_flow()["name"], ann.save_flow()["name"]

    def correct():
        _, card = last_card(ann)
        ann.ok("PATCH", f"/ai/turns/{card['turn']}/calls/{card['id']}", {"arguments": {"name": second}})
        return "accept"

    user = User(correct, "accept")
    call(ann, "delete_flow", {"name": first}, mode=mode, elicitation_callback=user)
    assert second in user.asked[1] and exists(ann, first) and not exists(ann, second)


def test_an_answer_counts_once_and_only_for_its_own_call_and_user(ann, editor):
    name, other = ann.save_flow()["name"], ann.save_flow()["name"]
    asked = post(ann, "delete_flow", {"name": name}).json()["result"]
    answer = {"inputResponses": {key: {"action": "accept"} for key in asked["inputRequests"]}}
    assert (
        post(ann, "delete_flow", {"name": name}, **answer).json()["result"]["resultType"] == "input_required"
    )
    answer["requestState"] = asked["requestState"]
    for person, flow in [(editor, name), (ann, other)]:
        assert post(person, "delete_flow", {"name": flow}, **answer).json()["error"]["code"] == -32602
    assert exists(ann, name) and exists(ann, other)
    once, twice = (post(ann, "delete_flow", {"name": name}, **answer).json()["result"] for _ in range(2))
    assert once == twice and not once["isError"] and not exists(ann, name)


def test_calls_share_a_thread_until_the_user_chats_in_it(ann, provider, boiling):
    for _ in range(2):
        call(ann, "run_flow", boiling)
    [thread] = ann.ok("GET", "/ai/threads")["data"]
    assert thread["title"].startswith("MCP client: ")
    script = provider.script(says("It boiled."))
    assert ann.ask(script.prompt, thread["id"])[-1]["status"] == "completed"
    assert "212" in json.dumps(script.requests[0])
    call(ann, "run_flow", boiling)
    assert len(ann.ok("GET", "/ai/threads")["data"]) == 2


def test_words_added_on_the_site_are_answered_by_the_sites_model(ann, provider):
    call(ann, "delete_flow", {"name": ann.save_flow()["name"]})
    _, card = last_card(ann)
    script = provider.script(says("Because you asked."))
    ann.ok("POST", f"/ai/turns/{card['turn']}/steer", {"message": script.prompt})
    ann.ok("POST", f"/ai/turns/{card['turn']}/approvals", {"call": card["id"], "approve": False})
    until(lambda: ann.turn({"id": card["turn"]})["text"] == "Because you asked.", 20, "the answer")


def test_a_call_is_not_taken_for_one_that_the_sites_model_made_in_the_same_turn(ann, provider):
    first, second = ann.save_flow()["name"], ann.save_flow()["name"]
    call(ann, "delete_flow", {"name": first})
    _, card = last_card(ann)
    script = provider.script(calls("delete_flow", name=second))
    ann.ok("POST", f"/ai/turns/{card['turn']}/steer", {"message": script.prompt})
    ann.ok("POST", f"/ai/turns/{card['turn']}/approvals", {"call": card["id"], "approve": True})
    ann.events({"id": card["turn"]}, after=3, to="approval")
    assert (
        f"approve this first: Delete {second}" in call(ann, "delete_flow", {"name": second}).content[0].text
    )


async def test_calls_at_once_all_get_their_own_results(ann, boiling):
    async with connected(ann) as client:
        inputs = [boiling | {"inputs": {"celsius": 5 * n}} for n in range(6)]
        results = await asyncio.gather(*(client.call_tool("run_flow", each) for each in inputs))
    assert [each.structured_content["outputs"]["fahrenheit"] for each in results] == [32, 41, 50, 59, 68, 77]


def test_a_call_counts_toward_the_turns_a_minute(ann):
    call(ann, "list_flows")
    spent = f"TurnRate.objects.filter(user__username={ann.name!r}).update(started=100_000)"
    ann.server.shell(f"from ai.models import TurnRate\n{spent}")
    assert "turns a minute" in call(ann, "list_flows").content[0].text


def test_a_user_gets_only_their_own_tools(shop):  # noqa: F811
    assert post(shop.new_user(), "admin_list", {}).status_code == 403
    may_view = "user.user_permissions.set(Permission.objects.filter(codename='view_order'))"
    listed = tools(shop.new_user(staff=True, then=may_view))
    assert "admin_list" in listed and "admin_delete" not in listed


def test_a_long_preview_says_where_the_rest_is(clerk, orders):  # noqa: F811
    user, change = User("decline"), {"model": ORDER, "ids": orders.make(120), "values": {"status": "packed"}}
    call(clerk, "admin_change", change, elicitation_callback=user)
    assert len(user.asked[0]) < 4500 and "+Status: Packed" in user.asked[0]
    assert "only the beginning" in user.asked[0] and "?thread=" in user.asked[0]


def test_a_large_toolbox_is_searched_and_what_is_found_can_be_called(ann, searched):
    ann, name = ann.at(searched), ann.save_flow()["name"]
    assert list(tools(ann))[1:] == ["find_tools", "find_arguments", "call_found_read_tool", "call_found_tool"]
    best = call(ann, "find_tools", {"query": "delete a flow"}).structured_content["tools"][0]
    assert (best["name"], best["call_with"]) == ("delete_flow", "call_found_tool")
    assert "name" in best["input_schema"]["properties"]
    read = {"tool": "get_flow", "arguments": {"name": name}}
    assert call(ann, "call_found_read_tool", read).structured_content["name"] == name
    deletion = read | {"tool": "delete_flow"}
    assert "changes something" in call(ann, "call_found_read_tool", deletion).content[0].text
    call(ann, "call_found_tool", deletion, elicitation_callback=User("accept"))
    assert not exists(ann, name)


def test_a_part_of_a_search_comes_as_it_was_asked_for(ann, searched):
    found = call(ann.at(searched), "find_tools", {"query": "delete a flow", "_fields": ["description"]})
    assert not found.is_error and list(found.structured_content["tools"][0]) == ["description"]


def older_session(person, url):
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    opened = person.post(url, json=HELLO, headers=headers)
    return headers | {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}


@contextmanager
def deleting(person, url, name, headers):
    """The messages on the stream of an older client's call."""
    deletion = {"method": "tools/call", "params": {"name": "delete_flow", "arguments": {"name": name}}}
    with person.stream("POST", url, json={"jsonrpc": "2.0", "id": 2, **deletion}, headers=headers) as stream:
        assert stream.status_code == 200
        yield (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))


@pytest.mark.parametrize(
    "answer", [{"result": {"action": "accept"}}, {"error": {"code": -1, "message": "No"}}]
)
def test_an_older_client_may_send_each_request_to_another_process(ann, searched, answer):
    name, here, there = ann.save_flow()["name"], f"{ann.server.url}/mcp", f"{searched.url}/mcp"
    headers = older_session(ann, there)
    with deleting(ann, here, name, headers) as messages:
        reply = {"jsonrpc": "2.0", "id": next(messages)["id"], **answer}
        assert ann.post(there, json=reply, headers=headers).status_code == 202
        last = next(messages)
    assert last["id"] == 2 and last["result"]["isError"] == exists(ann, name) == ("error" in answer)


def test_an_older_client_with_too_many_questions_open_gets_the_link(ann, searched):
    url = f"{searched.url}/mcp"
    headers = older_session(ann, url)
    with deleting(ann, url, ann.save_flow()["name"], headers) as first:
        assert next(first)["method"] == "elicitation/create"
        with deleting(ann, url, ann.save_flow()["name"], headers) as second:
            assert "?thread=" in next(second)["result"]["content"][0]["text"]
