"""Has the checkout in the current folder store something of every kind, and keeps that as text.

`python record.py FOLDER` writes there the tables' rows, what the API said of them, and the programs' surface.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))  # The release's own code and test helpers.

from ai.testing import Reply, ScriptedProvider, calls, chunk, refuses, says
from tests.support import FLOW, Server, of

SETTINGS = {"SECRET_KEY": "a-secret-for-these-rows-alone-" * 2, "AI_METRICS_TOKEN": "m" * 32}
KEY = "sk-recorded-0123456789"
THOUGHT = {"type": "thinking", "thinking": "Run it.", "signature": "c2lnbmVk"}
PROMPTS = ["First row", "Second row"]
DUMP = """
import json
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
tables = {model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models}
migrations = MigrationLoader(connection).graph.leaf_nodes()
print(json.dumps({"migrations": migrations, "tables": tables}, default=str))
"""


def with_signature(reply):
    return Reply([chunk({"thinking_blocks": [THOUGHT]}), *reply.writes])


def converse(person, provider):
    """Gives each turn by what it is there for."""

    def turn(prompt, *replies, to="done", **fields):
        provider.script(*replies, prompt=prompt)
        started = person.start(prompt, **fields)
        return started | {"events": person.events(started, to=to)}

    first = turn("Grüße, 你好 😀", says("Hello", " there.", reasoning="A greeting.", usage=(9, 3)))
    thread = first["thread"]
    old = turn("Old wording", says("Old answer."), thread=thread)
    run = with_signature(calls("run_flow", name="temperature", inputs={"celsius": 20}))
    signed = turn("New wording", run, says("68 degrees."), thread=thread, replaces=old["id"])
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    return {
        "first": first,
        "old": old,
        "signed": signed,
        "failed": turn("Refused", refuses(400, "No such thing")),
        "bad_call": turn("Read nothing", calls("get_flow", name="nothing"), says("Not there.")),
        "structured": turn("Count", says('{"n": 3}'), output_schema=schema, context="A page"),
        "changed": turn("Save it", calls("save_flow", name="made-in-chat", **FLOW), says("Saved.")),
        "waiting": turn("Delete it", calls("delete_flow", name="ticket-routing"), to="approval"),
    }


def keep_history(person):
    person.ok("PUT", "/flows/by-hand", FLOW)
    person.ok("POST", "/flows/by-hand/publish", {"version": 1})
    person.ok("PUT", "/flows/by-hand", FLOW | {"title": "Second draft", "version": 1})


def leave_a_batch(site, person, provider):
    provider.script(says("First answer"), prompt=PROMPTS[0])
    provider.script(refuses(400, "Not now"), prompt=PROMPTS[1])
    (site.data / "rows.txt").write_text("\n".join(PROMPTS))
    assert site.manage("ai_batch", site.data / "rows.txt", "--user", person.name).returncode == 1


def paths(person, turns):
    yield from ("/ai/threads", "/ai/threads?archived=true", "/ai/threads?q=wording", "/ai/config", "/flows")
    for turn in turns.values():
        thread = f"/ai/threads/{turn['thread']}"
        yield from (thread, f"{thread}/messages", f"{thread}/turns", f"/ai/turns/{turn['id']}")
        yield from (f"/ai/turns/{turn['id']}/calls/{call['id']}" for call in of("tool_call", turn["events"]))
    for flow in person.ok("GET", "/flows")["data"]:
        base = f"/flows/{flow['name']}"
        yield from (base, f"{base}/versions", f"{base}/versions/1", f"{base}/revisions/1")


def record(site, provider):
    person = site.new_user(superuser=True)
    site.shell("from ai.models import Instruction; Instruction.objects.create(text='Sign as the desk.')")
    keep_history(person)
    turns = converse(person, provider)
    person.ok("PATCH", f"/ai/threads/{turns['failed']['thread']}", {"archived": True, "title": "Put away"})
    leave_a_batch(site, person, provider)
    metrics = site.visitor(headers={"Authorization": f"Bearer {SETTINGS['AI_METRICS_TOKEN']}"}).get(
        "/metrics"
    )
    return {
        "settings": SETTINGS,
        "provider": {"address": provider.url.split("/")[2], "key": KEY},
        "user": {"name": person.name, "token": person.token},
        "batch": PROMPTS,
        "metrics": [line for line in metrics.text.splitlines() if line.startswith("# TYPE")],
        "turns": turns,
        "answers": {path: person.ok("GET", path) for path in paths(person, turns)},
    }


def main(folder):
    folder.mkdir(exist_ok=True)
    with ScriptedProvider() as provider, tempfile.TemporaryDirectory() as data:
        with Server(data, AI_API_BASE=provider.url, AI_API_KEY=KEY, AI_MODEL="m", **SETTINGS) as site:
            files = {"seen.json": record(site, provider)}
            site.stop()
            files["database.json"] = json.loads(site.shell(DUMP))
        surface = [sys.executable, Path(__file__).with_name("surface.py")]
        (folder / "surface.txt").write_bytes(subprocess.check_output(surface, env=site.env))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
