"""Patterns, search, abridged tools and long results."""

import copy
import json
from dataclasses import replace

import pytest

from ai.core.parts import CallPart, ResultPart
from ai.core.text import to_json
from ai.tools import Operation, results
from tests.tools.sites import depot

LIST = "depot_devices_list"


@pytest.fixture
def large(offer):
    return lambda *tools, **options: offer(*tools, **{"openapi": depot.document, **options})


def found(model, query):
    return [tool["name"] for tool in model.read("find_tools", query=query)["tools"]]


def test_too_many_tools_are_searched_and_those_listed_by_name_are_sent(large):
    site = large("*", "depot_racks_retrieve", Operation("depot_sites_list", pinned=False), "!*_bulk_*")
    assert site.pinned == ["depot_racks_retrieve", "find_tools", "find_arguments"]
    assert len(site.tools) == len(depot.NAMES) * 6 + 2
    assert len(to_json([tool.spec for tool in site.at_hand([])])) < 4000


def test_few_tools_are_all_sent_and_a_pattern_that_matches_nothing_is_a_problem(large):
    assert large("GET /depot/racks/*").pinned == [
        "depot_racks_list",
        "depot_racks_retrieve",
        "find_arguments",
    ]
    assert large("dpeot_*").problems == [
        "The tool 'dpeot_*' is left out: no operation of the site's API matches it."
    ]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("list the devices at a site", LIST),
        ("find a device by serial number", LIST),
        ("rename a rack", "depot_racks_partial_update"),
        ("change many devices at once", "depot_devices_bulk_partial_update"),
        ("get rid of a VM", "depot_virtual_machines_destroy"),
        ("set up a new device type", "depot_device_types_create"),
        ("details of one cable", "depot_cables_retrieve"),
        ("depot_a_pumps_update", "depot_a_pumps_update"),
    ],
)
def test_a_search_puts_the_tool_that_is_meant_first(large, model, query, wanted):
    large("*")
    assert found(model, query)[0] == wanted


def test_a_search_leaves_out_what_the_user_or_the_provider_may_not_have(large, model):
    large(Operation("*_destroy", allow=lambda user: user.is_superuser), "*")
    assert [name for name in found(model, "delete a rack") if "destroy" in name] == []
    assert "permission" in model.preview("depot_racks_destroy", id=1).error
    model.caller = replace(model.caller, reads_only=True)
    assert found(model, "add a rack")[:2] == ["depot_racks_list", "depot_racks_retrieve"]


def test_what_was_found_or_called_joins_the_tools_at_their_end(large, model):
    site, search = large("*"), CallPart("find_tools", "{}")
    said = [search, ResultPart(search.id, model.call("find_tools", query="list devices").content)]
    before = [tool.name for tool in site.at_hand(said)]
    after = [
        tool.name for tool in site.at_hand([*said, CallPart("depot_cables_list", "{}"), CallPart("no", "{}")])
    ]
    assert (before[2], after) == (LIST, [*before, "depot_cables_list"])


def test_a_tool_that_cannot_be_built_costs_only_itself(large, model):
    document = copy.deepcopy(depot.document)
    document["paths"]["/depot/racks/"]["get"]["parameters"] = [{"$ref": "#/nowhere"}]
    assert large("*", openapi=document).problems == []
    assert found(model, "list racks")[0] == "depot_racks_retrieve"
    assert "which is not there" in model.call("depot_racks_list").error


def test_hundreds_of_arguments_are_abridged_and_the_rest_can_be_found_and_used(large, model):
    shown = large(LIST).tools[LIST].spec.parameters
    assert len(to_json(shown)) < 1800 and {"limit", "name", "status", "more_arguments"} <= set(
        shown["properties"]
    )
    assert (
        next(iter(model.read("find_arguments", tool=LIST, query="serial empty")["arguments"]))
        == "serial__empty"
    )
    asked = model.read(LIST, site="north", extra_9__gt=1, more_arguments={"serial__ic": "12"})
    assert asked["query"] == {"site": "north", "extra_9__gt": "1", "serial__ic": "12"}


def test_a_wrong_name_among_hundreds_gets_the_nearest(large, model):
    large(LIST)
    error = model.call(LIST, site_name="north").error
    assert "did you mean site" in error and len(error) < 200


def test_a_site_can_hide_an_argument_or_fix_its_value_also_in_a_bulk_call(large, model):
    site = large(Operation("depot_devices_*", hide=["serial*"], fixed={"site": "north"}))
    assert "serial" not in to_json(site.tools[LIST].schema) and model.read(LIST)["query"] == {"site": "north"}
    assert not model.call(LIST, site="south").ok and not model.call(LIST, more_arguments={"serial": "1"}).ok
    bulk = "depot_devices_bulk_partial_update"
    assert json.loads(model.read(bulk, body=[{"id": "1"}])["body"]) == [{"id": "1", "site": "north"}]
    assert "serial cannot be given" in model.call(bulk, body=[{"id": "1", "serial": "2"}]).error
    assert "no argument 'serail'" in large(Operation(LIST, hide=["serail"])).problems[0]


def test_wide_rows_are_all_kept_and_what_was_left_out_can_be_had(large, model):
    large(LIST)
    page = model.read(LIST, limit=60)
    assert [(row["name"], row["status"]) for row in page["results"]] == [
        (f"dev-{n}", "active") for n in range(60)
    ]
    assert (
        len(to_json(page)) < 11_000 and page["next"] and "extra_35" in page["_compacted"]["fields_left_out"]
    )
    again = model.read(LIST, limit=60, _fields=["extra_35"])
    assert again["results"][59] == {"id": 59, "extra_35": "extra_35 of row 59"}


def test_rows_that_do_not_fit_are_reached_before_the_next_page_is_offered(large, model):
    large(LIST, max_result_characters=4000)
    seen = []
    while "next" not in (page := model.read(LIST, limit=90, _from_row=len(seen) + 1)):
        seen += [row["id"] for row in page["results"] if isinstance(row, dict)]
        assert f'"_from_row": {len(seen) + 1}' in page["_shortened"]
    assert seen and seen + [row["id"] for row in page["results"]] == list(range(90))


def test_a_page_that_is_shortened_to_fit_the_context_loses_its_link_to_the_next_too():
    page = {"links": {"next": "/2"}, "items": [{"text": "x" * 50}] * 50}
    shortened = json.loads(results.shorten(page, 600))
    assert shortened["links"] == {} and "of 50 are here" in shortened["_shortened"]
