"""One decision for many changes, corrections, and undoing a turn. Some run with both SDK clients."""

import json
import threading
from contextlib import closing

import pytest

from ai.sdk import Assistant, Conflict, Invalid, TurnFailed
from ai.testing import calls, calls_together, says
from tests.changes.conftest import CHANGE, ORDER, in_the_admin, one_by_one, waiting
from tests.support import of, text_in, until
from tests.turns.helpers import query


@pytest.fixture
def assistant(connect, clerk):
    return connect(clerk)


@pytest.fixture
def client(clerk):
    with Assistant(clerk.server.url, token=clerk.token) as client:
        yield client


def test_a_rounds_calls_are_decided_together_and_undone_newest_first(assistant, provider, orders):
    ids = orders.make(4)
    turn, waits, script = waiting(assistant, provider, one_by_one(ids))
    turn.deny(waits[0], reason="That one is on hold")
    turn.approve(waits[1:])
    turn.run()
    assert orders.values() == ["open", "packed", "packed", "packed"]
    assert script.tool_results[0]["error"].endswith("Their reason: That one is on hold")
    orders.set(ids[2], status="cancelled")
    undone = turn.undo()
    assert (undone.undone, list(undone.refused)) == ([waits[3], waits[1]], [waits[2]])
    assert orders.values() == ["open", "open", "cancelled", "open"]
    assert [call.undone for call in turn.calls()] == [False, True, False, True] and turn.undo().undone == []


def test_unticked_rows_are_left_out_and_the_model_and_the_record_know(assistant, provider, orders, shop):
    turn, (call,), script = waiting(assistant, provider, in_the_admin(orders.make(3)))
    with pytest.raises(Invalid, match="deny the call"):
        turn.approve(call, skip_rows={call: [0, 1, 2]})
    turn.approve(call, skip_rows={call: [1]})
    turn.run()
    assert orders.values() == ["packed", "open", "packed"]
    assert script.tool_results[0]["_left_out_since_the_user_unticked_them"] == ["Order of Buyer 1"]
    recorded = query(
        shop, f"list(AuditRecord.objects.filter(pk={call!r}).values_list('unticked', 'by_user'))"
    )
    assert recorded == [[["Order of Buyer 1"], True]]


def test_a_correction_is_shown_again_and_a_stale_tab_approves_nothing(
    assistant, provider, orders, clerk, shop
):
    (id,) = orders.make(1)
    turn, (call,), script = waiting(assistant, provider, one_by_one([id], note="Outside"))
    with pytest.raises(Invalid, match="status must be one of"):
        turn.correct(call, {"id": id, "status": "lost"})
    assert "+Note: Next door" in turn.correct(call, {"id": id, "note": "Next door"}).preview["diff"]
    assert (
        clerk.post(f"/ai/turns/{turn.id}/approvals", json={"call": call, "approve": True}).status_code == 409
    )
    turn.approve(call)
    turn.run()
    assert orders.values("note") == ["Next door"]
    assert script.tool_results[0]["_the_user_changed_the_arguments_to"]["note"] == "Next door"
    with pytest.raises(Conflict):
        turn.correct(call, {"id": id, "note": "Too late"})
    with closing(shop.new_user(superuser=True).sign_in()) as root:
        page = root.get(f"/admin/ai/auditrecord/{call}/change/").text
    assert all(words in page for words in ("Outside", "Next door", "Decided by", clerk.name))


def test_a_decision_takes_all_its_calls_or_none_also_over_the_websocket(client, provider, orders, clerk):
    turn, waits, _ = waiting(client, provider, one_by_one(orders.make(3)))
    path = f"/ai/turns/{turn.id}/approvals"
    for body in ({"calls": []}, {"call": waits[0], "calls": waits}, {"calls": waits, "deny": waits[:1]}):
        assert clerk.post(path, json={"approve": True, **body}).status_code == 422
    turn.deny(waits[2])
    assert clerk.post(path, json={"approve": True, "calls": waits}).status_code == 409
    with clerk.socket() as socket:
        socket.say("approve", turn=turn.id, approve=True, calls=[waits[1]], deny=[waits[0]])
        clerk.events({"id": turn.id})
    assert orders.values() == ["open", "packed", "open"]


def test_two_calls_on_one_row_do_not_make_each_other_stale(client, provider, orders):
    (id,) = orders.make(1)
    both = calls_together((CHANGE, {"id": id, "status": "packed"}), (CHANGE, {"id": id, "note": "Hurry"}))
    turn, waits, _ = waiting(client, provider, both)
    turn.approve(waits)
    turn.run()
    assert (orders.values(), orders.values("note")) == (["packed"], ["Hurry"])
    assert turn.undo().refused == {} and (orders.values(), orders.values("note")) == (["open"], [""])


def test_a_partial_undo_names_the_rows_and_the_model_knows_of_it(client, provider, orders):
    ids = orders.make(3)
    turn, (call,), _ = waiting(client, provider, in_the_admin(ids))
    turn.run(on_approval=lambda approval: True)
    orders.set(ids[0], status="cancelled")
    assert (
        turn.undo()
        .refused[call]
        .startswith("2 of 3 rows were restored. Order of Buyer 0: It was changed again")
    )
    later = provider.script(says("So."))
    client.thread_resume(turn.thread_id).turn(later.prompt).run()
    assert 'for ["Order of Buyer 1", "Order of Buyer 2"] only' in text_in(later.requests[0]["messages"][-1])
    orders.set(ids[0], status="packed")
    assert turn.undo().undone == [call] and orders.values() == ["open"] * 3


def test_a_deletion_is_reported_as_not_undone(client, provider, orders):
    turn, (call,), _ = waiting(client, provider, calls("admin_delete", model=ORDER, ids=orders.make(1)))
    turn.run(on_approval=lambda approval: True)
    assert turn.undo().refused == {call: "A deletion cannot be undone."}


def test_an_undo_that_a_crash_cut_short_is_finished_by_asking_again(client, provider, orders, clerk, shop):
    turn, (call,), _ = waiting(client, provider, in_the_admin(orders.make(60)))
    turn.run(on_approval=lambda approval: True)
    doomed = shop.another()
    with Assistant(doomed.url, token=clerk.token, retry_for=0) as there:
        undoing = threading.Thread(target=pytest.raises, args=[Exception, there.turn_resume(turn.id).undo])
        undoing.start()
        until(lambda: "open" in orders.values(), 30, "the first row")
        doomed.kill()
        undoing.join()
    assert "packed" in orders.values()
    assert turn.undo().undone == [call] and set(orders.values()) == {"open"}


def test_a_turn_that_runs_out_of_rounds_says_what_it_changed_and_can_go_on(client, provider, orders, clerk):
    turn, _, _ = waiting(client, provider, *(one_by_one([id]) for id in orders.make(5)))
    with pytest.raises(TurnFailed, match="It had made 4 changes by then") as failure:
        turn.run(on_approval=lambda approval: True)
    assert [title.partition(":")[0] for title in failure.value.result.changes] == ["Change order"] * 4
    assert turn.retry().run(on_approval=lambda approval: True).text == "Done." and set(orders.values()) == {
        "packed"
    }


def test_a_stopped_turn_ends_with_what_it_changed(client, provider, orders, clerk):
    first, second = orders.make(2)
    turn, (call,), _ = waiting(client, provider, in_the_admin([first]), in_the_admin([second]))
    turn.approve(call)
    turn.run()
    turn.stop()
    assert of("done", clerk.events({"id": turn.id}))[0]["changes"] == ["Changed Order of Buyer 0"]


def test_a_user_whom_the_site_does_not_allow_finds_every_door_shut(shop):
    customer = shop.new_user()
    assert customer.get("/ai/threads").status_code == 403
    assert customer.get("/flows").status_code == 200  # The site's own API takes the token all the same.
    with customer.socket() as socket:
        assert "does not offer" in json.dumps(socket.frame())
    with closing(customer.sign_in()) as visitor:
        assert [visitor.get(path).status_code for path in ("/", "/panel/", "/tokens/")] == [403] * 3
        assert "<ai-panel" not in visitor.get("/flows/").text
