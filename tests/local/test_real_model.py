"""The real llama.cpp, with the small model and with toys. They test the protocol, not a model's skill."""

import json
import re
import time
from contextlib import contextmanager

import httpx
import pytest
from gguf import GGMLQuantizationType as Kind

from fluksio.local_model.catalog import FileModel, Store
from fluksio.local_model.fetch.convert import to_gguf
from fluksio.local_model.server import serving
from tests.local import real, toy
from tests.support import Server, needs, of, text, until

pytestmark = [pytest.mark.model, pytest.mark.timeout(1200)]

ROW = "from ai.models import Provider; row = Provider.objects.get()"
CHAT = [
    {"role": "system", "content": "Be brief. /think"},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": "Bye"},
]
SMOLLM3_PROMPT = (
    "<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n"
    "## Custom Instructions\n\nBe brief. /think\n\n<|im_end|>\n"
    "<|im_start|>user\nHi<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\nHello<|im_end|>\n"
    "<|im_start|>user\nBye<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n"
)


@pytest.fixture
def store(tmp_path):
    if not real.CACHE.weights(real.SMALL):
        needs("model")
        real.fill_cache()
    return real.store_in(tmp_path)


@contextmanager
def client_of(store, model):
    with serving(store, model, lambda: time.sleep(0.05)) as server:
        headers, address = {"Authorization": f"Bearer {server.key}"}, server.api_base.removesuffix("/v1")
        with httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=300) as http:
            yield http


def ask(http, messages, **options):
    body = {"messages": messages, "temperature": 0, "max_tokens": 40, **options}
    return http.post("/v1/chat/completions", json=body).raise_for_status().json()


def test_the_small_model_chats_behind_its_key_and_ends_with_the_site(store):
    site = Server(store.root.parent, AI_IDLE_TIMEOUT="600", AI_LOCAL_MODEL=real.SMALL.repo)
    with site.launch("--local-model"):
        person = site.wait_until_ready().new_user()
        until(lambda: (person.ok("GET", "/ai/setup")["local"] or {}).get("state") in ("ready", "failed"), 120)
        assert person.ok("GET", "/ai/status")["available"], site.output()
        site.shell(f"{ROW}; row.max_output_tokens = 60; row.save()")
        events = person.ask("What is the capital of France?")
        assert "Paris" in text(events) and len(of("delta", events)) > 1
        assert events[-1]["status"] == "completed" and events[-1]["usage"]["completion_tokens"] > 1
        assert person.ok("GET", "/ai/setup")["notice"].endswith("It cannot see flows.")

        address, key = site.shell(f"{ROW}; print(row.api_base, row.api_key)").split()
        assert httpx.post(f"{address}/chat/completions", json={}, trust_env=False).status_code == 401
        log = store.log.read_text(errors="replace")
        assert "France" not in log and key[-8:] not in log
        site.kill()
        until(lambda: is_gone(address), what="the model's server to end")


def test_a_model_with_tools_reads_its_prompt_ahead_and_keeps_to_the_engines_schema(store):
    # Named as a file, the small model gets tools like any other.
    site = Server(store.root.parent, AI_LOCAL_MODEL=str(store.weights(real.SMALL)), AI_MAX_ROUNDS="2")
    with site.launch("--local-model"):
        person = site.wait_until_ready().new_user()
        until(lambda: tokens_read(store), 120, "the prompt to be read ahead")
        site.shell(f"{ROW}; row.max_output_tokens = 80; row.save()")
        events = person.ask("What does it cost to ship a 3 kg parcel to France?")
        ahead, first = until(lambda: tokens_read(store)[1:] and tokens_read(store))[:2]
    assert ahead > 2 * first
    assert events[-1]["status"] == "completed" and not text(events).startswith("{"), events


def tokens_read(store):
    log = store.log.read_text(errors="replace") if store.log.exists() else ""
    return [int(count) for count in re.findall(r"prompt eval time.*/ +(\d+) tokens", log)]


def is_gone(address):
    try:
        httpx.get(address, trust_env=False)
    except httpx.TransportError as error:
        return isinstance(error, httpx.ConnectError)
    return False


def test_it_keeps_to_a_schema_remembers_earlier_prompts_and_shows_none(store):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    constraint = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    question = [{"role": "user", "content": "Think of France. " * 20 + "What is its capital?"}]
    with client_of(store, real.SMALL) as http:
        answer = ask(http, question, response_format=constraint)["choices"][0]["message"]["content"]
        assert json.loads(answer) == {"city": "Paris"}
        ask(http, CHAT, max_tokens=1)
        assert ask(http, question, max_tokens=1)["timings"]["cache_n"] > 80
        assert (http.get("/").status_code, http.get("/slots").status_code) == (404, 501)


@pytest.mark.parametrize("architecture", ["llama", "smollm3", "granite"])
def test_each_converted_architecture_runs_and_only_smollm3_gets_our_template(tmp_path, architecture):
    to_gguf(toy.write(tmp_path, toy.files(architecture)), tmp_path / "toy.gguf", Kind.Q4_0, lambda *_: None)
    with client_of(Store(tmp_path), FileModel(tmp_path / "toy.gguf")) as http:
        prompt = http.post("/apply-template", json={"messages": CHAT}).json()["prompt"]
        assert ask(http, CHAT, max_tokens=1)["usage"]["completion_tokens"] == 1
    assert prompt == (SMOLLM3_PROMPT if architecture == "smollm3" else "[Be brief. /think][Hi][Hello][Bye]")


@pytest.mark.parametrize(("architecture", "may_think"), [("granite", False), ("llama", True)])
def test_granite_cannot_think_ahead_of_a_constrained_answer(tmp_path, architecture, may_think):
    # llama.cpp knows Granite's template by this sentence.
    sentence = (
        "Write your thoughts between <think></think> and write your response between <response></response>"
    )
    files = toy.files(architecture, template=f"{{# {sentence} #}}{toy.TEMPLATE}")
    to_gguf(toy.write(tmp_path, files), tmp_path / "toy.gguf", Kind.Q4_0, lambda *_: None)
    constraint = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object"}}}
    with client_of(Store(tmp_path), FileModel(tmp_path / "toy.gguf")) as http:
        answer = ask(http, CHAT, response_format=constraint, max_tokens=1, verbose=True)
    assert ("<think>" in answer["__verbose"]["generation_settings"]["grammar"]) is may_think
