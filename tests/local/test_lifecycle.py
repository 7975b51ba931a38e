"""The embedded model from start to stop, with a stand-in for llama.cpp and a hub on loopback."""

import json
import os
import signal
import socket
import sys
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from ai import embedded
from ai.embedded import progress
from ai.models import Provider, choices
from fluksio.local_model import status, supervisor
from fluksio.local_model.catalog import DEFAULT_REPO, GGUF_REPOS, SMALL_REPO, HubModel
from fluksio.local_model.supervisor import EmbeddedModel
from tests.local import toy
from tests.support import Server, free_port, text, until

pytestmark = pytest.mark.django_db(transaction=True)

WEIGHTS = b"GGUF" + bytes(40_000)
NAME = HubModel(DEFAULT_REPO).name


@pytest.fixture
def model(store, monkeypatch):
    monkeypatch.setattr(supervisor, "_CHECK_SECONDS", 0.1)
    model = EmbeddedModel(store.root.parent)
    yield model
    model.stop()
    status.clear()


@pytest.fixture
def own_file(tmp_path, settings):
    path = tmp_path / "Mine.gguf"
    path.write_bytes(WEIGHTS)
    settings.AI_LOCAL_MODEL = str(path)
    return path


def reaches(state):
    return until(lambda: (now := progress()) and now["state"] == state and now, 60, f"the state {state}")


def starts(store):
    return [json.loads(line) for line in (store.root / "starts.jsonl").read_text().splitlines()]


def is_listening(start):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", start["port"])) == 0


def put_in_store(store, repo, weights):
    path = store.folder(HubModel(repo)) / "weights.gguf"
    path.parent.mkdir(parents=True)
    path.write_bytes(weights)
    store.mark_weights(HubModel(repo), path)


def add_provider():
    return Provider.objects.create(name="Other", api_base="http://127.0.0.1:9/v1", model="other")


def test_a_download_shows_its_size_goes_on_after_a_stop_and_is_made_only_once(model, hub, capsys):
    hub.repos[GGUF_REPOS[DEFAULT_REPO]] = {"README.md": b"Hi", "m-Q8_0.gguf": WEIGHTS}
    hub.cut_after = 15_000
    hub.go_on.clear()
    model.start()
    until(lambda: (progress() or {}).get("done_bytes") == 15_000, 60, "progress")
    assert progress()["total_bytes"] == len(WEIGHTS) and choices() == []
    model.stop()

    hub.cut_after = None
    hub.go_on.set()
    model.start()
    assert reaches("ready")["detail"] == f"{NAME} is ready."
    assert hub.ranges == [None, "bytes=15000-"]
    assert f"Downloading {NAME}. 0 MB of 0 MB" in capsys.readouterr().err
    model.stop()

    hub.asked.clear()
    model.start()
    reaches("ready")
    [choice] = choices()
    assert choice.id == NAME and hub.asked == []


def test_the_default_is_converted_in_view_and_offered_with_constrained_calls(model, hub, capsys):
    hub.repos[DEFAULT_REPO] = toy.files()
    model.start()
    reaches("ready")
    assert f"Converting {NAME} for llama.cpp. 0 MB of 0 MB" in capsys.readouterr().err
    row = Provider.objects.get()
    assert (row.tool_access, row.tool_calling, row.notice) == ("all", "constrained", "")
    assert (row.context_tokens, row.max_output_tokens, row.temperature) == (8192, 1024, 0)


def test_the_earlier_default_stays_in_use_and_its_runtime_is_removed(model, store, hub):
    for name, data in {
        "models/Qwen--Qwen3-1.7B-GGUF/Qwen3-1.7B-Q8_0.gguf": WEIGHTS,
        "models/Qwen--Qwen3-1.7B-GGUF/complete": b"Qwen3-1.7B-Q8_0.gguf",
        "runtime/bin/llama-server": b"",
        "cache/index/packages": b"",
    }.items():
        (store.root / name).parent.mkdir(parents=True, exist_ok=True)
        (store.root / name).write_bytes(data)
    model.start()
    assert reaches("ready")["detail"] == "Qwen3-1.7B is ready." and hub.asked == []
    assert [path.name for path in store.root.iterdir() if path.is_dir()] == ["models"]


def test_a_refused_default_falls_back_to_the_small_model_and_says_so(model, store, settings, capsys):
    settings.AI_DATA_NAME = "tickets"
    put_in_store(store, SMALL_REPO, WEIGHTS)
    model.start()
    said = f"The model hub did not give {DEFAULT_REPO} (HTTP 403). Falling back to the small model."
    assert reaches("ready")["detail"] == f"{said} SmolLM2-135M-Instruct is ready."
    assert said in capsys.readouterr().err
    provider = Provider.objects.get()
    assert provider.tool_access == "none" and provider.notice.endswith("It cannot see tickets.")
    assert "(HTTP 403). SmolLM2-135M-Instruct stands in for the default model." in provider.notice
    assert (provider.max_output_tokens, provider.temperature) == (512, 0)


def test_a_default_that_does_not_start_falls_back_too(model, store):
    put_in_store(store, DEFAULT_REPO, b"GGUF broken")
    put_in_store(store, SMALL_REPO, WEIGHTS)
    model.start()
    assert "did not start: error loading model: unknown architecture" in reaches("ready")["detail"]
    assert [choice.id for choice in choices()] == ["SmolLM2-135M-Instruct"]


def test_without_a_network_it_says_how_to_add_a_provider_or_runs_what_it_has(model, store, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        model.start()
        detail = reaches("failed")["detail"]
        assert detail.startswith("The model hub cannot be reached") and "adds a provider" in detail
        model.stop()

        put_in_store(store, SMALL_REPO, WEIGHTS)
        model.start()
        reaches("ready")


@pytest.mark.parametrize(
    ("wheel", "advice"),
    [
        ("raise ModuleNotFoundError", "It comes with fluksio-assistant[local], on Linux"),
        ("raise ImportError('libgomp.so.1: cannot open')", "Install the system's package libgomp1"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGILL)", "such as AVX2"),
    ],
)
def test_where_llama_cpp_cannot_run_nothing_is_downloaded(model, hub, tmp_path, monkeypatch, wheel, advice):
    (tmp_path / "xllamacpp.py").write_text(wheel)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    model.start()
    detail = reaches("failed")["detail"]
    assert detail.startswith("llama.cpp cannot run here") and advice in detail and hub.asked == []


def test_a_missing_extra_is_explained(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    model.start()
    detail = reaches("failed")["detail"]
    assert "gguf" in detail and "fluksio-assistant[local]" in detail


def test_a_named_model_that_fails_has_no_stand_in(model, store, own_file):
    own_file.write_bytes(b"GGUF broken")
    put_in_store(store, SMALL_REPO, WEIGHTS)
    model.start()
    assert reaches("failed")["detail"].startswith("Mine did not start")
    assert choices() == []


def test_a_file_of_ones_own_needs_no_hub_and_gets_all_tools(model, store, hub, own_file):
    model.start()
    reaches("ready")
    row = Provider.objects.get()
    assert (row.tool_access, row.tool_calling, row.context_tokens) == ("all", "constrained", 16_384)
    assert hub.asked == [] and starts(store)[0]["template"] == ""


def test_it_gives_way_to_the_site(model, store, own_file):
    model.start()
    reaches("ready")
    [start] = starts(store)
    assert start["niceness"] == min(os.nice(0) + 5, 19) and start["env"]["OMP_WAIT_POLICY"] == "PASSIVE"


def test_a_slow_warm_up_runs_once_and_holds_up_neither_the_lease_nor_the_stop(model, own_file, monkeypatch):
    warmed, finish = [], threading.Event()
    monkeypatch.setattr(embedded, "warm_up", lambda: (warmed.append(Provider.objects.get()), finish.wait(60)))
    model.start()
    until(lambda: warmed, 60, "the warm-up")
    until(lambda: Provider.objects.get().alive_until > warmed[0].alive_until, what="a renewal")
    model.stop()
    assert len(warmed) == 1 and not Provider.objects.exists()
    finish.set()


def test_it_listens_on_loopback_with_a_key_that_only_its_environment_holds(
    model, store, own_file, monkeypatch
):
    monkeypatch.setenv("SECRET_KEY", "the site's secret")
    monkeypatch.setenv("LLAMA_ARG_HOST", "0.0.0.0")
    model.start()
    reaches("ready")
    [start], provider = starts(store), Provider.objects.get()
    assert provider.api_base.startswith("http://127.0.0.1:")
    assert len(provider.api_key) > 40 and start["env"]["LLAMA_API_KEY"] == provider.api_key
    assert provider.api_key not in " ".join(start["argv"])
    assert start["env"].keys().isdisjoint({"SECRET_KEY", "LLAMA_ARG_HOST"})

    model.stop()
    assert not is_listening(start) and not Provider.objects.exists() and progress() is None


def test_nothing_is_fetched_when_another_provider_is_configured(model, hub):
    add_provider()
    model.start()
    model._thread.join(30)
    assert not model._thread.is_alive() and progress() is None and hub.asked == []


def test_it_stands_down_for_another_provider_and_returns_when_that_goes(model, store, own_file):
    model.start()
    reaches("ready")
    other = add_provider()
    until(lambda: progress() is None, what="it to stand down")
    assert [choice.id for choice in choices()] == ["other"] and not is_listening(starts(store)[0])

    other.delete()
    reaches("ready")
    assert [choice.id for choice in choices()] == ["Mine"]


def test_a_download_ends_when_another_provider_is_configured(model, hub):
    hub.repos[DEFAULT_REPO] = {"m.gguf": WEIGHTS}
    hub.cut_after = 15_000
    hub.go_on.clear()
    model.start()
    until(lambda: hub.ranges, 60, "the download")
    add_provider()
    until(lambda: progress() is None, what="it to stand down")
    assert hub.ranges == [None]


def test_a_server_that_dies_is_started_again_but_not_for_ever(model, store, own_file):
    model.start()
    for count in (1, 2, 3):
        until(lambda n=count: choices() and len(starts(store)) == n and is_offered(starts(store)[-1]))
        os.kill(starts(store)[-1]["pid"], signal.SIGKILL)
    assert reaches("failed")["detail"].startswith("Mine stopped 3 times: error: it was killed")
    assert choices() == []


def is_offered(start):
    return any(choice.provider.api_key == start["env"]["LLAMA_API_KEY"] for choice in choices())


def test_two_sites_on_one_data_folder_share_a_model_until_the_first_ends(model, store, own_file):
    model.start()
    reaches("ready")
    second = EmbeddedModel(store.root.parent)
    second.withdraw_stale_provider()
    assert is_offered(starts(store)[0])
    second.start()
    try:
        model.stop()
        until(lambda: len(starts(store)) == 2 and is_offered(starts(store)[1]), what="the second's model")
    finally:
        second.stop()


def test_a_row_that_is_not_renewed_is_not_offered():
    lapsed = timezone.now() - timedelta(seconds=1)
    address = f"http://127.0.0.1:{free_port()}/v1"
    Provider.objects.create(name="Left", api_base=address, model="m", embedded=True, alive_until=lapsed)
    assert choices() == []


def test_it_answers_through_serve_and_does_not_outlive_kill_9(store, own_file):
    site = Server(store.root.parent, AI_LOCAL_MODEL=str(own_file))
    with site.launch("--local-model"):
        person = site.wait_until_ready().new_user()
        until(lambda: person.ok("GET", "/ai/status")["available"], 60, "the model")
        assert person.ok("GET", "/ai/setup")["local"]["state"] == "ready"
        assert text(person.ask("Hello")) == "Hello from here."

        site.kill()
        until(lambda: not is_listening(starts(store)[0]), what="the model's server to end")
        site.start()
        assert person.ok("GET", "/ai/status") == {"available": False, "model": None}
        assert site.shell("from ai.models import Provider; print(Provider.objects.count())").strip() == "0"
