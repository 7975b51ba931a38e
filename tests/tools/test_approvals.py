"""Previews, running exactly what was shown, changes and undo."""

import json

import pytest

from ai.tools import Change, Operation, Preview, Step, ToolError, diff

EDIT = {"name": "plan", "title": "The plan", "text": "New"}


def changed_lines(text):
    return [line for line in text.split("\n") if line[0] in "+-"]


def test_the_default_preview_shows_the_difference_and_writes_nothing(offer, model, notes):
    offer("save_note")
    preview = model.preview("save_note", **EDIT).preview
    assert preview["title"] == "Save note: The plan"
    assert changed_lines(preview["diff"]) == ["-Text: Old", "+Text: New"]
    assert notes.NOTES["plan"]["text"] == "Old"


def test_an_approved_call_sends_the_etag_that_was_shown_and_reports_its_change(offer, model, notes):
    offer("save_note")
    shown, etag = model.preview("save_note", **EDIT), notes.etag("plan")
    result = model.call("save_note", shown, **EDIT)
    assert [request.headers["If-Match"] for request in notes.SEEN] == [etag]
    assert changed_lines(result.change["diff"]) == ["-Text: Old", "+Text: New"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("save_note", EDIT), ("delete_note", {"name": "plan"}), ("shout_note", {"name": "plan"})],
)
def test_a_call_does_not_run_if_the_thing_changed_after_its_preview(offer, model, notes, tool, arguments):
    offer(tool)
    shown = model.preview(tool, **arguments)
    notes.NOTES["plan"]["text"] = "A colleague's"
    assert "changed after the preview" in model.call(tool, shown, **arguments).error
    assert notes.NOTES["plan"]["text"] == "A colleague's"


def test_a_thing_that_appeared_after_the_preview_is_not_overwritten(offer, model, notes):
    offer("save_note")
    shown = model.preview("save_note", name="new", title="Mine")
    notes.NOTES["new"] = {"title": "Theirs", "text": ""}
    assert not model.call("save_note", shown, name="new", title="Mine").ok
    assert notes.NOTES["new"]["title"] == "Theirs"


def test_a_change_at_the_last_moment_is_caught_by_the_etag(offer, model, notes):
    offer(Operation("save_note", before=lambda call: notes.NOTES["plan"].update(text="Just now")))
    assert (
        "changed after the preview"
        in model.call("save_note", model.preview("save_note", **EDIT), **EDIT).error
    )
    assert notes.NOTES["plan"]["text"] == "Just now"


def test_an_approval_covers_only_the_arguments_that_were_previewed(offer, model, notes):
    offer(Operation("save_note", preview=lambda call: Preview("Save it")))
    assert not model.call("save_note", model.preview("save_note", **EDIT), **{**EDIT, "text": "Other"}).ok
    assert notes.NOTES["plan"]["text"] == "Old"


def test_a_call_that_cannot_run_gives_a_failure_instead_of_a_preview(offer, model):
    offer(
        Operation(
            "delete_note", preview=lambda call: call.api("get_note", **call.arguments).raise_for_status()
        )
    )
    assert "'name' is a required property" in model.preview("delete_note").error
    assert model.preview("delete_note", name="missing").error == "No such note. (404 Not Found)"


def test_a_long_preview_is_cut_but_a_change_in_the_hidden_part_still_counts(offer, model, notes):
    def preview(call):
        return Preview("語" * 9999, "\1" * 99999, "+😀" * 99999 + notes.NOTES["plan"]["text"])

    offer(Operation("delete_note", preview=preview))
    shown = model.preview("delete_note", name="plan")
    assert len(json.dumps(shown.preview)) <= 100 * 1024
    assert shown.preview["diff"].endswith("(too long to show in full)")
    notes.NOTES["plan"]["text"] = "Changed"
    assert not model.call("delete_note", shown, name="plan").ok


def test_a_get_that_is_listed_as_a_write_is_not_run_for_a_preview(offer, model, notes):
    offer(Operation("who_am_i", reads=False))
    assert model.preview("who_am_i").preview["title"] == "Who am i"
    assert notes.SEEN == []


def read_note(call):
    return call.api("get_note", name=call.arguments["name"]).data


def undo_by_etag(call, before, answer):
    back = Step("save_note", {"name": call.arguments["name"], **before}, if_match=answer.etag)
    return Change("Saved", diff(before["text"], answer.data["text"]), [back])


def undo_by_reading(call, before, answer):
    name = {"name": call.arguments["name"]}
    return Change(
        "Saved", undo=[Step("get_note", name, expect=answer.data), Step("save_note", name | before)]
    )


@pytest.mark.parametrize("change", [undo_by_etag, undo_by_reading])
def test_an_undo_restores_the_thing_unless_it_changed_since(offer, model, notes, change):
    offer(Operation("save_note", before=read_note, change=change))
    assert model.undo(model.call("save_note", **EDIT)).ok
    assert notes.NOTES["plan"]["text"] == "Old"

    result = model.call("save_note", **EDIT)
    notes.NOTES["plan"]["text"] = "A colleague's"
    assert model.undo(result).error == "It was changed again since then, so this can no longer be undone."
    assert notes.NOTES["plan"]["text"] == "A colleague's"


def test_an_undo_has_only_the_rights_that_its_user_has_now(offer, model, user):
    offer(Operation("save_note", before=read_note, change=undo_by_etag))
    result = model.call("save_note", **EDIT)
    type(user).objects.filter(pk=user.pk).update(is_staff=False)
    assert model.undo(result).error == "Only staff may write. (403 Forbidden)"


def test_an_undo_that_stops_halfway_says_so(offer, model):
    steps = [Step("delete_note", {"name": "plan"}), Step("get_note", {"name": "plan"})]
    offer(Operation("save_note", change=lambda *_: Change("Saved", undo=steps)))
    assert model.undo(model.call("save_note", **EDIT)).error.startswith("It was only partly undone.")


def test_a_write_that_succeeded_is_reported_so_even_if_its_hook_fails(offer, model, notes, caplog):
    def change(call, before, answer):
        raise KeyError(call.arguments["text"])

    offer(Operation("save_note", change=change))
    result = model.call("save_note", **{**EDIT, "text": "Private words"})
    assert (result.ok, result.change, notes.NOTES["plan"]["text"]) == (True, None, "Private words")
    assert ("KeyError" in caplog.text, "Private words" in caplog.text) == (True, False)


def test_a_hook_can_refuse_a_call_before_it_runs(offer, model, notes):
    def before(call):
        raise ToolError("Not on Fridays.")

    offer(Operation("delete_note", before=before))
    assert (model.call("delete_note", name="plan").error, "plan" in notes.NOTES) == ("Not on Fridays.", True)
