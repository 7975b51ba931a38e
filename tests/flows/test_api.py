"""The flows' routes: versions, permissions, ETags and undo."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.core.management.sql import emit_post_migrate_signal

from fluksio.flows import api
from fluksio.flows.engine import pool
from fluksio.flows.models import Flow, Version
from tests.flows.documents import constant, flow, formula, table
from tests.support import FLOW, unique


def refusal(response):
    assert response.json().keys() == {"code", "detail"}
    return response.status_code, response.json()["code"]


def state(client, name="f"):
    """The newest version's expression and the published version, or None for no flow."""
    found = client.api("GET", f"/{name}")
    if found.status_code == 404:
        return None
    return found.json()["nodes"][0]["params"]["expression"], found.json()["published"]


def test_a_new_site_has_three_published_examples_and_does_not_add_them_twice(author):
    listed = author.ok("GET", "")
    assert [(each["name"], each["published"]) for each in listed["data"]] == [
        ("shipping-price", 1),
        ("temperature", 1),
        ("ticket-routing", 1),
    ]
    author.ok("DELETE", "/temperature")
    Group.objects.filter(name="Flow editors").update(name="Pricing")
    emit_post_migrate_signal(0, False, "default")
    assert author.ok("GET", "")["count"] == 2
    assert not Group.objects.filter(name="Flow editors").exists()


def test_a_flow_reads_back_as_saved_and_what_was_read_can_be_saved_again(author):
    saved = author.ok("PUT", "/f", FLOW)
    assert (
        saved
        == author.ok("GET", "/f")
        == {**FLOW, "name": "f", "version": 1, "published": None, "issues": []}
    )
    assert author.ok("PUT", "/f", saved) == {**saved, "version": 2}


def test_callers_get_the_published_version_whatever_the_drafts_say(author):
    author.ok("PUT", "/f", constant(1))
    assert refusal(author.api("POST", "/f/run", {"inputs": {}})) == (409, "conflict")
    author.ok("POST", "/f/publish", {"version": 1})
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    assert author.ok("POST", "/f/run", {"inputs": {}}) == {
        "version": 1,
        "outputs": {"out": 1},
        "trace": [{"id": "out", "type": "formula", "value": 1}],
    }
    assert author.ok("POST", "/f/run", {"inputs": {}, "version": 2})["outputs"] == {"out": 2}


def test_a_draft_with_issues_is_kept_but_neither_runs_nor_is_published(author):
    assert author.ok("PUT", "/f", constant("1 +"))["issues"][0]["at"] == "out"
    for action in ("run", "publish"):
        refused = author.api("POST", f"/f/{action}", {"version": 1})
        assert refusal(refused) == (422, "invalid") and "'out'" in refused.json()["detail"]


@pytest.mark.parametrize("version", [None, 0, 1, 3])
def test_a_save_on_any_but_the_newest_version_is_refused(author, version):
    author.ok("PUT", "/f", constant(1))
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    assert refusal(author.api("PUT", "/f", {**constant(3), "version": version})) == (409, "conflict")
    assert state(author) == ("2", None)


def test_a_refused_first_save_leaves_nothing(author):
    assert refusal(author.api("PUT", "/f", {**FLOW, "version": 1})) == (409, "conflict")
    assert not Flow.objects.filter(name="f").exists()


@pytest.mark.parametrize("version", [None, 1], ids=["creating", "changing"])
def test_of_saves_that_race_exactly_one_wins(editor, version):
    path = f"/flows/{unique('race')}"
    if version:
        editor.ok("PUT", path, FLOW)
    with ThreadPoolExecutor(6) as threads:
        answers = list(
            threads.map(lambda n: editor.put(path, json={**constant(n), "version": version}), range(6))
        )
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 5
    assert editor.ok("GET", path) == next(answer.json() for answer in answers if answer.is_success)


def test_a_deleted_flow_is_gone_until_it_is_restored_unpublished(author):
    author.ok("PUT", "/f", constant(1))
    author.ok("POST", "/f/publish", {"version": 1})
    assert author.api("DELETE", "/f").status_code == 204
    for method, path in [
        ("GET", ""),
        ("DELETE", ""),
        ("POST", "/run"),
        ("POST", "/publish"),
        ("GET", "/versions"),
    ]:
        body = {"version": 1} if method == "POST" else None
        assert refusal(author.api(method, f"/f{path}", body)) == (404, "not_found"), path
    assert refusal(author.api("PUT", "/f", {**FLOW, "version": 1})) == (409, "conflict")
    assert author.ok("POST", "/f/restore", {"version": 1})["version"] == 2
    assert state(author) == ("1", None)


def test_a_deleted_flows_name_can_be_used_again_and_its_versions_stay(author):
    author.ok("PUT", "/f", constant(1))
    author.ok("DELETE", "/f")
    assert author.ok("PUT", "/f", constant(2))["version"] == 2
    assert author.ok("GET", "/f/versions/1")["nodes"] == constant(1)["nodes"]


def test_versions_name_their_author_outlive_them_and_never_change(author, member):
    author.ok("PUT", "/f", constant(1))
    other = member("change")
    other.ok("POST", "/f/restore", {"version": 1})
    author.user.delete()
    listed = other.ok("GET", "/f/versions")["data"]
    assert [(each["author"], each["through_assistant"], each["restored_from"]) for each in listed] == [
        (other.user.get_username(), False, 1),
        (None, False, None),
    ]
    with pytest.raises(TypeError, match="never changes"):
        Version.objects.get(flow__name="f", number=1).save()


WRITES = {
    "create": ("PUT", "/new", FLOW),
    "save": ("PUT", "/temperature", {**FLOW, "version": 1}),
    "publish": ("POST", "/temperature/publish", {"version": 1}),
    "restore": ("POST", "/temperature/restore", {"version": 1}),
    "delete": ("DELETE", "/temperature", None),
}


@pytest.mark.parametrize(
    ("permission", "allowed"),
    [("view", []), ("add", ["create"]), ("change", ["save", "publish", "restore"]), ("delete", ["delete"])],
)
def test_everyone_reads_and_runs_and_each_change_takes_its_permission(member, permission, allowed):
    client = member(permission)
    assert client.ok("POST", "/temperature/run", {"inputs": {"celsius": 0}})["outputs"]["fahrenheit"] == 32
    statuses = {name: client.api(*request).status_code for name, request in WRITES.items()}
    assert [name for name, status in statuses.items() if status != 403] == allowed
    assert all(statuses[name] < 300 for name in allowed)


@pytest.mark.parametrize("write", ["save", "publish", "restore", "delete"])
def test_a_write_with_an_old_etag_is_refused_and_one_with_the_current_is_not(author, write):
    old = author.api("GET", "/temperature")["ETag"]
    current = author.api(*WRITES["publish"])["ETag"]
    assert refusal(author.api(*WRITES[write], **{"If-Match": old})) == (409, "conflict")
    done = author.api(*WRITES[write], **{"If-Match": f'"other", W/{current}'})
    assert done.status_code < 300 and done["ETag"] not in (old, current)


def test_changes_are_undone_from_the_last_to_the_first(author):
    writes = [
        ("PUT", "/f", constant(1)),
        ("POST", "/f/publish", {"version": 1}),
        ("PUT", "/f", {**constant(2), "version": 1}),
        ("POST", "/f/publish", {"version": 2}),
        ("POST", "/f/restore", {"version": 1}),
        ("DELETE", "/f", None),
        ("POST", "/f/restore", {"version": 2}),
    ]
    done = [(state(author), api.revision_of(author.api(*write)["ETag"])) for write in writes]
    assert [before for before, _ in done][-2:] == [("1", 2), None]
    for before, revision in reversed(done):
        if revision > 1:
            assert refusal(author.api("POST", "/f/undo", {"revision": revision - 1})) == (409, "conflict")
        author.ok("POST", "/f/undo", {"revision": revision})
        assert state(author) == before
        assert refusal(author.api("POST", "/f/undo", {"revision": revision})) == (409, "conflict")


def test_an_undo_takes_the_permission_for_what_it_does(author, member):
    author.ok("PUT", "/f", FLOW)
    assert refusal(member("change").api("POST", "/f/undo", {"revision": 1})) == (403, "not_allowed")
    author.ok("DELETE", "/f")
    assert refusal(member("delete").api("POST", "/f/undo", {"revision": 2})) == (403, "not_allowed")
    assert refusal(member().api("GET", "/f/revisions/2")) == (404, "not_found")


def test_long_lists_are_paged(author, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    first = author.ok("GET", "")
    second = author.ok("GET", f"?cursor={first['next']}")
    assert (first["count"], len(first["data"]), len(second["data"]), second["next"]) == (3, 2, 1, None)
    for _ in range(2):
        author.ok(*WRITES["restore"])
    newest = author.ok("GET", "/temperature/versions")
    oldest = author.ok("GET", f"/temperature/versions?cursor={newest['next']}")
    assert ([each["version"] for each in newest["data"] + oldest["data"]], oldest["next"]) == (
        [3, 2, 1],
        None,
    )


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        *[("PUT", f"/{name}", FLOW, 422) for name in ("Upper", "a b", "é", "a%0A", "a%00", "x" * 65)],
        ("GET", "/a%00", None, 404),
        ("DELETE", "/a%00", None, 404),
        ("GET", "?cursor=%20", None, 422),
        ("PUT", "/f", {}, 422),
        ("PUT", "/f", "[1", 422),
        ("PUT", "/f", {**FLOW, "nodes": "none"}, 422),
        ("PUT", "/f", {**FLOW, "version": True}, 422),
        ("PUT", "/f", flow(*[formula(f"n{i}", "1") for i in range(101)]), 422),
        ("PUT", "/f", flow(table("t", [{"when": "true", "then": 1}] * 1001)), 413),
        ("PUT", "/f", constant("1" * 210_000), 413),
        ("POST", "/temperature/run", {"inputs": {"celsius": "x" * 270_000}}, 413),
        ("POST", "/temperature/run", '{"inputs": {"celsius": 1e999}}', 422),
        ("POST", "/temperature/run", {"inputs": []}, 422),
        *[("POST", "/temperature/publish", {"version": number}, 404) for number in (0, -1, 2, 10**30)],
        ("POST", "/temperature/publish", {"version": True}, 422),
        ("POST", "/temperature/undo", {"revision": 10**30}, 422),
        ("GET", "/temperature/revisions/9", None, 404),
        ("POST", "/temperature", {}, 405),
        ("POST", "/temperature/dance", {}, 404),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_gets_a_json_refusal(author, method, path, body, status):
    assert refusal(author.api(method, path, body))[0] == status


def test_text_that_a_database_cannot_hold_is_cleaned(author):
    assert author.ok("PUT", "/f", json.dumps({**FLOW, "title": "a\x00b \ud83d"}))["title"] == "ab \ufffd"


def test_a_run_that_finds_no_worker_is_told_to_try_again(author, monkeypatch):
    monkeypatch.setattr(pool, "shared", pool.Pool(size=0, per_user=0, wait_seconds=0))
    refused = author.api("POST", "/temperature/run", {"inputs": {"celsius": 0}})
    assert refusal(refused) == (429, "over_limit") and refused["Retry-After"] == "1"


@pytest.mark.parametrize("path", ["", "nothing", "ai/nothing", "flows/"])
def test_an_unknown_api_address_is_a_json_error(client, path):
    assert refusal(client.post(f"/api/v1/{path}")) == (404, "not_found")


def test_one_openapi_document_holds_the_flows_routes_and_the_assistants(client):
    document = client.get("/api/v1/openapi.json").json()
    assert document["paths"]["/api/v1/flows/{name}/run"]["post"]["operationId"] == "run_flow"
    assert "/api/v1/ai/threads" in document["paths"]
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referred <= document["components"]["schemas"].keys()
