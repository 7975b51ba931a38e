"""A site that shares nothing with fluksio gets the assistant from the guide."""

import difflib
import json
import re

import httpx
import pytest
from websockets.sync.client import connect

from ai.testing import calls, says
from tests.helpdesk.guide import PLAIN, STEP, copy, follow_steps, guide
from tests.support import PASSWORD, of, sse
from tests.support.people import LOOPBACK, Visitor
from tests.tools.test_examples import EXAMPLES


@pytest.fixture
def program(desk):
    with httpx.Client(
        base_url=desk.url, headers={"Authorization": f"Bearer {desk.token}"}, **LOOPBACK
    ) as client:
        yield client


@pytest.fixture
def ada(desk):
    with Visitor(desk.url) as visitor:
        assert visitor.submit("/sign-in/", username="ada@example.com", password=PASSWORD).status_code == 302
        yield visitor


def test_the_guide_adds_at_most_15_lines_and_changes_none(tmp_path):
    copy(PLAIN, tmp_path)
    follow_steps(tmp_path)
    signs = [
        line[0]
        for path in tmp_path.rglob("*.*")
        for line in difflib.ndiff(
            (PLAIN / path.relative_to(tmp_path)).read_text().splitlines(), path.read_text().splitlines()
        )
    ]
    steps = STEP.findall(guide())
    assert len(steps) == len(re.findall(r"^ +```(?:python|html)", guide(), re.M))
    assert len(steps) <= signs.count("+") <= 15
    assert "-" not in signs


def test_a_program_with_a_token_gets_the_hosts_tools_as_its_user(program, provider):
    script = provider.script(calls("tickets_list"), says("Two."))
    with program.stream("POST", "/assistant/api/v1/ai/chat", json={"message": script.prompt}) as response:
        events = [event for _, event in sse(response)]
    assert (of("tool_result", events)[0]["ok"], events[-1]["status"]) == (True, "completed")
    offered = [tool["function"]["name"] for tool in script.requests[0]["tools"]]
    assert offered == ["tickets_list", "tickets_retrieve", "tickets_close"]
    assert [ticket["id"] for ticket in json.loads(script.requests[1]["messages"][-1]["content"])] == [1, 3]


@pytest.mark.parametrize(
    ("path", "refusal"), [("/api/tickets/", 403), ("/reports/open", 401), ("/tickets/1/", 302)]
)
def test_the_assistants_token_opens_no_route_of_the_host(program, ada, path, refusal):
    assert (program.get(path).status_code, ada.get(path).status_code) == (refusal, 200)


def test_the_hosts_own_websocket_still_works(desk):
    with connect(f"{desk.url.replace('http', 'ws')}/ws/echo/", proxy=None) as socket:
        socket.send("Hello")
        assert socket.recv(timeout=30) == "Hello"


def test_the_chat_uses_the_hosts_sign_in_page_and_base_template(desk, ada):
    with Visitor(desk.url) as stranger:
        assert stranger.get("/assistant/").headers["Location"] == "/sign-in/?next=/assistant/"
    assert "Acme help desk" in ada.get("/assistant/").text


def test_the_toolbox_of_the_tools_page_fits_the_help_desk(desk):
    (desk.site / "helpdesk/assistant.py").write_text(EXAMPLES[0])
    (desk.site / "with_toolbox.py").write_text(
        "from helpdesk.settings import *\nAI_TOOLS = 'helpdesk.assistant.toolbox'"
    )
    tools = json.loads(desk.manage("ai_tools", "--json", "--settings", "with_toolbox"))
    assert [tool["function"]["name"] for tool in tools] == ["tickets_list", "get_ticket", "tickets_close"]
