"""What a release stored opens whole, and can be gone on with. CI runs this on SQLite and on PostgreSQL."""

import contextlib
import json

import pytest

from ai.testing import calls, refuses, says
from tests.support import Person, Server, of, text
from tests.turns.helpers import change, query

# The rows only get older.
FOR_EVER = {"AI_APPROVAL_TIMEOUT": str(100 * 365 * 86_400), "AI_AUDIT_RETENTION_DAYS": "0"}
MESSAGES = """import json
from django.db import connection
from django.db.migrations.loader import MigrationLoader
model = MigrationLoader(connection).project_state(("ai", "0001_initial")).apps.get_model("ai", "Message")
rows = model.objects.order_by("pk").values("role", "content", "reasoning", "tool_calls", "echo")
print(json.dumps(list(rows), sort_keys=True))
"""


@pytest.fixture(scope="module")
def read(release, provider):
    """A release's file, with the scripted provider where its own once was."""
    once = json.loads((release / "seen.json").read_text(encoding="utf-8"))["provider"]["address"]
    return lambda name: (release / name).read_text(encoding="utf-8").replace(once, provider.url.split("/")[2])


@pytest.fixture(scope="module")
def seen(read):
    return json.loads(read("seen.json"))


@pytest.fixture(scope="module")
def upgraded(read, seen, tmp_path_factory):
    """Today's site on the release's database, and what it answered before any test changed that."""
    site = Server(tmp_path_factory.mktemp("upgraded"), **seen["settings"], **FOR_EVER)
    (site.data / "database.json").write_text(read("database.json"), encoding="utf-8")
    try:
        site.shell(
            f"from tests.promises.restore import restore; restore({str(site.data / 'database.json')!r})"
        )
        person = Person(site.start(), **seen["user"])
        yield person, {path: person.ok("GET", path) for path in seen["answers"]}
    finally:
        site.close()


@pytest.fixture
def person(upgraded):
    return upgraded[0]


def as_released(today, released):
    """Today's value without the fields that were added since."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: as_released(today[key], released[key]) for key in released if key in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(as_released, today, released))
    return today


def test_the_api_answers_as_the_release_did(upgraded, seen):
    assert as_released(upgraded[1], seen["answers"]) == seen["answers"]


def test_the_migration_has_indexed_the_chats(read, tmp_path):
    site = Server(tmp_path)
    (site.data / "database.json").write_text(read("database.json"), encoding="utf-8")
    with contextlib.closing(site):
        found = site.shell(f"""
from tests.promises.restore import restore; restore({str(site.data / "database.json")!r})
call_command("migrate", verbosity=0)
from ai.models import Message, db
from ai.models.search import full_text, words
turn = Message.objects.filter(search_text__contains="你好").first().turn
with db.snapshot():
    blocks = full_text.blocks_with(turn.user_id, words.terms_to_find("grusse"))
print(turn.thread_id in [block.thread for block in blocks])
""")
    assert found.strip() == "True"


def test_a_turns_events_are_told_again(person, seen):
    for turn in seen["turns"].values():
        told = person.events(turn, to=turn["events"][-1]["type"], skips=True)
        assert as_released(whole(told), whole(turn["events"])) == whole(turn["events"])


def whole(events):
    """Pieces are pruned in time."""
    return [event for event in events if event["type"] not in ("delta", "reasoning")]


def test_the_user_signs_in_with_their_password(person):
    assert person.sign_in().get("/").status_code == 200


def test_a_thread_goes_on_with_its_branch_its_signature_and_the_sealed_key(person, seen, provider):
    script = provider.script(says("Still 68."))
    assert text(person.ask(script.prompt, seen["turns"]["signed"]["thread"])) == "Still 68."
    system, *history = script.requests[0]["messages"]
    asked = [message["content"] for message in history if message["role"] == "user"]
    assert asked == ["Grüße, 你好 😀", "New wording", script.prompt]
    assert history[3]["thinking_blocks"][0]["signature"] == "c2lnbmVk" and "68" in history[4]["content"]
    assert "Sign as the desk." in system["content"]
    assert script.headers[0]["authorization"] == f"Bearer {seen['provider']['key']}"


def test_the_waiting_call_is_approved_and_runs(person, seen, provider):
    turn = seen["turns"]["waiting"]
    provider.script(says("Deleted."), prompt="Delete it")
    person.ok(
        "POST", f"/ai/turns/{turn['id']}/approvals", {"call": turn["events"][-1]["id"], "approve": True}
    )
    assert text(person.events(turn, skips=True)) == "Deleted."
    assert person.get("/flows/ticket-routing").status_code == 404


def test_the_change_is_undone(person, seen):
    turn = seen["turns"]["changed"]
    person.ok("POST", f"/ai/turns/{turn['id']}/calls/{of('tool_call', turn['events'])[0]['id']}/undo")
    assert person.get("/flows/made-in-chat").status_code == 404


def test_the_batch_resumes_with_its_failed_row_alone(person, seen, provider):
    provider.script(says("Second answer"), prompt=seen["batch"][1])
    rows = person.server.data / "rows.txt"
    rows.write_text("\n".join(seen["batch"]))
    done = person.server.manage("ai_batch", rows, "--user", person.name, "--resume")
    answers = [json.loads(line)["answer"] for line in done.stdout.splitlines()]
    assert answers == ["First answer", "Second answer"], done.stderr


def test_new_events_have_the_released_fields(person, seen, provider):
    replies = [calls("get_flow", name="nothing"), says("None.", reasoning="Hm.", usage=(1, 1))]
    events = [
        *person.ask(provider.script(*replies).prompt),
        *person.ask(provider.script(refuses(400, "No")).prompt),
        *person.events(
            person.start(provider.script(calls("delete_flow", name="by-hand")).prompt), to="approval"
        ),
    ]
    released = [event for turn in seen["turns"].values() for event in turn["events"]]
    assert fields_of(released) - fields_of(events) == set()


def fields_of(events):
    return {(event["type"], name) for event in events for name in event}


def test_the_released_metrics_are_served(person, seen):
    headers = {"Authorization": f"Bearer {seen['settings']['AI_METRICS_TOKEN']}"}
    served = person.server.visitor(headers=headers).get("/metrics").text.splitlines()
    assert seen["metrics"] and set(seen["metrics"]) - set(served) == set()


def test_a_context_size_that_may_be_a_guess_is_forgotten_and_refused_fields_are_not(read, tmp_path):
    site, learned = Server(tmp_path), {"m": {"context_tokens": 13_000, "refused_fields": ["temperature"]}}
    (site.data / "database.json").write_text(read("database.json"), encoding="utf-8")
    with contextlib.closing(site):
        site.shell(
            f"from tests.promises.restore import restore; restore({str(site.data / 'database.json')!r})"
        )
        change(site, f"Provider.objects.update(learned={learned!r}); call_command('migrate', verbosity=0)")
        assert query(site, "Provider.objects.first().learned") == {"m": {"refused_fields": ["temperature"]}}


def test_messages_come_back_as_they_were_when_the_migrations_are_undone(read, tmp_path):
    site = Server(tmp_path)
    (site.data / "database.json").write_text(read("database.json"), encoding="utf-8")
    try:
        site.shell(
            f"from tests.promises.restore import restore; restore({str(site.data / 'database.json')!r})"
        )
        before = site.shell(MESSAGES)
        site.shell(
            "call_command('migrate', 'ai', verbosity=0); call_command('migrate', 'ai', '0001', verbosity=0)"
        )
        assert "c2lnbmVk" in before and site.shell(MESSAGES) == before
    finally:
        site.close()
