"""Previews and undo where an API's write does something other than its address suggests."""

import pytest
from django.db import models

from ai.tools.sources.api import undoing
from tests.shop.models import Coupon, Customer, Sample, Tag
from tests.tools.shop import approved, fields_of, new_order, now, undo

DEPENDED_ON = "Other things depend on it by now, and would be deleted or unlinked with it: %s."
UUID = "0b8f6c2e-1c1d-4b5e-9a57-3f0e2d1c4b6a"


@pytest.fixture
def quirks(shop, offer, settings):
    settings.ROOT_URLCONF = "tests.tools.sites.quirks"
    assert offer("* /quirks/*").problems == []


def notes_of(card):
    return [note for row in card["rows"] for note in row["notes"]]


def test_a_post_that_answers_with_an_old_row_has_no_undo(quirks, model):
    Tag.objects.create(name="vip")
    result = approved(model, "tags_create", name="vip")
    assert result.ok and result.undo is None and "there already" in notes_of(result.change)[0]
    assert undo(model, approved(model, "tags_create", name="new")) == []
    assert [tag.name for tag in Tag.objects.all()] == ["vip"]


def test_of_a_bulk_create_only_the_inserted_rows_are_deleted(quirks, model):
    old = Customer.objects.create(name="Old")
    assert undo(model, approved(model, "add_clients", body=[{"name": "Old"}, {"name": "New"}])) == []
    assert list(Customer.objects.all()) == [old]
    result = approved(model, "add_clients", body=[{"name": "Old"}], upsert=True)
    assert result.ok and result.undo is None


def test_a_thing_outside_the_database_is_new_if_the_status_says_so(quirks, model, user):
    first, second = (approved(model, "add_memo", name="Milk") for _ in range(2))
    assert second.ok and second.undo is None
    assert undo(model, first) == [] and model.call("read_memo", id=user.pk).error.startswith("No such memo")


@pytest.mark.parametrize("on_delete", [models.CASCADE, models.SET_NULL, models.PROTECT])
def test_a_creation_is_not_undone_while_later_rows_depend_on_it(quirks, model, monkeypatch, on_delete):
    monkeypatch.setattr(Sample.customer.field.remote_field, "on_delete", on_delete)
    result = approved(model, "add_clients", body=[{"name": "New"}])
    sample = Sample.objects.create(customer=Customer.objects.get())
    assert undo(model, result) == [DEPENDED_ON % "samples"] and now(sample).customer.name == "New"
    sample.delete()
    assert undo(model, result) == [] and not Customer.objects.exists()


def test_a_later_many_to_many_link_stops_the_undo_of_a_creation(quirks, model, user):
    result = approved(model, "tags_create", name="fragile")
    new_order(user)
    assert undo(model, result) == [DEPENDED_ON % "order-tag relationships"]


def test_links_that_came_with_a_creation_do_not_stop_its_undo(shop, offer, model):
    offer("samples_*")
    result = approved(model, "samples_create", tags=[Tag.objects.create(name="vip").pk])
    cleared = approved(model, "samples_partial_update", id=str(Sample.objects.get().pk), tags=[])
    assert undo(model, cleared) == [] == undo(model, result) and not Sample.objects.exists()


def test_what_a_put_leaves_out_is_previewed_and_restored(quirks, model):
    bea = Customer.objects.create(name="Bea", rating=1, city="Bonn")
    shown = model.preview("put_client", id=bea.pk, name="Beate")
    assert fields_of(shown.preview) == [("Name", "Bea", "Beate"), ("Rating", "1", "3")]
    assert notes_of(shown.preview) == ["Not sent, so the site may reset: City."]
    assert undo(model, model.call("put_client", shown, id=bea.pk, name="Beate")) == []
    assert (now(bea).name, now(bea).rating, now(bea).city) == ("Bea", 1, "Bonn")


def test_a_field_that_the_site_changed_along_is_restored(quirks, model):
    sample = Sample.objects.create(word="a", count=70)
    result = approved(model, "samples_partial_update", id=str(sample.pk), word="abc")
    assert now(sample).count == 3 and undo(model, result) == []
    assert (now(sample).word, now(sample).count) == ("a", 70)


def test_a_related_rows_name_is_never_taken_for_its_id(quirks, model):
    other = Customer.objects.create(name="Other")
    sample = Sample.objects.create(customer=Customer.objects.create(name=str(other.pk)))
    arguments = {"id": str(sample.pk), "customer_id": other.pk, "word": "b"}
    shown = model.preview("samples_partial_update", **arguments)
    assert ("Customer", str(other.pk), str(other.pk)) in fields_of(shown.preview)
    assert shown.preview["undoable"] is False and "give out: Customer id" in notes_of(shown.preview)[0]
    result = model.call("samples_partial_update", shown, **arguments)
    assert result.ok and result.undo is None


def test_a_link_that_was_empty_is_emptied_again_though_it_is_read_as_a_name(quirks, model):
    sample, bea = Sample.objects.create(), Customer.objects.create(name="Bea")
    result = approved(model, "samples_partial_update", id=str(sample.pk), customer_id=bea.pk)
    assert undo(model, result) == [] and now(sample).customer is None


@pytest.mark.parametrize(
    ("read", "kind", "written"),
    [
        (7, "integer", {"site_id": 7}),
        ({"id": 7, "name": "Bonn"}, "integer", {"site_id": 7}),
        (UUID, "string", {"site_id": UUID}),
        ("7", "integer", {}),
        ("Bonn", "string", {}),
        ({"name": "Bonn"}, "integer", {}),
    ],
)
def test_only_an_id_is_written_back_as_an_id(read, kind, written):
    fields = {"site_id": {"type": kind}}
    assert undoing.restorable({"site": read}, fields) == written
    nested = {"racks": {"type": "array", "items": {"type": "object", "properties": fields}}}
    assert undoing.restorable({"racks": [{"site": read}]}, nested) == (written and {"racks": [written]})


def test_a_creation_that_has_moved_since_is_not_reported_as_undone(quirks, model):
    result = approved(model, "coupons_create", title="Spring", slug="spring")
    Coupon.objects.update(slug="summer")
    (refusal,) = undo(model, result)
    assert "no longer at its address" in refusal and Coupon.objects.exists()


def test_a_change_of_the_slug_in_the_address_is_recorded_and_undone(quirks, model):
    coupon = Coupon.objects.create(code="A", title="Spring", slug="spring")
    result = approved(model, "coupons_partial_update", slug="spring", body_slug="SUMMER")
    assert fields_of(result.change) == [("Slug", "spring", "summer")]
    assert undo(model, result) == [] == undo(model, result) and now(coupon).slug == "spring"
