"""What a running server answers besides pages: static files, its health, and bodies that are too large."""

import asyncio
import logging
import re

import pytest

from fluksio.config.logs import WithoutQueries
from fluksio.server.middleware import behind_proxy
from tests.support import ROOT, unique, until


@pytest.fixture
def visitor(server):
    with server.visitor() as visitor:
        yield visitor


def test_a_static_file_is_compressed_and_cached_for_good_under_its_version(visitor):
    address = re.search(r'href="(/static/\w+/fluksio/site.css)"', visitor.get("/accounts/login/").text)[1]
    file = visitor.get(address)
    assert file.content == (ROOT / "static/fluksio/site.css").read_bytes()
    assert (file.headers["Content-Encoding"], file.headers["Vary"]) == ("br", "Accept-Encoding")
    assert visitor.get(address, headers={"Accept-Encoding": "gzip"}).headers["Content-Encoding"] == "gzip"
    assert file.headers["Content-Type"].startswith("text/css")
    assert "immutable" in file.headers["Cache-Control"]
    assert "Content-Encoding" not in visitor.get(address, headers={"Accept-Encoding": "identity"}).headers


@pytest.mark.parametrize("version", ["", "0123456789ab/"], ids=["none", "another"])
def test_a_static_file_under_any_other_version_is_revalidated(visitor, version):
    address = f"/static/{version}admin/js/core.js"
    file = visitor.get(address)
    assert (file.status_code, file.headers["Cache-Control"]) == (200, "max-age=0, public")
    assert visitor.get(address, headers={"If-None-Match": file.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize(
    "name", ["", "fluksio", "%2e%2e/secret_key", "fluksio/%2e%2e/%2e%2e/manage.py", "%00"]
)
def test_only_static_files_are_served_as_such(visitor, name):
    assert visitor.get(f"/static/{name}").status_code == 404


def test_health_is_told_under_any_host_name_and_pages_are_not(visitor):
    assert visitor.get("/healthz", headers={"Host": "balancer.test"}).status_code == 200
    assert visitor.get("/accounts/login/", headers={"Host": "balancer.test"}).status_code == 400


@pytest.mark.parametrize("body", [b"x" * 3_000_000, [b"x" * 100_000] * 30], ids=["sized", "chunked"])
def test_a_body_past_the_limit_is_refused_with_the_limit(visitor, body):
    refused = visitor.post("/accounts/login/", content=body)
    assert (refused.status_code, refused.json()["code"]) == (413, "too_large")
    assert "2,621,440" in refused.json()["detail"]
    assert visitor.get("/healthz").status_code == 200


def test_the_log_has_the_path_but_no_search_and_no_token(server, viewer):
    search, marker = unique("search"), unique("marker")
    viewer.ok("GET", f"/ai/threads?q={search}")
    viewer.get(f"/{marker}?key={search}")
    until(lambda: f"GET /api/v1/{marker} 404" in server.output())
    assert search not in server.output() and viewer.token not in server.output()


def test_daphnes_warnings_lose_their_queries():
    record = logging.makeLogRecord({"msg": "Killed %s now.", "args": ("<GET uri=/a/?key=secret HTTP/1.1>",)})
    WithoutQueries().filter(record)
    assert record.getMessage() == "Killed <GET uri=/a/ HTTP/1.1> now."


@pytest.mark.parametrize(
    ("forwarded", "client"),
    [
        (b"192.0.2.9", "192.0.2.9"),
        (b"192.0.2.66, 192.0.2.9", "192.0.2.9"),
        (b"192.0.2.9:4711", "192.0.2.9"),
        (b"2001:db8::1", "2001:db8::1"),
        (b"[2001:db8::1]:4711", "2001:db8::1"),
        (b"unknown", "127.0.0.1"),
    ],
)
def test_behind_a_proxy_the_client_is_the_one_that_the_proxy_saw(forwarded, client):
    seen = {}

    async def application(scope, receive, send):
        seen.update(scope)

    headers = [(b"x-forwarded-for", forwarded), (b"x-forwarded-proto", b"https")]
    scope = {"type": "websocket", "client": ("127.0.0.1", 1), "headers": headers}
    asyncio.run(behind_proxy(application)(scope, None, None))
    assert (seen["client"][0], seen["scheme"]) == (client, "wss")
