"""What is sent, and how connections are made, kept and ended."""

import asyncio
import datetime
import gzip
import ipaddress
import ssl
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ai import client
from ai.providers import exchange, transport
from ai.providers.chat.request import build_body
from ai.testing import DONE, HANG_UP, Reply, ScriptedProvider, chunk, says
from tests.client.helpers import KEY, TOOLS, ask, stream, texts
from tests.support import free_port


async def hung_up(script):
    return await asyncio.to_thread(script.hung_up.wait, 20)


async def test_a_request_holds_only_what_every_provider_takes(provider):
    script = provider.script(says("Hi"))
    await ask(provider, script, tools=[])
    messages = [{"role": "user", "content": script.prompt}]
    assert script.requests == [
        {"model": "m", "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    ]
    assert script.keys == [f"Bearer {KEY}"] and "api-key" not in script.headers[0]


async def test_refused_fields_are_left_out_wherever_they_are(provider):
    script = provider.script(says("Hi"))
    call = {"id": "a", "type": "function", "function": {"name": "list_flows", "arguments": "{}"}}
    said = {
        "role": "assistant",
        "reasoning_content": "Hm.",
        "tool_calls": [{**call, "extra_content": {"a": 1}}],
    }
    history = [said, {"role": "tool", "tool_call_id": "a", "content": "half a pair: \ud83d"}]
    refused = frozenset({"stream_options", "reasoning_content", "extra_content", "max_tokens"})
    await ask(provider, script, history=history, refused_fields=refused, max_output_tokens=5, temperature=0)
    (request,) = script.requests
    assert request.pop("messages")[1] == {"role": "assistant", "tool_calls": [call]}
    assert request == {
        "model": "m",
        "stream": True,
        "tools": TOOLS,
        "temperature": 0,
        "max_completion_tokens": 5,
    }
    assert "reasoning_content" in said


@pytest.mark.parametrize(
    ("base", "name"),
    [
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://name.openai.azure.com/openai/v1", "max_completion_tokens"),
        ("https://api.mistral.ai/v1", "max_tokens"),
    ],
)
def test_the_output_cap_has_the_name_that_the_provider_takes(base, name):
    assert build_body(client.Endpoint(base, "m", max_output_tokens=5), [], [])[name] == 5


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", "/chat/completions/ ", "#top"])
async def test_an_address_works_however_it_was_pasted(provider, ending):
    script = provider.script(says("Hi"))
    await ask(provider, script, api_base=provider.url + ending, api_key=f" {KEY}\n")
    assert (script.paths, script.keys) == (["/v1/chat/completions"], [f"Bearer {KEY}"])


async def test_azure_gets_its_header_and_keeps_its_query(provider):
    script = provider.script(says("Hi"))
    await ask(provider, script, api_base=f"{provider.url}/deployments/d?api-version=2024-10-21")
    assert script.paths == ["/v1/deployments/d/chat/completions?api-version=2024-10-21"]
    assert script.headers[0]["api-key"] == KEY


async def test_with_no_key_only_a_password_in_the_address_is_sent(provider):
    script = provider.script(says("Hi"))
    await ask(provider, script, api_key="")
    await ask(provider, script, api_key="", api_base=provider.url.replace("//", "//a:b@"))
    assert script.keys == [None, "Basic YTpi"]


@pytest.mark.parametrize("key", ["sk-one\r\nX-Other: two", "sk-…3456", "sk-a\0b"])
async def test_a_key_that_is_no_header_text_is_refused_before_sending(provider, key):
    script = provider.script(says("Hi"))
    error = (await ask(provider, script, api_key=key)).error
    assert (error.kind, script.requests) == ("auth", []) and "sk-" not in str(error)


@pytest.mark.parametrize(
    "base", ["", "localhost:1/v1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999"]
)
async def test_an_invalid_address_is_named_as_the_cause(provider, base):
    assert "address that is not valid" in str((await ask(provider, says("Hi"), api_base=base)).error)


async def test_a_provider_that_is_not_running_may_be_tried_again(provider):
    address = f"127.0.0.1:{free_port()}"
    error = (await ask(provider, says("Hi"), api_base=f"http://{address}")).error
    assert (error.kind, error.retryable) == ("unavailable", True) and address in str(error)


async def test_a_redirect_is_never_followed(provider):
    with ScriptedProvider() as elsewhere:
        error = (await ask(provider, Reply([], 307, {"Location": elsewhere.url}))).error
        assert elsewhere.url in str(error) and not error.retryable and elsewhere.connections == 0


async def test_a_compressed_body_is_read(provider):
    body = gzip.compress(chunk({"content": "Hi"}, "stop") + DONE)
    assert (
        await ask(provider, Reply([body[:15], 0.01, body[15:]], 200, {"Content-Encoding": "gzip"}))
    ).text == "Hi"


async def test_a_body_that_only_claims_to_be_compressed_is_an_error(provider):
    assert (await ask(provider, Reply([*texts("Hi"), DONE], 200, {"Content-Encoding": "gzip"}))).error


async def test_text_that_arrived_before_a_break_reaches_a_slow_reader(provider):
    go = threading.Event()
    pieces = stream(provider, provider.script(Reply([*texts("a"), go, *texts("b"), HANG_UP])))
    assert await anext(pieces) == "a"
    go.set()
    await asyncio.sleep(0.2)
    assert await anext(pieces) == "b"
    with pytest.raises(client.ProviderError, match="cut off"):
        await anext(pieces)


@pytest.mark.parametrize("ending", [[HANG_UP], [DONE, 50], [50]])
async def test_a_finished_answer_does_not_depend_on_how_the_connection_ends(provider, monkeypatch, ending):
    monkeypatch.setattr(exchange, "TRAILER_SECONDS", 0.1)
    monkeypatch.setattr(transport, "LINGER_SECONDS", 0.05)
    script = provider.script(Reply([chunk({"content": "Hi"}, "stop"), *ending]))
    async with asyncio.timeout(20):
        assert (await ask(provider, script)).message["content"] == "Hi"
    assert HANG_UP in ending or await hung_up(script)


@pytest.mark.parametrize("filler", [b"", b": waiting\n\n", chunk({})])
async def test_keep_alives_do_not_keep_a_silent_provider_alive(provider, filler):
    script = provider.script(Reply([filler, 0.05] * 500))
    assert (await ask(provider, script, idle_timeout=0.3)).error.kind == "timeout"
    assert await hung_up(script)


async def test_a_provider_that_never_sends_headers_times_out(provider):
    go = threading.Event()
    got = await ask(provider, provider.script(lambda body: go.wait(20) and says("Late")), idle_timeout=0.1)
    go.set()
    assert got.error.kind == "timeout"


async def test_a_slow_reader_is_not_taken_for_a_silent_provider(provider):
    go = threading.Event()
    pieces = stream(provider, provider.script(says("a", go, "b")), idle_timeout=1)
    await anext(pieces)
    await asyncio.sleep(1.1)
    go.set()
    assert [item async for item in pieces][-1]["content"] == "ab"


@pytest.mark.parametrize(
    "write", [b"x" * 2**20, b"data: [" + b" " * 2**20 + b"\n", b":" * 2**20 + b"\n"], ids="abc"
)
async def test_a_flood_with_no_answer_in_it_is_cut_off(provider, write):
    assert "8 MiB" in str((await ask(provider, [write] * 10 + [50])).error)


async def test_closing_the_iterator_closes_the_connection(provider):
    script = provider.script(says("Hi", then_wait=50))
    pieces = stream(provider, script)
    await anext(pieces)
    await pieces.aclose()
    assert await hung_up(script)


async def test_cancelling_closes_the_connection(provider):
    script = provider.script(says(then_wait=50))
    task = asyncio.create_task(ask(provider, script))
    while not script.requests:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    task.cancel()
    assert await hung_up(script) and task.cancelled()


async def test_more_than_a_hundred_streams_run_at_once(provider):
    end = threading.Event()
    script = provider.script(says("Hi", then_wait=end))
    streams = [stream(provider, script) for _ in range(120)]
    assert await asyncio.gather(*map(anext, streams)) == ["Hi"] * 120
    end.set()
    assert {message["content"] for each in streams async for message in each} == {"Hi"}


async def test_a_connection_is_kept_and_one_that_went_stale_is_replaced():
    def drop(body):
        raise ConnectionResetError

    whole = Reply([chunk({"content": "Hi"}, "stop")])  # With no end marker, it is read to its very end.
    with ScriptedProvider() as provider:
        script = provider.script(whole, whole, drop, whole, drop)
        assert [(await ask(provider, script)).text for _ in range(3)] == ["Hi"] * 3
        assert provider.connections == 2
        await client.aclose()
        assert (await ask(provider, script)).error.kind == "unavailable"
        assert len(script.requests) == 5  # A new connection that breaks is not tried again here.


def test_each_event_loop_has_its_own_connections(provider):
    assert [asyncio.run(ask(provider, says("Hi"))).text for _ in range(2)] == ["Hi", "Hi"]


async def test_the_environments_proxy_is_used_but_not_for_loopback(provider, monkeypatch):
    with ScriptedProvider(default=says("Through the proxy")) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "inside.invalid")
        assert transport.proxy_for("http", "a.inside.invalid", 80) is None
        assert (await ask(provider, says("Direct"))).text == "Direct"
        assert (await ask(provider, says(), api_base="http://outside.invalid/v1")).text == "Through the proxy"


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    day = datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize("named", [True, False], ids=["by-the-environment", "in-the-systems-store"])
async def test_https_trusts_a_private_authority(tmp_path, monkeypatch, named, trusted):
    ours, other = self_signed(tmp_path / "ours.pem"), self_signed(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(ours if trusted else other) if named else "")
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setattr(transport, "SYSTEM_BUNDLES", [ours if trusted or named else other])
    monkeypatch.setattr(transport, "_shared_context", None)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ours)
    with ScriptedProvider() as provider:
        provider._server.socket = context.wrap_socket(provider._server.socket, server_side=True)
        got = await ask(provider, says("Hi"), api_base=provider.url.replace("http", "https"))
    if trusted:
        assert got.text == "Hi"
    else:
        assert "certificate is not trusted" in str(got.error) and not got.error.retryable
