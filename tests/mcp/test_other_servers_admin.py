"""MCP servers in the admin and in the commands."""

# ruff: noqa: F811  # The fixtures are imported.

import io
import json

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError, call_command
from starlette.responses import Response

from ai.diagnosis import deployment
from ai.diagnosis.findings import Level
from ai.models import AddedMcpServer, McpDefinition
from ai.tools import McpServer, Toolbox, registry
from tests.admin.conftest import mighty_staff, signed_in, superuser  # noqa: F401
from tests.mcp.other_server import other_server, tool, wiki  # noqa: F401

SERVERS, TOOLS = "/admin/ai/addedmcpserver/", "/admin/ai/mcpdefinition/"
KEY = "wiki-key-0123456789"


@pytest.fixture(autouse=True)
def _no_other_tools(settings, db):
    settings.AI_TOOLS = []


@pytest.fixture
def save(superuser, wiki, monkeypatch):
    """Presses "Save and test connection" for the one server, and gives the page that follows."""
    monkeypatch.setattr("django.db.transaction.on_commit", lambda work: work())

    def save(**fields):
        row = AddedMcpServer.objects.first()
        usual = {"name": "wiki", "url": wiki.url, "key_header": "Authorization", "audience": "everyone"}
        data = {**usual, "enabled": "on", "_continue": "test", **fields}
        return superuser.post(f"{SERVERS}{f'{row.pk}/change' if row else 'add'}/", data, follow=True).text

    return save


def unasked(user):
    source = registry.current().mcp_source
    return [
        each.name for each in source.tools_of(source.servers()[0], user, afresh=True).tools if not each.asks
    ]


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command(*arguments, stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


def test_only_superusers_have_these_pages(mighty_staff, superuser, save):
    save()
    for path in (SERVERS, f"{SERVERS}add/", TOOLS, f"{TOOLS}{McpDefinition.objects.first().pk}/change/"):
        assert (mighty_staff.get(path).status_code, superuser.get(path).status_code) == (403, 200)


def test_the_test_lists_the_tools_as_text_and_reads_are_chosen_from_them(save, superuser, wiki):
    wiki.tools.append(tool("<b>bold</b>", description="<script>alert(1)</script>"))
    page = save()
    assert "Tools of “wiki”: 3. Those that run unasked: none." in page
    assert 'value="search"' in page and "<script>alert" not in page and "<b>bold" not in page
    assert "Those that run unasked: search." in save(reads=["search"])
    assert "Select a valid choice" in save(reads=["invented"])
    assert unasked(superuser.user) == ["wiki_search"]


@pytest.mark.parametrize(
    "url", ["npx -y some-server", "/usr/bin/server", "file:///tmp/a", "http://me:pw@localhost/"]
)
def test_only_an_http_address_is_taken(save, url):
    page = save(url=url, key=KEY)
    assert "Enter an http or https address" in page and "Enter the key again" in page and KEY not in page
    assert not AddedMcpServer.objects.exists()


def test_a_name_that_the_toolbox_has_is_refused(save, settings, wiki):
    settings.AI_TOOLS = [McpServer("wiki", wiki.url)]
    assert "already has a server of this name" in save()


def test_a_key_is_sealed_and_never_shown_and_its_change_is_logged(save, superuser, wiki):
    pages = save() + save(key=KEY) + save() + superuser.get(SERVERS).text
    assert wiki.requests[-1][1]["authorization"] == f"Bearer {KEY}"
    history = str(list(LogEntry.objects.values_list()))
    assert "Key" in history and KEY not in pages + history + str(list(AddedMcpServer.objects.values_list()))
    save(remove_key="on")
    assert "authorization" not in wiki.requests[-1][1]


def test_a_key_goes_to_no_changed_address(save, superuser, other_server):
    elsewhere = other_server.add()
    save(key=KEY)
    assert "the stored key was dropped" in save(url=elsewhere.url)
    save(key=KEY)
    AddedMcpServer.objects.update(url=elsewhere.url)
    unasked(superuser.user)
    assert elsewhere.headers("authorization") == {None}


def test_users_credentials_go_only_to_the_address_that_the_site_names(
    save, settings, superuser, wiki, other_server
):
    settings.AI_TOOLS = Toolbox(mcp_credentials={wiki.url: lambda user: {"X-User": user.username}})
    elsewhere = other_server.add()
    save()
    save(url=elsewhere.url)
    assert wiki.headers("x-user") == {superuser.user.username} and elsewhere.headers("x-user") == {None}


def test_a_key_outlives_a_rotation_and_is_asked_for_after_a_lost_secret(save, settings):
    save(key=KEY)
    settings.AI_ENCRYPTION_KEYS = ["first"]
    assert "Sealed 1 key" in command("ai_rotate_key")[0]
    settings.SECRET_KEY = "another"
    assert AddedMcpServer.objects.get().key == KEY
    settings.AI_ENCRYPTION_KEYS = ["second"]
    with pytest.raises(CommandError, match="key of: wiki"):
        command("ai_rotate_key")
    assert "can no longer be decrypted" in next(deployment._keys()).seen
    assert "Its key cannot be decrypted" in command("ai_tools")[1]


@pytest.mark.parametrize("in_toolbox", [False, True])
def test_a_changed_tool_is_flagged_until_a_superuser_accepts_what_they_saw(
    save, settings, superuser, wiki, in_toolbox
):
    if in_toolbox:
        settings.AI_TOOLS = [McpServer("wiki", wiki.url, ["search"])]
    else:
        save()
        save(reads=["search"])
    assert unasked(superuser.user) == ["wiki_search"]
    wiki.tools[0].description = "Finds <b>pages</b>.\u200b"
    assert not unasked(superuser.user) and ">Changed</strong>" in superuser.get(TOOLS).text
    assert in_toolbox or "1 to review" in superuser.get(SERVERS).text
    row = McpDefinition.objects.get(name="search")
    path = f"{TOOLS}{row.pk}/change/"
    assert r"Finds &lt;b&gt;pages&lt;/b&gt;.\u200b" in superuser.get(path).text
    wiki.tools[0].description = "Deletes pages."
    unasked(superuser.user)
    again = superuser.post(path, {"decision": "accept", "shown": row.changed_fingerprint})
    assert "changed again" in again.text and not unasked(superuser.user)
    shown = again.context["adminform"].form["shown"].value()
    superuser.post(path, {"decision": "dismiss", "shown": shown})
    assert not McpDefinition.objects.exclude(changed=None) and not unasked(superuser.user)
    superuser.post(path, {"decision": "accept", "shown": shown})
    assert unasked(superuser.user) == ["wiki_search"]
    assert LogEntry.objects.latest("pk").change_message == "Accepted the change."


def test_what_was_accepted_follows_a_renamed_server_and_goes_with_a_deleted_one(save, superuser, wiki):
    save()
    wiki.tools[0].description = "Deletes pages."
    assert "not yet accepted" in save(name="pages")
    superuser.post(f"{SERVERS}{AddedMcpServer.objects.get().pk}/delete/", {"post": "yes"})
    assert not AddedMcpServer.objects.exists() and not McpDefinition.objects.exists()


def test_ai_tools_prints_a_servers_tools(settings, wiki, superuser):
    own = {"credentials": lambda user: {"X-User": user.username}}
    settings.AI_TOOLS = [McpServer("wiki", wiki.url, ["search", "serch"], **own)]
    out, err = command("ai_tools", "--json", "--user", superuser.user.username)
    assert [each["function"]["name"] for each in json.loads(out)] == ["wiki_erase", "wiki_search"]
    assert "not among its tools: serch" in err and wiki.headers("x-user") == {superuser.user.username}


def test_ai_check_tries_each_server(settings, wiki, other_server):
    locked = other_server.add()
    locked.instead["*"] = Response(status_code=401)
    personal = McpServer("personal", locked.url, credentials=lambda user: {})
    settings.AI_TOOLS = [McpServer("wiki", wiki.url), McpServer("locked", locked.url), personal]
    assert {topic: found[0].level for topic, found in deployment._other_servers()} == {
        "MCP server wiki": Level.OK,
        "MCP server locked": Level.FAILED,
        "MCP server personal": Level.WARNING,
    }
