"""What the tests of turns share."""

import json

from ai.testing import calls, calls_together, says
from tests.support import text

MODELS = "from datetime import timedelta\nfrom django.utils import timezone\nfrom ai.models import *\n"
WORDS = [f"w{n} " for n in range(40)]


def query(server, expression):
    """The value of an expression over ai's models."""
    return json.loads(server.shell(f"{MODELS}import json\nprint(json.dumps({expression}, default=str))"))


def change(server, code):
    server.shell(MODELS + code)


def end_lease(server, turn):
    """Spares a test the twenty seconds that a dead process's lease would still run."""
    long_ago = "timezone.now() - timedelta(minutes=5)"
    change(server, f"Turn.objects.filter(pk={turn['id']!r}).update(renewed={long_ago})")


def goes_on(person, provider, turn):
    """The strict provider accepts the thread's next request."""
    return text(person.ask(provider.script(says("Still here.")).prompt, turn["thread"])) == "Still here."


def stop(person, turn):
    return person.ok("POST", f"/ai/turns/{turn['id']}/stop")


def retry(person, turn, **fields):
    return person.ok("POST", f"/ai/turns/{turn['id']}/retry", fields or None)


def decide(person, turn, call, approve=True):
    return person.post(f"/ai/turns/{turn['id']}/approvals", json={"call": call["id"], "approve": approve})


def waiting_to_delete(editor, provider):
    name = editor.save_flow()["name"]
    script = provider.script(calls("delete_flow", name=name), says("Decided."))
    turn = editor.start(script.prompt)
    return f"/flows/{name}", turn, editor.events(turn, to="approval"), script


def roles(request):
    return [message["role"] for message in request["messages"]]


def play(person, provider, *replies, **fields):
    """Runs a turn to its end. Gives its events, and the script with the provider's requests."""
    script = provider.script(*replies)
    return person.ask(script.prompt, **fields), script


def system_prompt(request):
    return request["messages"][0]["content"]


def tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


def add_notes(writer, provider, *texts):
    wanted = [("add_note", {"text": each}) for each in texts]
    play(writer, provider, calls_together(*wanted), says("Noted."))


def runs(writer, provider):
    """How often each of the notes' tools has run for this user, and the briefing, this turn's included."""
    return play(writer, provider, calls("count_runs"), says("Counted."))[1].tool_results[0]
