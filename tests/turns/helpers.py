"""What the tests of turns share."""

import json

from ai.testing import calls, says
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
