"""Changes go through the admin's own forms, are shown truly beforehand, and can be taken back."""

import datetime
from dataclasses import replace

import pytest
from django.contrib.admin.models import LogEntry

from ai.models import CallState
from ai.tools.rows import MOST_ROWS
from tests.shop.admin import SAVES
from tests.shop.models import Coupon, Customer, Order, Sample, Tag
from tests.tools.shop import ORDER, approved, fields_of, new_order, now, only_may, undo


@pytest.fixture(autouse=True)
def _tools(shop, offer):
    offer("admin:*")


def change(*orders, **values):
    return {"model": ORDER, "ids": [order.pk for order in orders], "values": values}


def action(name, *orders):
    return {"model": ORDER, "ids": [order.pk for order in orders], "action": name}


def test_a_preview_names_things_as_the_site_does_and_saves_nothing(model, user):
    order, bea = new_order(user), Customer.objects.create(name="Bea")
    shown = model.preview(
        "admin_change", **change(order, status="packed", customer=bea.pk, gift=True)
    ).preview
    assert (shown["title"], shown["undoable"], SAVES) == ("Change Order of Aldous", True, [])
    assert fields_of(shown) == [("Customer", "Aldous", "Bea"), ("Status", "Open", "Packed")]


def test_a_change_is_saved_by_the_admin_and_leaves_other_fields_alone(model, user):
    order = new_order(user)
    assert approved(model, "admin_change", **change(order, status="Packed")).ok
    order = now(order)
    assert (order.status, order.gift, order.note, order.edited_by) == (
        "packed",
        True,
        "Ring twice",
        user.username,
    )
    assert (order.tags.count(), order.line_set.count()) == (1, 1)
    assert LogEntry.objects.get(user=user).get_change_message() == "Changed Status."


def test_what_a_form_would_lose_on_the_way_is_kept(model):
    moment = datetime.datetime(2026, 1, 2, 3, 4, 5, 678901, datetime.UTC)
    kept = {"text": None, "word": " a ", "moment": moment, "clock": moment.time(), "paper": "a.pdf"}
    sample = Sample.objects.create(**kept)
    result = approved(model, "admin_change", model="shop.sample", ids=[str(sample.pk)], values={"count": 1})
    assert fields_of(result.change) == [("Count", "", "1")]
    assert {name: getattr(now(sample), name) for name in kept} == kept


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({"note": "card number 1"}, "note: Notes may not hold payment details."),
        ({"total": 1}, "total is read-only"),
        ({"margin": 1}, "There is no field 'margin'"),
        ({"status": "lost"}, "the choices are Open, Packed, Cancelled"),
        ({"due": "soon"}, "Write it like 2026-01-31"),
        ({"gift": "perhaps"}, "Give true or false"),
        ({"note": {"a": 1}}, "Give one plain value"),
        ({"line_set": [{"product": "fig", "quantity": -1}]}, "line_set (new row), quantity: Ensure"),
        ({"line_set": [{"id": 0, "quantity": 1}]}, "has no row with the id '0'"),
    ],
)
def test_what_the_form_would_refuse_is_told_before_anyone_is_asked(model, user, values, told):
    assert told in model.preview("admin_change", **change(new_order(user), **values)).error
    assert SAVES == []


def test_a_related_row_that_the_form_does_not_offer_is_neither_named_nor_dropped(model, user):
    order = new_order(user)
    order.tags.add(Tag.objects.create(name="fraud", is_internal=True))
    assert "fraud" not in str(model.read("admin_get", model=ORDER, id=order.pk))
    assert (
        "tags, which was not to be changed" in model.call("admin_change", **change(order, gift=False)).error
    )
    assert order.tags.count() == 2


def test_rights_on_a_row_and_on_an_inline_hold(model, user):
    locked, order = new_order(user, note="Locked"), new_order(user)
    assert "permission" in model.preview("admin_change", **change(order, locked, gift=False)).error
    only_may(user, "change_order", "view_line")
    line = {"id": order.line_set.get().pk}
    for row in (line | {"quantity": 9}, line | {"delete": True}, {"product": "fig"}):
        assert not model.call("admin_change", **change(order, line_set=[row])).ok
    assert approved(model, "admin_change", **change(order, gift=False)).ok
    assert list(order.line_set.values_list("quantity")) == [(3,)]


def test_inline_rows_are_changed_and_added_and_that_is_undone(model, user):
    order = new_order(user)
    rows = [{"id": order.line_set.get().pk, "quantity": 5}, {"product": "fig"}]
    result = approved(model, "admin_change", **change(order, line_set=rows))
    assert sorted(map(str, order.line_set.all())) == ["1 x fig", "5 x walnut"]
    assert undo(model, result) == [] == undo(model, result)
    assert list(map(str, order.line_set.all())) == ["3 x walnut"]


def test_deleting_an_inline_row_says_that_it_cannot_be_undone(model, user):
    order = new_order(user)
    arguments = change(order, line_set=[{"id": order.line_set.get().pk, "delete": True}])
    shown = model.preview("admin_change", **arguments)
    assert (fields_of(shown.preview), shown.preview["undoable"]) == ([("Line", "3 x walnut", None)], False)
    assert model.call("admin_change", shown, **arguments).undo is None and not order.line_set.exists()


def test_an_approval_is_stale_only_if_a_touched_row_changed_and_then_says_how(model, user):
    one, skipped, other = (new_order(user, name) for name in "ABC")
    arguments = change(one, skipped, status="packed")
    shown = model.preview("admin_change", **arguments)
    Order.objects.filter(pk__in=[skipped.pk, other.pk]).update(note="New")
    assert (
        model.call("admin_change", shown, **arguments).meanwhile
        == "@@ @@ Order of B\n-Note: Ring twice\n+Note: New"
    )
    assert model.call("admin_change", replace(shown, skipped=[1]), **arguments).ok
    assert [now(each).status for each in (one, skipped)] == ["packed", "open"]


def test_when_one_row_fails_the_others_are_done_and_can_be_undone(model, user, caplog):
    orders = [new_order(user, "A"), new_order(user, "B", note="Breaks the save"), new_order(user, "C")]
    result = approved(model, "admin_change", **change(*orders, status="packed"))
    assert result.change["title"] == "Changed 2 of 3 orders"
    assert [bool(row["problem"]) for row in result.change["rows"]] == [False, True, False]
    assert "Order of B" in result.content and "Breaks the save" not in result.content + caplog.text
    assert undo(model, result) == [] and {now(order).status for order in orders} == {"open"}


def test_an_undo_spares_other_fields_and_is_refused_where_its_own_changed(model, user):
    spared, changed = new_order(user, "A"), new_order(user, "B")
    result = approved(model, "admin_change", **change(spared, changed, status="packed"))
    Order.objects.filter(pk=spared.pk).update(note="A colleague's")
    Order.objects.filter(pk=changed.pk).update(status="cancelled")
    assert undo(model, result) == ["It was changed again since then: Status."]
    assert (now(spared).status, now(spared).note, now(changed).status) == (
        "open",
        "A colleague's",
        "cancelled",
    )


def test_an_added_row_is_undone_unless_more_has_come_to_depend_on_it(model):
    Customer.objects.create(name="Bea")
    values = {"customer": "Bea", "due": "2026-05-01", "line_set": [{"product": "fig"}]}
    result = approved(model, "admin_add", model=ORDER, values=values)
    order = Order.objects.get()
    assert (order.status, result.link) == ("open", f"/admin/shop/order/{order.pk}/change/")
    later = order.line_set.create(product="plum")
    assert "added to it since" in undo(model, result)[0]
    later.delete()
    assert undo(model, result) == [] and not Order.objects.exists()


def test_a_slug_is_filled_in_as_the_admins_script_would(model):
    assert approved(model, "admin_add", model="shop.coupon", values={"code": "x/1", "title": "Ten Off"}).undo
    assert Coupon.objects.get().slug == "ten-off"


def test_a_deletion_shows_what_goes_with_it_and_what_prevents_it(model, user):
    order = new_order(user)
    assert (
        "Order of Aldous"
        in model.preview("admin_delete", model="shop.customer", ids=[order.customer_id]).error
    )
    shown = model.preview("admin_delete", model=ORDER, ids=[order.pk]).preview
    assert "Line: 3 x walnut" in shown["rows"][0]["notes"] and shown["undoable"] is False
    only_may(user, "delete_order")
    assert approved(model, "admin_delete", model=ORDER, ids=[order.pk]).ok and not Order.objects.exists()


def test_the_sites_own_way_of_deleting_many_is_taken(model):
    ids = [Customer.objects.create(name=name).pk for name in "AB"]
    assert approved(model, "admin_delete", model="shop.customer", ids=ids).ok
    assert Customer.objects.filter(is_retired=True).count() == 2


def test_an_action_reports_the_admins_messages_and_its_rows_are_restored(model, user):
    orders = [new_order(user), new_order(user, status="packed")]
    result = approved(model, "admin_action", **action("cancel", *orders))
    assert (
        "2 orders were cancelled." in result.content and result.change["text"] == "2 orders were cancelled."
    )
    assert undo(model, result) == [] and [now(order).status for order in orders] == ["open", "packed"]


def test_an_action_that_changed_only_what_cannot_be_edited_says_so(model, user):
    result = approved(model, "admin_action", **action("reprice", new_order(user)))
    assert (result.undo, result.change["rows"][0]["notes"]) == (None, ["An undo cannot restore: Total."])


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("export", "gives a file, so the assistant cannot run it. It can be run at /admin/shop/order/"),
        ("reassign", "needs a page in between"),
        ("print_labels", "needs a page in between"),
        ("refund", "The bank is closed."),
        ("delete_selected", "has no action 'delete_selected'"),
    ],
)
def test_an_action_that_cannot_be_carried_out_is_refused_in_plain_words(model, user, name, told):
    result = model.call("admin_action", **action(name, new_order(user)))
    assert result.state == CallState.FAILED and told in result.error


def test_too_many_rows_and_rows_that_are_not_the_users_are_refused(model):
    many = model.preview("admin_action", model=ORDER, action="cancel", ids=list(range(MOST_ROWS + 1)))
    assert f"at most {MOST_ROWS} rows" in many.error
    assert (
        "no row with the id 0" in model.preview("admin_action", model=ORDER, action="cancel", ids=[0]).error
    )
