"""Changes go through the admin's own forms, are shown truly beforehand, and can be taken back."""

import datetime
from dataclasses import replace
from functools import partial

import pytest
from django import forms
from django.contrib.admin.models import LogEntry

from ai.models import CallState
from ai.tools.rows import MOST_ROWS
from tests.shop.admin import SAVES, CouponAdmin, Lines, OrderAdmin, OrderForm
from tests.shop.models import Coupon, Customer, Order, Parcel, Sample, Tag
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


@pytest.mark.parametrize(
    ("values", "fields", "left"),
    [({"gift": False}, [("Gift", "Yes", "No")], ["fragile"]), ({"tags": []}, [("Tags", "fragile", "")], [])],
)
def test_losing_a_link_that_the_form_does_not_offer_is_told_without_its_name(
    model, user, values, fields, left
):
    order = new_order(user)
    order.tags.add(Tag.objects.create(name="fraud", is_internal=True))
    assert "fraud" not in str(model.read("admin_get", model=ORDER, id=order.pk))
    shown = model.preview("admin_change", **change(order, **values))
    assert (fields_of(shown.preview), shown.preview["undoable"]) == (fields, False)
    assert shown.preview["rows"][0]["notes"] == [
        "Tags: saving also removes links that the form does not show."
    ]
    result = model.call("admin_change", shown, **change(order, **values))
    assert result.change["rows"][0]["notes"] == ["An undo cannot restore: Tags."]
    assert [tag.name for tag in order.tags.all()] == left


def test_neither_an_approval_nor_an_undo_drops_a_hidden_link_that_was_made_since(model, user):
    order = new_order(user)
    result = approved(model, "admin_change", **change(order, gift=False))
    shown = model.preview("admin_change", **change(order, note="New"))
    order.tags.add(Tag.objects.create(name="fraud", is_internal=True))
    assert "removes links" in model.call("admin_change", shown, **change(order, note="New")).meanwhile
    assert undo(model, result) == ["It was changed again since then: Tags."] and order.tags.count() == 2


def test_a_page_with_more_inputs_than_the_site_takes_is_refused_before_anyone_is_asked(model, user, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 8
    assert "more inputs" in model.preview("admin_change", **change(new_order(user), gift=False)).error


def test_a_rows_key_cannot_be_changed(model):
    Coupon.objects.create(code="A", title="Ten", slug="ten")
    coupon = {"model": "shop.coupon", "ids": ["A"]}
    assert "this row's key" in model.call("admin_change", **coupon, values={"code": "B"}).error
    assert approved(model, "admin_change", **coupon, values={"code": "A", "title": "Five"}).ok
    assert list(Coupon.objects.values_list("code", "title")) == [("A", "Five")]


def test_forms_and_formsets_get_what_the_admin_gives_them(model, user, monkeypatch):
    get_form, get_formset_kwargs = OrderAdmin.get_form, OrderAdmin.get_formset_kwargs

    class Form(OrderForm):
        def __init__(self, *arguments, user, **options):
            super().__init__(*arguments, **options)

    class Formset(forms.BaseInlineFormSet):
        def __init__(self, *arguments, user, **options):
            super().__init__(*arguments, **options)

    def form_with_user(self, request, *arguments, **options):
        return partial(get_form(self, request, *arguments, form=Form, **options), user=request.user)

    def options_with_user(self, request, *arguments):
        return get_formset_kwargs(self, request, *arguments) | {"user": request.user}

    monkeypatch.setattr(OrderAdmin, "get_form", form_with_user)
    monkeypatch.setattr(OrderAdmin, "get_formset_kwargs", options_with_user)
    monkeypatch.setattr(Lines, "formset", Formset)
    order = new_order(user)
    assert approved(model, "admin_change", **change(order, gift=False, line_set=[{"product": "fig"}])).ok
    assert (now(order).gift, order.line_set.count()) == (False, 2)


def test_what_a_form_writes_while_it_is_validated_stays_only_once_it_is_approved(model, user, monkeypatch):
    monkeypatch.setattr(
        OrderForm, "clean_note", lambda form: Tag.objects.create(name=form.cleaned_data["note"]).name
    )
    arguments = change(new_order(user), note="new")
    shown = model.preview("admin_change", **arguments)
    assert not Tag.objects.filter(name="new").exists()
    assert model.call("admin_change", shown, **arguments).ok and Tag.objects.filter(name="new").count() == 1


def fixed_once_packed(self, request, order=None):
    return ["total", "status"] if order and order.status == "packed" else ["total"]


def not_packed(self, request):
    return Order.objects.exclude(status="packed")


@pytest.mark.parametrize(
    ("hooks", "values", "undoable"),
    [
        ({}, {"note": "Locked"}, False),
        ({"get_readonly_fields": fixed_once_packed}, {"status": "packed"}, False),
        ({"get_readonly_fields": fixed_once_packed}, {"status": "cancelled"}, True),
        ({"get_queryset": not_packed}, {"status": "packed"}, None),
        ({"get_queryset": not_packed}, {"due": "2026-03-01", "tags": [], "gift": False}, True),
        ({}, {"line_set": [{"product": "fig"}]}, True),
        (
            {"inlines": [type("Kept", (Lines,), {"can_delete": False})]},
            {"line_set": [{"product": "a"}]},
            False,
        ),
    ],
)
def test_a_preview_promises_an_undo_only_if_there_will_be_one(
    model, user, monkeypatch, hooks, values, undoable
):
    for name, hook in hooks.items():
        monkeypatch.setattr(OrderAdmin, name, hook)
    arguments = change(new_order(user), **values)
    shown = model.preview("admin_change", **arguments)
    result = model.call("admin_change", shown, **arguments)
    assert (shown.preview["undoable"], result.ok, bool(result.undo)) == (undoable, True, bool(undoable))


def test_an_undo_is_not_promised_for_an_action_or_for_a_new_row_that_the_admin_may_hide(model, user):
    order = new_order(user)
    previews = [
        model.preview("admin_action", **action("reprice", order)),
        model.preview("admin_add", model=ORDER, values={"customer": "Aldous", "due": "2026-05-01"}),
        model.preview("admin_add", model="shop.tag", values={"name": "new"}),
    ]
    assert [each.preview["undoable"] for each in previews] == [None, None, True]


def test_what_depends_on_an_inline_row_stops_its_undo_and_is_told_before_its_deletion(model, user):
    order = new_order(user)
    result = approved(model, "admin_change", **change(order, line_set=[{"product": "fig"}]))
    parcel = Parcel.objects.create(line=order.line_set.get(product="fig"))
    assert "added to it since" in undo(model, result)[0] and Parcel.objects.exists()
    shown = model.preview("admin_change", **change(order, line_set=[{"id": parcel.line_id, "delete": True}]))
    assert shown.preview["rows"][0]["notes"] == ["Deleted with “1 x fig”: 1 parcel."]


def test_an_added_row_stays_if_a_read_only_field_changed_or_something_links_to_it(model, user, monkeypatch):
    monkeypatch.setattr(CouponAdmin, "prepopulated_fields", {})
    monkeypatch.setattr(CouponAdmin, "readonly_fields", ["slug"])
    result = approved(model, "admin_add", model="shop.coupon", values={"code": "A", "title": "Ten"})
    Coupon.objects.update(slug="used")
    assert undo(model, result) == ["It was changed again since then: Slug."]
    Coupon.objects.update(slug="")
    parcel = Parcel.objects.create(line=new_order(user).line_set.get(), coupon_id="A")
    assert "added to it since" in undo(model, result)[0] and now(parcel).coupon_id == "A"
    parcel.delete()
    assert undo(model, result) == [] and not Coupon.objects.exists()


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
