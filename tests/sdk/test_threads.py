"""Threads, and the errors that a program can meet."""

import inspect
import subprocess
import sys

import pytest

from ai import sdk
from ai.testing import says
from tests.support import ROOT, free_port, unique


def test_a_thread_is_read_renamed_archived_and_deleted(assistant, provider):
    thread, script, title = assistant.thread_start("First"), provider.script(says("Hi")), unique("title")
    turn = thread.turn(f"{script.prompt} \ud83d\0")
    turn.run()
    assert assistant.thread_resume(thread.id).read() == [
        sdk.ThreadMessage(role="user", content=f"{script.prompt} \ufffd", turn_id=turn.id),
        sdk.ThreadMessage(role="assistant", content="Hi", turn_id=turn.id),
    ]
    thread.rename(title)
    thread.archive()
    assert (thread.title, thread.archived, list(assistant.thread_list(title))) == (title, True, [])
    assert [each.id for each in assistant.thread_list(title, archived=True)] == [thread.id]
    [found] = assistant.thread_list(f"{title} hI", archived=None)
    assert (found.match.turn_id, found.match.snippet, found.match.marks) == (turn.id, "Hi", ((0, 2),))
    thread.unarchive()
    assert [each.id for each in assistant.thread_list(title)] == [thread.id]
    thread.delete()
    with pytest.raises(sdk.NotFound):
        thread.delete()


@pytest.fixture(scope="module")
def prolific(server, provider):
    """A user with more than a page of threads, the oldest of which has more than a page of messages."""
    person, prompt = server.new_user(), provider.script(says("Hi")).prompt
    threads = [person.thread() for _ in range(55)]
    questions = [f"{prompt} {number}" for number in range(55)]
    for question in questions:
        person.ask(question, threads[0])
    return person, threads, questions


def test_lists_go_through_every_page(connect, prolific):
    person, threads, questions = prolific
    assert (
        person.ok("GET", "/ai/threads")["next"]
        and person.ok("GET", f"/ai/threads/{threads[0]}/messages")["next"]
    )
    assistant = connect(person)
    assert [thread.id for thread in assistant.thread_list()] == [threads[0], *threads[:0:-1]]
    messages = assistant.thread_resume(threads[0]).read()
    assert [message.content for message in messages if message.role == "user"] == questions


def test_a_key_gives_the_same_turn_and_replaces_makes_a_branch(assistant, provider):
    thread, script = assistant.thread_start(), provider.script(says("One"), says("Two"))
    first = thread.turn(script.prompt, key="k").run()
    assert thread.turn(script.prompt, key="k").id == first.id
    thread.turn(script.prompt, replaces=first.id).run()
    assert [message.content for message in thread.read()] == [script.prompt, "Two"]


def test_refusals_are_typed(connect, assistant, viewer):
    thread = assistant.thread_start()
    with pytest.raises(sdk.Invalid, match="no model"):
        thread.turn("Hi", model="missing")
    with pytest.raises(sdk.Invalid, match="JSON"):
        thread.turn("Hi", output_schema={"enum": {1}})
    with pytest.raises(sdk.TooLarge):
        thread.turn("x" * 200_001)
    with pytest.raises(sdk.NotSignedIn):
        connect(viewer, token="wrong").models()
    for thread_id in (thread.id, "", "..", "../models", "a?b"):
        with pytest.raises(sdk.NotFound):
            connect(viewer).thread_resume(thread_id)


def test_a_bad_address_or_token_is_named_and_the_token_is_never_shown(connect, viewer):
    with pytest.raises(sdk.Invalid, match="address"):
        connect(viewer, "127.0.0.1:8000")
    with pytest.raises(sdk.NotSignedIn) as caught:
        connect(viewer, token="secret\nmore")
    assert "secret" not in str(caught.value)
    with pytest.raises(sdk.NotFound, match="address"):
        connect(viewer, f"{viewer.server.url}/elsewhere").models()
    with pytest.raises(sdk.Unreachable, match="Start the server"):
        connect(viewer, f"http://127.0.0.1:{free_port()}", retry_for=0.1).models()


def test_the_address_may_be_the_apis_and_loopback_takes_no_proxy(connect, viewer, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert connect(viewer, f" {viewer.server.url}/api/v1/ ").models().data[0].id == "m"


@pytest.mark.parametrize("name", ["Assistant", "Thread", "Turn"])
def test_both_clients_have_the_same_methods(name):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: list(inspect.signature(each).parameters) for name, each in found if name[0] != "_"}

    assert methods(getattr(sdk, name)) == methods(getattr(sdk, f"Async{name}"))


def test_the_sdk_needs_only_httpx():
    program = "import sys; sys.modules.update(django=None, aiohttp=None, orjson=None); from ai.sdk import *"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=False).returncode == 0
