"""Retries, fallbacks, and what a provider's errors teach."""

import json
import threading
from dataclasses import replace
from functools import partial

import pytest

from ai.testing import HANG_UP, Reply, ScriptedProvider, calls, calls_together, chunk, refuses, says
from tests.support import free_port, of, text, until
from tests.turns.helpers import change, decide, goes_on, query, stop, tool_names


@pytest.fixture(scope="module")
def person(own_site):
    return own_site.new_user()


@pytest.fixture
def add_provider(own_site):
    """Adds a provider with one model of the same name. `fields` is Python."""

    def add(name, url, fields=""):
        change(
            own_site, f"Provider.objects.create(name={name!r}, model={name!r}, api_base={url!r}, {fields})"
        )

    yield add
    change(own_site, "Provider.objects.exclude(model='m').delete()")


def test_a_busy_provider_is_asked_again_when_it_says(viewer, provider):
    script = provider.script(refuses(429, "Slow down", {"Retry-After": "1"}), Reply([HANG_UP]), says("Now."))
    assert text(viewer.ask(script.prompt)) == "Now."
    assert script.times[1] - script.times[0] >= 1


@pytest.mark.parametrize(
    "reply",
    [
        refuses(401, "Incorrect API key: sk-usual-key-0000"),
        refuses(429, "No credit", code="insufficient_quota"),
        refuses(429, "Tomorrow", {"Retry-After": "86400"}),
        Reply([chunk({"content": "Half"}), 0.05, HANG_UP]),
    ],
    ids=["bad-key", "empty-account", "too-long-a-wait", "after-output"],
)
def test_some_failures_are_not_tried_again(viewer, provider, reply):
    script = provider.script(reply)
    turn = viewer.start(script.prompt)
    events = viewer.events(turn)
    assert (events[-1]["status"], len(script.requests)) == ("failed", 1)
    assert "sk-usual-key-0000" not in str(events)
    assert goes_on(viewer, provider, turn)


def test_stop_ends_the_wait_between_tries(viewer, provider):
    script = provider.script(refuses(429, "Later", {"Retry-After": "100"}))
    turn = viewer.start(script.prompt)
    until(lambda: script.requests, 10, "the request")
    stop(viewer, turn)
    assert viewer.events(turn)[-1]["status"] == "stopped"


def test_comments_do_not_keep_a_silent_provider_alive(server, provider, second):
    events = server.new_user().at(second).ask(provider.script(Reply([b": wait\n\n", 0.2] * 250)).prompt)
    detail = of("error", events)[0]["detail"]
    assert "sent nothing of an answer" in detail
    assert "AI_IDLE_TIMEOUT" not in detail
    assert "AI_IDLE_TIMEOUT" in second.output()


def test_only_a_superuser_is_told_to_change_the_provider(viewer, root, provider):
    for person, advice in ((viewer, "tell an administrator if it keeps happening."), (root, "settings.")):
        events = person.ask(provider.script(refuses(404, "No such model.")).prompt)
        assert of("error", events)[0]["detail"].endswith(advice)


def test_after_three_retries_the_fallback_answers_for_the_rest_of_the_turn(person, provider, add_provider):
    with ScriptedProvider() as busy:
        add_provider("busy", busy.url, "fallback=Provider.objects.get(model='m')")
        last_try, go_on = threading.Event(), threading.Event()
        script = provider.script(calls("list_flows"), says(go_on, "From the fallback."))
        refusal = refuses(503, "Overloaded")
        slow_refusal = replace(refusal, writes=[last_try, *refusal.writes])
        refused = busy.script(refusal, refusal, refusal, slow_refusal, prompt=script.prompt)
        turn = person.start(script.prompt, model="busy")
        wait = partial(person.ok, "GET", f"/ai/turns/{turn['id']}/wait")
        until(lambda: wait() == {"cause": "retry", "model": "busy"}, 20, "the retries")
        last_try.set()
        until(lambda: wait() == {"cause": "fallback", "model": "m"}, 20, "the fallback")
        go_on.set()
        assert text(person.events(turn)) == "From the fallback."
        assert wait()["cause"] is None
    assert (len(refused.requests), refused.keys[0], script.requests[0]["model"]) == (4, None, "m")


def test_fallbacks_in_a_ring_end(own_site, person, provider, add_provider):
    add_provider("one", provider.url)
    add_provider("two", provider.url, "fallback=Provider.objects.get(name='one')")
    change(own_site, "Provider.objects.filter(name='one').update(fallback=Provider.objects.get(name='two'))")
    script = provider.script(refuses(429, "Tomorrow", {"Retry-After": "86400"}))
    assert person.ask(script.prompt, model="one")[-1]["status"] == "failed"
    assert [request["model"] for request in script.requests] == ["one", "two"]


def test_a_refused_field_is_dropped_and_that_is_remembered(person, provider, add_provider):
    add_provider("strict", provider.url)
    refusal = refuses(400, "Unrecognized request argument supplied: stream_options")
    script = provider.script(lambda body: refusal if "stream_options" in body else says("Fine."))
    assert [text(person.ask(script.prompt, model="strict")) for _ in range(2)] == ["Fine."] * 2
    assert ["stream_options" in request for request in script.requests] == [True, False, False]


def test_users_pick_among_enabled_models(person, provider, add_provider):
    add_provider("more", provider.url, "more_models='m\\nlarge'")
    add_provider("off", f"http://127.0.0.1:{free_port()}", "enabled=False")
    assert [model["id"] for model in person.ok("GET", "/ai/models")["data"]] == [
        "m",
        "more",
        "m@more",
        "large",
    ]
    refused = person.post(f"/ai/threads/{person.thread()}/turns", json={"message": "Hi", "model": "off"})
    assert refused.status_code == 422
    assert "large" in refused.json()["detail"]


def test_reasoning_goes_back_only_to_the_model_that_made_it(person, provider, add_provider):
    add_provider("other", provider.url)
    thread, later = person.thread(), provider.script(says("So."))
    person.ask(
        provider.script(calls_together(("list_flows", {}), reasoning="My secret plan"), says("Hm.")).prompt,
        thread,
    )
    for model in ("m", "other"):
        person.ask(later.prompt, thread, model=model)
    assert ["My secret plan" in json.dumps(request) for request in later.requests] == [True, False]


def test_a_model_limited_to_reads_cannot_write_by_naming_a_tool(person, provider, add_provider, tmp_path):
    add_provider("small", provider.url, "tool_access='reads'")
    script = provider.script(calls("append_line", path=str(tmp_path / "lines")), says("No."))
    assert not of("tool_result", person.ask(script.prompt, model="small"))[0]["ok"]
    assert tool_names(script.requests[0]) == ["list_flows", "slow_first_read", "hold_connection"]
    assert not (tmp_path / "lines").exists()


def test_a_thread_goes_on_past_a_context_that_is_learned_from_errors(own_site, person, add_provider):
    with ScriptedProvider(default=says("A summary of old turns.")) as small:
        add_provider("small", small.url)
        small.context_characters, thread = 30_000, person.thread()
        for n in range(12):
            script = small.script(says(f"Answer {n}."))
            assert (
                text(person.ask(f"{'word ' * 1000}{script.prompt}", thread, model="small")) == f"Answer {n}."
            )
        assert not small.faults
    system, *rest = script.requests[-1]["messages"]
    assert "Summary of the earlier conversation" in system["content"]
    assert "Answer 10." in str(rest)
    assert len(person.ok("GET", f"/ai/threads/{thread}/messages")["data"]) == 24
    assert query(own_site, f"Thread.objects.get(pk={thread!r}).context_tokens['small']") < 12_000


def test_a_stated_limit_is_believed_and_an_estimates_error_stays_with_its_thread(
    own_site, person, add_provider
):
    too_long = refuses(
        400, "This model's maximum context length is 32000 tokens.", code="context_length_exceeded"
    )
    with ScriptedProvider(default=says("So.")) as small:
        add_provider("small", small.url)
        dense, other = person.thread(), person.thread()
        for thread in (dense, other) * 4:
            person.ask("word " * 3000, thread, model="small")
        assert text(person.ask(small.script(too_long, says("Fits.")).prompt, dense, model="small")) == "Fits."
        person.ask((script := small.script(says("So."))).prompt, other, model="small")
    assert str(script.requests[0]["messages"]).count("word ") >= 4 * 2999
    assert query(own_site, "Provider.objects.get(name='small').learned['small']['context_tokens']") == 32_000


def test_one_message_that_can_never_fit_teaches_nothing_and_spoils_nothing(own_site, person, add_provider):
    with ScriptedProvider() as small:
        add_provider("small", small.url)
        small.context_characters, thread = 30_000, person.thread()
        assert "context" in of("error", person.ask("word " * 20_000, thread, model="small"))[0]["detail"]
        assert query(own_site, "Provider.objects.get(name='small').learned") == {}
        assert person.ask("Shorter, then.", thread, model="small")[-1]["status"] == "completed"


@pytest.mark.parametrize("edited", [True, False], ids=["edited", "left-in-the-thread"])
def test_a_paste_that_failed_costs_its_thread_no_history(person, add_provider, edited):
    with ScriptedProvider() as small:
        add_provider("small", small.url)
        small.context_characters, thread, edit = 30_000, person.thread(), small.script(says("So."))
        for question in ("One", "Two", "Three", "word " * 20_000):
            last = person.ask(question, thread, model="small")[0]["turn"]
        person.ask(edit.prompt, thread, model="small", replaces=last if edited else None)
    assert [message["content"] for message in edit.requests[0]["messages"][1:6:2]] == ["One", "Two", "Three"]


def test_the_previous_turn_stays_even_in_a_tight_context(person, add_provider):
    with ScriptedProvider() as small:
        add_provider("small", small.url)
        small.context_characters, thread = 3200, person.thread()
        for n in range(8):
            script = small.script(says(f"Answer {n}."))
            assert (
                text(person.ask(f"{'word ' * 160}{script.prompt}", thread, model="small")) == f"Answer {n}."
            )
            assert not n or f"Answer {n - 1}." in str(script.requests[-1]["messages"][1:])


def test_an_open_turn_follows_a_new_default_model_unless_its_own_was_picked(
    own_site, person, provider, tmp_path
):
    ask_first = calls("append_if_approved", path=str(tmp_path / "lines"))
    turns = [
        person.start(provider.script(ask_first, says("So.")).prompt, model=model) for model in (None, "m")
    ]
    approvals = [person.events(turn, to="approval")[-1] for turn in turns]
    change(own_site, "Provider.objects.update(model='newer')")
    try:
        for turn, approval in zip(turns, approvals, strict=True):
            decide(person, turn, approval)
        assert [person.events(turn)[-1]["status"] for turn in turns] == ["completed", "failed"]
    finally:
        change(own_site, "Provider.objects.update(model='m')")
