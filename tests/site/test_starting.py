"""Starting `serve`: the first run, several at once, and what goes wrong."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command

from fluksio.accounts import secret_key
from fluksio.server import listening
from tests.support import PASSWORD, Server, free_port, until


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two processes, started at the same moment on an empty database."""
    first = Server(tmp_path_factory.mktemp("twins"))
    second = first.sibling()
    first.launch(), second.launch()
    with first:
        yield first.wait_until_ready(), second.wait_until_ready()


def test_processes_that_start_together_migrate_once_and_share_their_secret(twins):
    assert not any(re.search("Traceback|mismatch", server.output()) for server in twins)
    cookies = twins[0].new_user().sign_in().cookies
    assert twins[1].visitor(cookies=cookies).get("/api/v1/flows").json()["count"] == 3


def test_of_many_who_use_the_printed_links_at_once_one_becomes_superuser(twins):
    links = [until(lambda s=server: re.search(r"http://\S+\?key=(\S+)", s.output())) for server in twins]
    visitors = [twins[n % 2].visitor() for n in range(6)]
    assert {visitor.get(links[n % 2][0]).status_code for n, visitor in enumerate(visitors)} == {200}

    def set_up(n):
        fields = {"username": f"first{n}", "password1": PASSWORD, "password2": PASSWORD}
        return visitors[n].submit(links[n % 2][0], **fields).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(set_up, range(6))) == [302] + [404] * 5
    assert twins[0].shell("print(User.objects.filter(is_superuser=True).count())") == "1\n"
    assert [server.output().count(link[1]) for server, link in zip(twins, links, strict=True)] == [1, 1]


def test_a_later_start_offers_no_setup_and_names_a_secret_that_differs(server, root, another_server):
    stranger = another_server(SECRET_KEY="another-" * 8)
    until(lambda: "Fluksio Assistant is at" in stranger.output())
    assert "SECRET_KEY mismatch" in stranger.output()
    assert "key=" not in stranger.output() and "another-another" not in stranger.output()


@pytest.mark.django_db
def test_a_secret_is_rotated_through_the_fallbacks_or_accepted_as_new(settings):
    def start(key, *fallbacks, accept=False):
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = key, list(fallbacks)
        return secret_key.matches_database(accept=accept)

    assert [start("a"), start("b"), start("b"), start("a")] == [True, False, False, True]
    assert [start("b", "a"), start("b"), start("a")] == [True, True, False]
    assert [start("c", accept=True), start("c")] == [True, True]


def test_a_taken_port_is_named_with_a_way_out():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for command in (["serve", "--port", port], ["runserver", f"127.0.0.1:{port}"]):
            with pytest.raises(CommandError, match=f"Port {port} is in use.*--port"):
                call_command(*map(str, command))


def test_a_wrong_setting_stops_the_start_with_one_line(server):
    refused = server.manage("serve", env={**server.env, "AI_MAX_ROUNDS": "many"})
    assert refused.returncode == 1
    assert refused.stderr == "AI_MAX_ROUNDS is 'many'. Set it to a number, 0 or more.\n"


def test_a_database_that_is_away_is_named_without_its_password(server):
    url = f"postgres://user:hunter2@127.0.0.1:{free_port()}/nothing"
    refused = server.manage("serve", "--port", free_port(), env={**server.env, "DATABASE_URL": url})
    assert refused.returncode == 1 and "DATABASE_URL" in refused.stderr
    assert "hunter2" not in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("host", "allowed", "url"),
    [
        ("192.0.2.5", ["localhost", "192.0.2.5"], "http://192.0.2.5:8000"),
        ("2001:db8::5", ["localhost", "[2001:db8::5]"], "http://[2001:db8::5]:8000"),
        ("0.0.0.0", ["localhost"], "http://127.0.0.1:8000"),
    ],
)
def test_the_site_answers_to_the_one_address_that_it_listens_on(settings, host, allowed, url):
    settings.ALLOWED_HOSTS = ["localhost"]
    listening.allow(host)
    assert (settings.ALLOWED_HOSTS, listening.site_url(host, 8000)) == (allowed, url)
    assert bool(listening.advice(host)) == (host == "0.0.0.0")
