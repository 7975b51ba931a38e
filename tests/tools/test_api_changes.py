"""Previews and undo on a plain REST framework API, with no hook written."""

from dataclasses import replace

import pytest

from ai.tools import Operation, Preview
from tests.shop.admin import SAVES
from tests.shop.models import Customer, Order
from tests.tools.shop import approved, fields_of, new_order, now, only_may, undo

CHANGE, BULK = "orders_partial_update", "orders_bulk_change"


@pytest.fixture(autouse=True)
def _tools(shop, offer):
    assert offer("* /shop/*").problems == []


def test_a_preview_has_the_sites_names_for_fields_choices_and_related_rows(model, user):
    order, bea = new_order(user), Customer.objects.create(name="Bea")
    shown = model.preview(CHANGE, id=order.pk, status="packed", customer=bea.pk, note="Ring twice").preview
    assert (shown["title"], shown["undoable"], SAVES) == (
        f"Change order: Order {order.pk} (Ring twice)",
        True,
        [],
    )
    assert fields_of(shown) == [
        ("Status", "Open", "Packed"),
        ("Customer", f"Aldous ({order.customer_id})", f"Bea ({bea.pk})"),
    ]


def test_an_update_is_undone_through_the_site_sparing_other_fields(model, user):
    order = new_order(user)
    result = approved(model, CHANGE, id=order.pk, status="packed")
    Order.objects.update(note="A colleague's")
    assert undo(model, result) == [] == undo(model, result)
    assert (now(order).status, now(order).note, len(SAVES)) == ("open", "A colleague's", 2)


def test_an_undo_is_refused_when_its_field_changed_or_the_right_is_gone(model, user):
    result = approved(model, CHANGE, id=new_order(user).pk, status="packed")
    only_may(user)
    assert "permission" in undo(model, result)[0]
    Order.objects.update(status="cancelled")
    assert undo(model, result) == ["It was changed again since then: Status."]


def test_an_api_with_no_patch_is_undone_with_a_put(model):
    customer = Customer.objects.create(name="Bea", city="Bonn")
    result = approved(model, "customers_update", id=customer.pk, name="Beate", city="Bonn")
    Customer.objects.update(city="Lyon")
    assert undo(model, result) == [] and (now(customer).name, now(customer).city) == ("Bea", "Lyon")


def test_a_creation_is_undone_by_deleting_it_if_the_user_may(model, user):
    values = {"customer": Customer.objects.create(name="Bea").pk, "due": "2026-05-01"}
    assert undo(model, approved(model, "orders_create", **values)) == [] and not Order.objects.exists()
    only_may(user, "add_order")
    assert model.preview("orders_create", **values).preview["undoable"] is False


def test_what_cannot_be_undone_says_so_beforehand(model, user):
    id = new_order(user).pk
    calls = [("orders_destroy", {}), ("orders_pack_create", {}), (CHANGE, {"discount": 1.5})]
    assert [model.preview(tool, id=id, **more).preview["undoable"] for tool, more in calls] == [False] * 3


def test_a_bulk_call_is_shown_row_by_row_and_only_its_rows_make_it_stale(model, user):
    one, two, other = (new_order(user, note=note) for note in "ABC")
    body = [{"id": each.pk, "status": "packed"} for each in (one, two)]
    shown = model.preview(BULK, body=body)
    assert [row["name"] for row in shown.preview["rows"]] == [f"Order {one.pk} (A)", f"Order {two.pk} (B)"]
    Order.objects.filter(pk__in=[two.pk, other.pk]).update(gift=False)
    assert model.call(BULK, shown, body=body).meanwhile.endswith("(B)\n-Gift: Yes\n+Gift: No")
    assert model.call(BULK, replace(shown, skipped=[1]), body=body).ok
    assert [now(each).status for each in (one, two)] == ["packed", "open"]


def test_rows_that_a_bulk_call_left_alone_are_named_to_the_user_and_the_model(model, user):
    orders = [new_order(user), new_order(user, note="Locked")]
    result = approved(model, BULK, body=[{"id": each.pk, "status": "packed"} for each in orders])
    assert [row["problem"] for row in result.change["rows"]] == ["", "The site left it as it was."]
    assert "(Locked): The site left it" in result.content and result.change["title"].endswith("(1 of 2)")
    assert undo(model, result) == [] and now(orders[0]).status == "open"


def test_where_the_rows_cannot_be_known_the_card_says_so_and_names_none(model, user):
    new_order(user)
    shown = model.preview("orders_cancel_all_create").preview
    assert "does not say beforehand" in shown["text"] and "rows" not in shown and not shown["undoable"]


def test_a_user_who_may_not_is_not_asked(model, user):
    only_may(user, "change_order")
    assert "permission" in model.preview("orders_destroy", id=new_order(user).pk).error


def test_a_sites_own_hooks_win(model, user, offer):
    order = new_order(user)
    offer(Operation(CHANGE, preview=lambda call: Preview("Mine"), change=lambda *_: None))
    shown = model.preview(CHANGE, id=order.pk, status="packed")
    assert shown.preview == {"title": "Mine", "text": "", "diff": "", "undoable": None}
    assert model.call(CHANGE, shown, id=order.pk, status="packed").undo is None
