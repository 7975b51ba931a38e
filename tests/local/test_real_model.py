"""Turns against a real llama-server. They test the protocol, not the model's skill."""

import httpx
import pytest

from tests.local import real
from tests.support import Server, needs, of, text, types, until

pytestmark = [pytest.mark.model, pytest.mark.timeout(1200)]

ROW = "from ai.models import Provider; row = Provider.objects.get()"
TAX = {
    "title": "Tax",
    "inputs": [{"name": "amount", "type": "number"}],
    "nodes": [
        {"id": "total", "type": "formula", "requires": ["amount"], "params": {"expression": "amount * 1.2"}}
    ],
    "outputs": ["total"],
}


@pytest.fixture
def site_with(tmp_path):
    """Starts `serve --local-model`, and gives one of its users once the model is ready."""
    if not real.CACHE.holds(real.SMALL):
        needs("model")
        real.fill_cache()
    real.store_in(tmp_path)
    site = Server(tmp_path, AI_IDLE_TIMEOUT="600", AI_MAX_ROUNDS="3")

    def start(model):
        site.env["AI_LOCAL_MODEL"] = str(model)
        person = site.start("--local-model").new_user()
        until(lambda: (person.ok("GET", "/ai/setup")["local"] or {}).get("state") in ("ready", "failed"), 120)
        assert person.ok("GET", "/ai/status")["available"], site.output()
        site.shell(f"{ROW}; row.temperature, row.max_output_tokens = 0, 60; row.save()")
        return person

    yield start
    site.close()


def test_the_small_model_chats_behind_its_key_and_ends_with_the_site(site_with):
    person = site_with(real.SMALL.repo)
    events = person.ask("What is the capital of France?")
    assert "Paris" in text(events) and len(of("delta", events)) > 1
    assert events[-1]["status"] == "completed" and events[-1]["usage"]["completion_tokens"] > 1
    assert person.ok("GET", "/ai/setup")["notice"].endswith("It cannot see flows.")

    address = person.server.shell(f"{ROW}; print(row.api_base)").strip()
    assert httpx.post(f"{address}/chat/completions", json={}, trust_env=False).status_code == 401
    assert "France" not in (person.server.data / "local-model/llama-server.log").read_text(errors="replace")
    person.server.stop()
    with pytest.raises(httpx.ConnectError):
        httpx.get(address, trust_env=False)


def test_a_streamed_tool_call_runs_and_its_result_reaches_the_answer(site_with, tmp_path):
    # Without the system prompt, which holds the date, the model reads the same words on every run.
    template = real.TOOL_TEMPLATE.read_text().replace("messages[0].content", "''")
    person = site_with(real.copy_with_template(template, tmp_path / "small.gguf"))
    person.server.shell(f"{ROW}; assert row.tool_access == 'all'; row.tool_access = 'reads'; row.save()")
    editor = person.server.new_user(editor=True)
    editor.ok("PUT", "/flows/tax", TAX)
    editor.ok("POST", "/flows/tax/publish", {"version": 1})

    events = person.ask("Run tax with amount 40")
    assert types(events)[:4] == ["start", "tool_call", "tool_result", "delta"]
    assert (events[1]["name"], events[1]["arguments"]) == (
        "run_flow",
        {"name": "tax", "inputs": {"amount": 40}},
    )
    assert events[2]["ok"] and "48" in text(events) and events[-1]["status"] == "completed"
