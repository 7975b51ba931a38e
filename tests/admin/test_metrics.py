import pytest
from django.db import connection

from ai.testing import calls, refuses, says
from tests.support import until

BEARER = {"Authorization": "Bearer scrape-me"}


def samples(text):
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    return {name: float(value) for name, _, value in lines}


def test_there_are_no_metrics_until_a_token_is_set(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer scrape", "Basic scrape-me", "Bearer scrapé"])
def test_nothing_but_the_token_opens_them_not_even_a_superusers_session(superuser, settings, header):
    settings.AI_METRICS_TOKEN = "scrape-me"
    response = superuser.get("/metrics", headers={"Authorization": header})
    assert response.status_code == 401 and "ai_turns" not in response.text


def test_a_scrape_needs_no_database_even_with_atomic_requests(client, settings, monkeypatch):
    settings.AI_METRICS_TOKEN = "scrape-me"
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    assert client.get("/metrics", headers=BEARER).status_code == 200  # This test may not use the database.


def test_a_process_counts_its_own_turns_tokens_calls_and_sockets(another_server, provider, viewer):
    site = another_server(AI_METRICS_TOKEN="scrape-me")
    person = viewer.at(site)

    def scrape():
        return samples(site.visitor().get("/metrics", headers=BEARER).text)

    person.ask(provider.script(calls("list_flows"), says("None.", usage=(7, 3))).prompt)
    person.ask(provider.script(refuses(401, "No")).prompt)
    with person.socket():
        until(lambda: scrape()["ai_open_sockets"] == 1, what="the socket to count")
    until(lambda: scrape()["ai_open_sockets"] == 0, what="the socket to go")
    counted = scrape()
    assert [counted[f'ai_turns_total{{status="{each}"}}'] for each in ("completed", "stopped", "failed")] == [
        1,
        0,
        1,
    ]
    assert counted['ai_tool_calls_total{outcome="ok",tool="list_flows"}'] == 1
    assert counted['ai_tokens_total{kind="prompt"}'] >= 7 and counted["ai_first_piece_seconds_count"] == 1
