"""The help desk, with the assistant added by the guide, under `runserver`."""

import socket

import pytest

from tests.helpdesk.guide import HelpDesk
from tests.support import PASSWORD, until
from tests.support.helpers import free_port

collect_ignore = ["plain"]

SEED = f"""
from django.core.management import call_command
from helpdesk.models import Agent, Ticket
call_command("check", fail_level="WARNING")
call_command("migrate", verbosity=0)
agent = Agent(email="ada@example.com", team="printers")
agent.set_password({PASSWORD!r})
agent.save()
Ticket.objects.create(id=1, team="printers", subject="Paper jam on floor 3")
Ticket.objects.create(id=2, team="payroll", subject="Secret salary mistake")
Ticket.objects.create(id=3, team="printers", subject="Toner is low")
call_command("ai_token", agent.email)
"""


@pytest.fixture(scope="session")
def desk(tmp_path_factory, provider):
    desk = HelpDesk(tmp_path_factory.mktemp("helpdesk"))
    # The one value that a reader chooses: where the provider is.
    settings = desk.site / "helpdesk/settings.py"
    settings.write_text(settings.read_text().replace("http://localhost:11434/v1", provider.url))
    desk.token = desk.manage("shell", "--command", SEED).split()[-1]
    port, log = free_port(), desk.site.with_name("server.log")
    desk.url = f"http://127.0.0.1:{port}"

    def is_listening():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output:
        server = desk.start("runserver", "--noreload", str(port), stdout=output, stderr=output)
    try:
        until(is_listening, 90, "the help desk")
        yield desk
    finally:
        server.kill()
        server.wait()
