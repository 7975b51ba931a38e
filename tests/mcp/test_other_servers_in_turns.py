"""Another server's tools in whole turns. The site's process learns of each server from its database."""

# ruff: noqa: F811  # The fixtures are imported.

import pytest

from ai.testing import calls, calls_together, says
from tests.mcp.other_server import other_server, wiki  # noqa: F401
from tests.support import free_port, of, unique, until
from tests.turns.helpers import change, decide, play, query, stop


@pytest.fixture
def name(server, wiki, viewer, provider):
    """That of the wiki, which a superuser has added."""
    name = unique("wiki")
    change(server, f"AddedMcpServer.objects.create(name={name!r}, url={wiki.url!r}, reads=['search'])")
    until(lambda: f"{name}_search" in play(viewer, provider, says("Hello."))[1].tool_names, 60)
    yield name
    change(server, "AddedMcpServer.objects.all().delete()\nMcpDefinition.objects.all().delete()")


def waiting_to_erase(person, provider, name):
    script = provider.script(calls(f"{name}_erase", words="Home"), says("Done."))
    turn = person.start(script.prompt)
    return turn, person.events(turn, to="approval")[-1], script


def test_a_read_runs_and_the_server_gets_nothing_that_opens_this_site(viewer, provider, wiki, name):
    events, script = play(viewer, provider, calls(f"{name}_search", words="returns"), says("Found."))
    assert of("tool_call", events)[0]["label"] == f"Search on {name}: returns"
    assert script.tool_results[0]["text"] == 'Did search with {"words": "returns"}'
    assert wiki.headers("authorization") == wiki.headers("cookie") == {None}
    assert viewer.token not in str(wiki.requests)


def test_a_write_waits_and_can_be_corrected_and_is_audited(server, viewer, provider, wiki, name):
    turn, call, _ = waiting_to_erase(viewer, provider, name)
    path = f"/ai/turns/{turn['id']}"
    card = viewer.ok("PATCH", f"{path}/calls/{call['id']}", {"arguments": {"words": "Old"}})
    assert not wiki.calls and '"Old"' in card["preview"]["text"]
    viewer.ok(
        "POST", f"{path}/approvals", {"call": call["id"], "approve": True, "revision": card["revision"]}
    )
    assert viewer.events(turn)[-1]["status"] == "completed" and wiki.calls == [("erase", {"words": "Old"})]
    audited = query(server, f"AuditRecord.objects.values_list('decision', 'outcome').get(pk={call['id']!r})")
    assert audited == ["approved", "ok"]


@pytest.mark.parametrize("edit", ["enabled=False", "audience='staff'", "url={url!r}"])
def test_an_approval_does_not_outlast_a_change_of_its_server(
    server, viewer, provider, wiki, other_server, name, edit
):
    turn, call, _ = waiting_to_erase(viewer, provider, name)
    elsewhere = other_server.add()
    change(server, f"AddedMcpServer.objects.update({edit.format(url=elsewhere.url)})")
    decide(viewer, turn, call)
    assert not of("tool_result", viewer.events(turn))[0]["ok"] and not wiki.calls and not elsewhere.calls


def test_a_server_that_is_down_is_told_of_once_to_the_user_and_to_the_model(server, viewer, provider, name):
    change(server, f"AddedMcpServer.objects.update(url='http://127.0.0.1:{free_port()}/mcp')")
    both = calls_together((f"{name}_search", {}), ("list_flows", {}))
    events, script = play(viewer, provider, both, says("Half done."))
    down = f"The server “{name}” cannot be reached."
    assert [each["detail"] for each in of("notice", events)] == [
        f"{down} Its tools are left out of this turn."
    ]
    assert down in script.requests[0]["messages"][0]["content"]
    assert [each["error"] if not each["ok"] else "" for each in of("tool_result", events)] == [down, ""]


@pytest.mark.parametrize(("tool", "state"), [("search", "failed"), ("erase", "unknown")])
def test_stop_does_not_wait_for_a_slow_call(viewer, provider, wiki, name, tool, state):
    wiki.answer = wiki.hang
    turn = viewer.start(provider.script(calls(f"{name}_{tool}"), says("Never.")).prompt)
    if tool == "erase":
        decide(viewer, turn, viewer.events(turn, to="approval")[-1])
    until(lambda: wiki.calls)
    stop(viewer, turn)
    assert viewer.events(turn)[-1]["status"] == "stopped" and wiki.given_up.wait(20)
    (card,) = viewer.ok("GET", f"/ai/turns/{turn['id']}/calls")["data"]
    assert card["state"] == state and "was stopped before" in card["error"]


def test_a_provider_that_gets_only_reads_or_no_tools_gets_no_more_from_a_server(
    server, viewer, provider, name
):
    try:
        change(server, "Provider.objects.update(tool_access='reads')")
        names = play(viewer, provider, says("Hello."))[1].tool_names
        assert f"{name}_search" in names and f"{name}_erase" not in names
        change(server, "Provider.objects.update(tool_access='none')")
        assert not play(viewer, provider, says("Hello."))[1].tool_names
    finally:
        change(server, "Provider.objects.update(tool_access='all')")
