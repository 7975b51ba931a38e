"""Editing and regenerating make branches, and take back nothing."""

from ai.testing import calls, says
from tests.support import FLOW, text_in, unique
from tests.turns.helpers import stop


def page(person, thread):
    return person.ok("GET", f"/ai/threads/{thread}/turns")


def answered(person, *arguments, **fields):
    turn = person.start(*arguments, **fields)
    person.events(turn)
    return turn["id"]


def test_an_edit_goes_on_from_the_parent_and_the_old_branch_stays(viewer, provider):
    thread, script = viewer.thread(), provider.script(says("So."))
    one, two, three = (answered(viewer, f"{n} {script.prompt}", thread) for n in ("one", "two", "three"))
    edit = answered(viewer, f"edit {script.prompt}", thread, replaces=two)
    asked = [message["content"].split()[0] for message in script.requests[-1]["messages"][1::2]]
    assert asked == ["one", "edit"]
    assert [turn["versions"] for turn in page(viewer, thread)["data"]] == [[one], [two, edit]]

    assert viewer.ok("PATCH", f"/ai/threads/{thread}", {"head": two})["head"] == three
    assert page(viewer, thread)["resume"]["turn"] == edit
    four = answered(viewer, f"four {script.prompt}", thread)
    assert [turn["id"] for turn in page(viewer, thread)["data"]] == [one, two, three, four]
    assert len(script.requests[-1]["messages"]) == 8


def test_a_write_on_another_branch_is_shown_and_told(editor, provider):
    thread, name, again = editor.thread(), unique("flow"), provider.script(says("Again."))
    first = answered(
        editor, provider.script(calls("save_flow", name=name, **FLOW), says("Saved.")).prompt, thread
    )
    answered(editor, again.prompt, thread, replaces=first)
    (turn,) = page(editor, thread)["data"]
    assert name in turn["kept_changes"][0]
    assert "not undone: save_flow" in text_in(again.requests[0]["messages"][-1])


def test_a_refused_edit_changes_nothing(viewer, provider):
    thread = viewer.thread()
    first, elsewhere = answered(viewer, "First", thread), answered(viewer, "Elsewhere")
    path = f"/ai/threads/{thread}"
    assert viewer.post(f"{path}/turns", json={"message": "Hi", "replaces": elsewhere}).status_code == 404
    assert viewer.patch(path, json={"head": elsewhere}).status_code == 404
    running = viewer.start(provider.script(says("Busy", then_wait=30)).prompt, thread)
    assert viewer.post(f"{path}/turns", json={"message": "Hi", "replaces": first}).status_code == 409
    assert viewer.patch(path, json={"head": first}).status_code == 409
    stop(viewer, running)
    assert [turn["id"] for turn in page(viewer, thread)["data"]] == [first, running["id"]]


def test_a_question_joins_the_version_that_it_follows_and_hides_no_later_turn(viewer, provider):
    thread, prompt = viewer.thread(), provider.script(says("So.")).prompt
    one, two = (answered(viewer, prompt, thread) for _ in range(2))
    answered(viewer, prompt, thread, replaces=one)
    three, four = (answered(viewer, prompt, thread, follows=one) for _ in range(2))
    assert [turn["id"] for turn in page(viewer, thread)["data"]] == [one, two, three, four]
    refused = viewer.post(f"/ai/threads/{viewer.thread()}/turns", json={"message": prompt, "follows": one})
    assert refused.status_code == 422


def test_a_key_makes_one_thread_for_each_user_and_a_question_unarchives_it(viewer, editor, provider):
    body = {"key": unique("key")}
    first, again, others = (each.ok("POST", "/ai/threads", body)["id"] for each in (viewer, viewer, editor))
    assert first == again != others
    viewer.ok("PATCH", f"/ai/threads/{first}", {"archived": True})
    answered(viewer, provider.script(says("So.")).prompt, first)
    assert not viewer.ok("GET", f"/ai/threads/{first}")["archived"]
