"""Calling a Django REST framework API that drf-spectacular describes."""

import pytest
from django.contrib.auth.models import Group
from django.core.cache import cache


@pytest.fixture
def teams(user):
    teams = [Group.objects.create(name=f"team-{letter}") for letter in "abc"]
    user.groups.add(teams[0])
    return teams


def jwt(user):
    from rest_framework_simplejwt.tokens import AccessToken

    return {"Authorization": f"Bearer {AccessToken.for_user(user)}"}


def parameters(box, name):
    return box.tools[name].spec.parameters


def test_read_only_fields_and_files_are_not_offered(offer, model, teams):
    box = offer("teams_create", "teams_partial_update")
    assert parameters(box, "teams_create") == {
        "type": "object",
        "properties": {"name": {"type": "string", "minLength": 1, "maxLength": 150}},
        "required": ["name"],
    }
    assert 'unknown argument "size"' in model.call("teams_partial_update", id=teams[0].pk, size=9).error


def test_the_sites_object_permission_applies(offer, model, teams):
    offer("teams_retrieve")
    assert model.read("teams_retrieve", id=teams[0].pk)["name"] == "team-a"
    assert model.call("teams_retrieve", id=teams[1].pk).error == "You are not in this team. (403 Forbidden)"


def test_the_sites_throttle_applies(offer, model):
    cache.clear()
    offer("teams_report_retrieve")
    results = [model.call("teams_report_retrieve", ids_in_=[1, 2]) for _ in range(3)]
    assert [result.ok for result in results] == [True, True, False]
    assert results[0].content == '{"ids[in]":"1,2"}'
    assert "429 Too Many Requests, retry after" in results[2].error


def test_a_list_is_read_page_by_page(offer, model, teams):
    offer("teams_list")
    assert model.read("teams_list")["next"] == "http://testserver/rest/teams/?page=2"
    assert [team["name"] for team in model.read("teams_list", page=2)["results"]] == ["team-c"]


def test_a_list_body_is_the_argument_body(offer, model):
    body = parameters(offer("teams_bulk_create"), "teams_bulk_create")["properties"]["body"]
    assert (body["type"], list(body["items"]["properties"])) == ("array", ["name"])
    made = model.read("teams_bulk_create", body=[{"name": "team-x"}, {"name": "team-y"}])
    assert [team["name"] for team in made] == ["team-x", "team-y"]


def test_no_content_is_a_success(offer, model, teams):
    offer("teams_destroy")
    assert model.read("teams_destroy", id=teams[0].pk) == {"ok": True, "status": 204}
    assert not Group.objects.filter(name="team-a").exists()


def test_the_serializers_refusal_names_the_field(offer, model, teams):
    offer("teams_create")
    error = model.call("teams_create", name="team-a").error
    assert error == "name: group with this name already exists. (400 Bad Request)"


def test_an_api_that_takes_only_jwts_works_through_the_credentials_hook(offer, model, teams):
    offer("named_update")
    assert "401" in model.call("named_update", name="team-a", body_name="team-z").error
    offer("named_update", credentials=jwt)
    assert model.read("named_update", name="team-a", body_name="team-z")["name"] == "team-z"
    assert "not in this team" in model.call("named_update", name="team-b", body_name="team-y").error


@pytest.mark.parametrize("name", ["report", "team-a.json", "report.json"])
def test_a_lookup_cannot_reach_an_action_or_a_format_route(offer, model, teams, name):
    offer("named_retrieve", credentials=jwt)
    assert model.call("named_retrieve", name=name).error.startswith("Invalid arguments")


def test_a_document_with_trimmed_paths_still_leads_to_the_views(offer, model, teams):
    from drf_spectacular.settings import patched_settings, spectacular_settings

    with patched_settings({"SCHEMA_PATH_PREFIX": "/rest", "SCHEMA_PATH_PREFIX_TRIM": True}):
        offer("teams_list")
        assert spectacular_settings.SCHEMA_PATH_PREFIX_TRIM
    assert model.read("teams_list")["count"] == 3
