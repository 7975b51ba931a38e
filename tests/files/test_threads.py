"""Files in a thread that goes on: on each protocol, and through retries, edits and the queue."""

import base64
import json
import threading

import pytest

from ai.testing import refuses, says
from tests.files.helpers import attach
from tests.files.samples import pdf, picture
from tests.turns.helpers import retry
from tests.turns.test_caching import breaks

PICTURE, PDF = picture(), pdf("Total 42")
ENCODED = [base64.b64encode(data).decode() for data in (PICTURE, PDF)]


@pytest.mark.parametrize(
    ("protocol", "kinds"), [("responses", ["input_image", "input_file"]), ("messages", ["image", "document"])]
)
def test_pictures_and_pdfs_go_as_they_are_and_stay_in_place(viewer, provider, set_provider, protocol, kinds):
    set_provider(protocol=protocol)
    script, thread = provider.script(says("Seen.")), viewer.thread()
    viewer.ask(script.prompt, thread, files=[attach(viewer, "a.png", PICTURE), attach(viewer, "b.pdf", PDF)])
    viewer.ask(script.prompt, thread)
    first, _ = script.requests
    blocks = (first.get("messages") or first["input"])[0]["content"][1::2]
    assert [block["type"] for block in blocks] == kinds and breaks(script.requests) == 0
    assert all(data in json.dumps(block) for data, block in zip(ENCODED, blocks, strict=True))


@pytest.mark.parametrize("protocol", ["responses", "messages"])
def test_a_model_that_refuses_a_picture_still_gets_the_pdf(viewer, provider, set_provider, protocol):
    set_provider(protocol=protocol)
    script = provider.script(refuses(400, "This model does not support image input."), says("Seen."))
    turn = viewer.start(script.prompt, files=[attach(viewer, "a.png", PICTURE), attach(viewer, "b.pdf", PDF)])
    assert viewer.events(turn)[-1]["status"] == "completed"
    assert [data in json.dumps(script.requests[-1]) for data in ENCODED] == [False, True]
    assert viewer.turn(turn)["notices"] == ["“a.png” was left out: this model cannot see that picture."]


def test_a_retry_and_a_new_version_of_that_retry_keep_the_files(viewer, provider):
    script = provider.script(refuses(400, "No."), says("Seen."))
    failed = viewer.start(script.prompt, files=[attach(viewer, "a.txt", b"Forty pears.")])
    assert viewer.events(failed)[-1]["status"] == "failed"
    again = retry(viewer, failed)
    viewer.events(again)
    viewer.ask(script.prompt, failed["thread"], replaces=again["id"])
    assert ["Forty pears." in json.dumps(request) for request in script.requests] == [True] * 3


def test_a_queued_question_keeps_its_files(viewer, provider):
    go_on = threading.Event()
    script = provider.script(says("First.", go_on), says("Seen."))
    thread, file = viewer.start(script.prompt)["thread"], attach(viewer, "a.txt", b"Forty pears.")
    queued = viewer.start(script.prompt, thread, files=[file], queue=True)
    go_on.set()
    assert viewer.events(queued)[-1]["status"] == "completed"
    assert "Forty pears." in script.requests[-1]["messages"][-1]["content"]


def test_a_thread_goes_on_after_a_file_with_no_words_that_never_fitted(viewer, provider):
    script = provider.script(refuses(400, "The prompt is too long."))
    turn = viewer.start("", files=[attach(viewer, "a.txt", script.prompt.encode())])
    assert "too long" in viewer.events(turn)[-2]["detail"]
    following = provider.script(says("Still here."))
    viewer.ask(following.prompt, turn["thread"])
    assert "a.txt" in following.requests[0]["messages"][1]["content"]
