"""Who gets in, and what bad input gets."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from ai.testing import says
from tests.support import Socket, text
from tests.turns.helpers import change

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}], ids=["none", "wrong"])
def test_strangers_get_nothing_on_any_route(server, headers):
    stranger = server.visitor(headers=headers)
    paths = stranger.get("/api/v1/ai/openapi.json").json()["paths"]
    routes = [(method, path.replace("{", "").replace("}", "")) for path in paths for method in paths[path]]
    assert len(routes) > 20
    for method, path in routes:
        refused = stranger.request(method, path)
        assert (refused.status_code, refused.json()["code"]) == (401, "not_signed_in"), path


def test_a_token_expires(server):
    person = server.new_user()
    change(server, f"Token.objects.filter(user__username={person.name!r}).update(expires=timezone.now())")
    assert person.get("/ai/status").status_code == 401


def test_a_cookie_without_its_csrf_token_changes_nothing(viewer):
    browser = viewer.sign_in()
    assert browser.post("/api/v1/ai/threads", json={}).status_code == 403
    csrf = {"X-CSRFToken": browser.cookies["csrftoken"]}
    assert browser.post("/api/v1/ai/threads", json={}, headers=csrf).status_code == 201


def test_another_users_thread_looks_like_none(root, viewer):
    turn = viewer.start("Private")
    thread = f"threads/{turn['thread']}"
    routes = [("GET", f"{thread}{rest}") for rest in ("", "/messages", "/turns", "/export")]
    routes += [("PATCH", thread), ("DELETE", thread), ("POST", f"{thread}/turns")]
    routes += [("GET", f"turns/{turn['id']}{rest}") for rest in ("", "/events", "/calls/x")]
    routes += [("POST", f"turns/{turn['id']}/{rest}") for rest in ("stop", "retry", "approvals")]
    body = {"message": "Hi", "call": "x", "approve": True}
    for method, path in routes:
        assert root.request(method, f"/ai/{path}", json=body).status_code == 404, path
    with root.socket() as socket:
        for op in ("send", "watch", "stop", "approve"):
            socket.say(op, thread=turn["thread"], turn=turn["id"], **body)
            assert socket.frame()["error"]["code"] == "not_found", op
    assert viewer.events(turn)[-1]["status"] == "completed"


def test_a_cookie_opens_the_socket_from_the_sites_own_origin_only(server, viewer):
    cookie = {"Cookie": f"sessionid={viewer.sign_in().cookies['sessionid']}"}
    with Socket(server, cookie, server.url) as socket:
        socket.say("send", thread=viewer.thread(), message="Hi")
        assert "events" in socket.frame()
    for origin in ("http://elsewhere.test", "http://127.0.0.1:1", "null", None):
        with Socket(server, cookie, origin) as socket:
            assert socket.frame()["error"]["code"] == "not_allowed"
            with pytest.raises(ConnectionClosed):
                socket.frame()


def test_bad_commands_are_refused_and_the_socket_lives(viewer, provider):
    thread = viewer.thread()
    bad = ["not json", "[]", b"\x00", '{"op": "dance"}', '{"op": []}', '{"op": "send"}', "[" * 50_000]
    commands = [
        {"op": "send", "thread": thread, "message": 7},
        {"op": "send", "thread": thread, "message": " \0"},
        {"op": "send", "thread": "\0\ud83d", "message": "Hi"},
        {"op": "watch", "thread": thread, "turn": "x", "after": 10**30},
        {"op": "approve", "turn": "x", "call": "x", "approve": "no"},
    ]
    with viewer.socket() as socket:
        for frame in [*bad, *map(json.dumps, commands)]:
            socket.ws.send(frame)
            assert socket.frame()["error"]["code"] in ("invalid", "not_found"), frame[:40]
        socket.say("send", thread=thread, message=provider.script(says("Alive.")).prompt)
        assert text(socket.events()) == "Alive."


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"message": ""}', 422, "empty"),
        ('{"message": null}', 422, "message"),
        ("{oops", 422, "JSON"),
        ("[]", 422, "object"),
        ("", 422, "required"),
        ('{"message": ' + "[" * 100_000, 422, "nested"),
        (json.dumps({"message": "x" * 200_001}), 413, "200,000"),
        (json.dumps({"message": "\x01" * 150_000}), 413, "800 KiB"),
        (json.dumps({"message": "Hi", "key": "k" * 201}), 422, "key"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_refused_with_its_cause(viewer, body, status, cause):
    refused = viewer.post(f"/ai/threads/{viewer.thread()}/turns", content=body, headers=JSON)
    assert refused.status_code == status
    assert cause in refused.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "nowhere", 404),
        ("GET", "threads/%00", 404),
        ("GET", "threads?cursor=x", 422),
        ("GET", "threads?cursor=99999999999999999-a", 200),
        ("GET", "turns/x/events?after=-1", 422),
        ("PUT", "threads", 405),
        pytest.param("GET", "threads?" + "a=1&" * 1500, 422, id="too-many-fields"),
    ],
)
def test_a_wrong_address_gets_json(viewer, method, path, status):
    answer = viewer.request(method, f"/ai/{path}")
    assert answer.status_code == status
    assert answer.is_success or answer.json().keys() == {"code", "detail"}


def test_a_session_expires(server):
    browser = server.new_user().sign_in()
    assert browser.get("/api/v1/ai/status").status_code == 200
    mine = f"Session.objects.filter(pk={browser.cookies['sessionid']!r})"
    change(
        server,
        f"from django.contrib.sessions.models import Session\n{mine}.update(expire_date=timezone.now())",
    )
    assert browser.get("/api/v1/ai/status").status_code == 401
