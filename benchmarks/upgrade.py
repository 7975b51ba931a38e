"""How long the upgrade from the first release takes. With DATABASE_URL set, it runs on PostgreSQL."""

import tempfile

from tests.support import Server

_MEASURE = """
import resource, time
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

call_command("migrate", "accounts", verbosity=0)
old = MigrationExecutor(connection).migrate([("ai", "0001_initial")]).apps
Thread, Turn, Message, Call = (old.get_model("ai", name) for name in ("Thread", "Turn", "Message", "Call"))
user = User.objects.create_user("someone")
said = "What would a parcel of this weight cost, and when would it be there? " * 4
asked = [dict(id="c1", type="function", function=dict(name="get_flow", arguments='{{"name": "shipping"}}'))]
for _ in range({messages} // 1000):
    thread = Thread.objects.create(owner_id=user.pk)
    done = dict(thread=thread, user_id=user.pk, status="completed", ended=timezone.now())
    turns = Turn.objects.bulk_create(Turn(number=n + 1, **done) for n in range(250))
    _, rounds, results, _ = (
        Message.objects.bulk_create(Message(turn=turn, **fields) for turn in turns)
        for fields in (
            dict(role="user", content=said),
            dict(role="assistant", reasoning=said, tool_calls=asked, echo=dict(reasoning_content=said)),
            dict(role="tool", content=f'"{{said * 4}}"'),
            dict(role="assistant", content=said),
        )
    )
    Call.objects.bulk_create(
        Call(turn=turn, message=message, reply=reply, position=0, arguments=dict(), state="ok")
        for turn, message, reply in zip(turns, rounds, results)
    )
began = time.perf_counter()
call_command("migrate", "ai", verbosity=0)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
print(f"{{connection.vendor}}, {messages:,} messages: {{time.perf_counter() - began:.1f}} s, {{peak}} MiB")
"""

if __name__ == "__main__":
    for messages in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            site = Server(folder)
            try:
                print(site.shell(_MEASURE.format(messages=messages)), end="", flush=True)
            finally:
                site.close()
