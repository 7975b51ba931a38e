"""The production settings, behind real nginx on deploy/nginx.conf, over HTTPS."""

import datetime
import os
import ssl
import subprocess
import threading
from types import SimpleNamespace

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ai.testing import calls, says
from tests.support import PASSWORD, ROOT, Socket, free_port, needs, of, sse, text, unique, until
from tests.support.people import Visitor

PRODUCTION = {"BEHIND_PROXY": "on", "ALLOWED_HOSTS": "assistant.example.com"}
AROUND = """
daemon off; master_process off; pid {0}/nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path {0}; proxy_temp_path {0};
    fastcgi_temp_path {0}; uwsgi_temp_path {0}; scgi_temp_path {0};
    {1}
}}
"""


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "fullchain.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "privkey.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return ssl.create_default_context(cafile=folder / "fullchain.pem")


def write_configuration(folder, port, backend):
    site = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, ours in {
        "listen 80;": f"listen 127.0.0.1:{free_port()};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "127.0.0.1:8000": f"127.0.0.1:{backend.port}",
        "/etc/letsencrypt/live/assistant.example.com": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert shipped in site
        site = site.replace(shipped, ours)
    (folder / "nginx.conf").write_text(AROUND.format(folder, site))


def answers(site):
    try:
        return Visitor(site.url, verify=site.tls).get("/healthz").is_success
    except httpx.ConnectError:
        return False


@pytest.fixture(scope="module")
def site(server, tmp_path_factory):
    nginx, folder, port = needs("nginx"), tmp_path_factory.mktemp("nginx"), free_port()
    with server.another(**PRODUCTION) as backend:
        site = SimpleNamespace(url=f"https://localhost:{port}", folder=folder, backend=backend)
        site.tls = write_certificate(folder)
        write_configuration(folder, port, backend)
        with subprocess.Popen(
            [nginx, "-p", folder, "-c", folder / "nginx.conf", "-e", os.devnull]
        ) as process:
            try:
                until(lambda: answers(site), what="nginx")
                yield site
            finally:
                process.terminate()


@pytest.fixture
def visitor(site):
    with Visitor(site.url, verify=site.tls, headers={"Origin": site.url}) as visitor:
        yield visitor


def test_the_deployment_check_is_clean(server):
    done = server.manage("check", "--deploy", "--fail-level", "WARNING", env={**server.env, **PRODUCTION})
    assert (done.stdout, done.stderr) == ("System check identified no issues (0 silenced).\n", "")


def test_a_browser_signs_in_with_secure_cookies_and_chats_over_the_websocket(site, visitor, viewer, provider):
    signed_in = visitor.submit("/accounts/login/", username=viewer.name, password=PASSWORD)
    assert signed_in.status_code == 302 and "Strict-Transport-Security" in signed_in.headers
    assert {cookie.name for cookie in visitor.cookies.jar if cookie.secure} == {"csrftoken", "sessionid"}
    cookie = {"Cookie": f"sessionid={visitor.cookies['sessionid']}"}
    with Socket(site, cookie, origin=site.url, ssl=site.tls) as socket:
        script = provider.script(calls("list_flows"), says("Through nginx."))
        socket.say("send", thread=viewer.thread(), message=script.prompt)
        events = socket.events()
    assert (of("tool_result", events)[0]["ok"], text(events)) == (True, "Through nginx.")


def test_server_sent_events_arrive_while_the_provider_is_still_writing(visitor, viewer, provider):
    end = threading.Event()
    body = {"message": provider.script(says("First", then_wait=end)).prompt}
    with visitor.stream("POST", "/api/v1/ai/chat", json=body, headers=viewer.bearer, timeout=20) as response:
        events = (event for _, event in sse(response))
        assert next(event for event in events if event["type"] == "delta")["text"] == "First"
        end.set()
        assert list(events)[-1]["status"] == "completed"


def test_nginx_passes_the_longest_message_and_refuses_a_larger_body_itself(site, visitor, viewer):
    longest = b'{"message": "%s"}' % (rb"\ud83d\ude00" * 200_000)
    headers = {**viewer.bearer, "Content-Type": "application/json"}
    path = f"/api/v1/ai/threads/{unique('missing')}/turns"
    assert visitor.post(path, content=longest, headers=headers).status_code == 404
    marker = unique("large")
    refused = visitor.post(f"/{marker}", content=b"x" * 12_000_000)
    assert (refused.status_code, refused.json()["code"]) == (413, "too_large")
    assert marker not in site.backend.output()


def test_nginx_logs_no_query(site, visitor):
    secret = unique("secret")
    visitor.get(f"/accounts/welcome/?key={secret}")
    until(lambda: "GET /accounts/welcome/" in (site.folder / "fluksio.log").read_text())
    assert secret not in (site.folder / "fluksio.log").read_text() + site.backend.output()


def test_plain_http_is_sent_to_https_and_the_printed_address_is_the_public_one(site):
    assert site.backend.visitor().get("/flows/").headers["Location"].startswith("https://")
    assert "is at https://assistant.example.com/" in site.backend.output()
