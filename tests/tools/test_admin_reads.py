"""The admin's tools show what the admin shows this user, and nothing else."""

import asyncio

import pytest
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied

from ai.core.text import to_json
from ai.tools import offering, registry
from tests.shop.admin import OrderAdmin
from tests.shop.models import Coupon, Customer, Line, Order, Tag
from tests.support import unique
from tests.tools.shop import ORDER, new_order, only_may


@pytest.fixture(autouse=True)
def _tools(shop, offer):
    offer("admin:*")


def ids(model, name=ORDER, **arguments):
    return [int(row["id"]) for row in model.read("admin_list", model=name, **arguments)["rows"]]


def offered(model):
    site = registry.current()
    offer = asyncio.run(offering.fetch(model.caller, site.at_hand([])))
    return [name for name in site.pinned if name not in offer.withheld], offer.briefing


def test_a_list_has_the_admins_columns_as_text_and_only_the_users_rows(model, user):
    order = new_order(user)
    new_order(get_user_model().objects.create_user(unique("tools")))
    customer = {"id": str(order.customer_id), "name": "Aldous"}
    row = {
        "id": str(order.pk),
        "customer": customer,
        "status": "open",
        "due": "2026-02-01",
        "price": "20.00 EUR",
    }
    assert model.read("admin_list", model=ORDER) == {"count": 1, "rows": [row]}


def test_a_row_is_read_with_its_inlines_and_without_what_its_page_lacks(model, user):
    order = new_order(user)
    read = model.read("admin_get", model="Orders", id=order.pk)
    assert set(read) == {
        "id",
        "_label",
        "customer",
        "status",
        "due",
        "gift",
        "note",
        "tags",
        "total",
        "line_set",
    }
    assert read["line_set"] == [{"id": str(order.line_set.get().pk), "product": "walnut", "quantity": 3}]


@pytest.mark.parametrize(
    "narrowing",
    [
        {"filters": {"due__lt": "2026-02-01"}},
        {"filters": {"due__month": 1}},
        {"filters": {"status": "Packed"}},
        {"filters": {"status__not": "open"}},
        {"filters": {"status": ["packed", "cancelled"]}},
        {"filters": {"customer": "Bea"}},
        {"filters": {"customer__name__icontains": "be"}},
        {"filters": {"size": "Large"}},
        {"filters": {"gift": "false", "total__range": [100, 200]}},
        {"search": "Bea"},
    ],
)
def test_filters_and_search_narrow_a_list(model, user, narrowing):
    new_order(user)
    wanted = new_order(user, "Bea", due="2026-01-05", status="packed", total=150, gift=False)
    assert ids(model, **narrowing) == [wanted.pk]


@pytest.mark.parametrize("path", ["margin", "owner", "owner__password", "customer__rating", "line__product"])
def test_a_field_that_is_not_shown_cannot_be_asked_about_in_any_way(model, user, path):
    new_order(user)
    attempts = [
        model.call("admin_list", model=ORDER, filters={f"{path}__gt": "1"}),
        model.call("admin_list", model=ORDER, order=f"-{path}"),
        model.call("admin_list", model=ORDER, fields=[path]),
        model.call("admin_count", model=ORDER, by=path),
        model.call("admin_count", model=ORDER, sum=path),
    ]
    assert [attempt.error.startswith("The admin shows no field") for attempt in attempts] == [True] * 5


def test_a_relation_leads_only_to_what_its_own_admin_shows_this_user(model, user):
    order = new_order(user)
    Customer.objects.update(is_retired=True)
    assert ids(model, filters={"customer__name": "Aldous"}) == []
    only_may(user, "view_order")
    assert (
        "no fields of customer"
        in model.call("admin_list", model=ORDER, filters={"customer__name": "A"}).error
    )
    assert ids(model, filters={"customer": order.customer_id}) == [order.pk]


def test_a_link_that_the_page_does_not_show_counts_as_no_link(model, user):
    both, only = new_order(user), new_order(user)
    fraud, fragile = Tag.objects.create(name="fraud", is_internal=True), both.tags.get()
    both.tags.add(fraud)
    only.tags.set([fraud])
    named = {"id": str(fragile.pk), "name": "fragile"}
    listed = model.read("admin_list", model=ORDER, fields=["tags"], order="id")["rows"]
    assert [row["tags"] for row in listed] == [[named], []]
    groups = model.read("admin_count", model=ORDER, by="tags")["groups"]
    assert groups == [{"tags": named, "count": 1}, {"tags": None, "count": 1}]
    for filters, found in [
        ({"tags": fraud.pk}, []),
        ({"tags__gt": fragile.pk}, []),
        ({"tags__name": "fraud"}, []),
        ({"tags": "fragile"}, [both.pk]),
        ({"tags__not": fraud.pk}, [both.pk, only.pk]),
        ({"tags__isnull": True}, [only.pk]),
        ({"tags": None}, [only.pk]),
    ]:
        assert ids(model, filters=filters, order="id") == found, filters
    assert "fraud" not in model.call("admin_list", model=ORDER, filters={"tags": "fra"}).error


def test_a_single_link_that_the_page_does_not_show_is_not_named_either(model, user, monkeypatch):
    def only_aldous(self, field, request, **options):
        return field.formfield(queryset=Customer.objects.filter(name="Aldous"))

    monkeypatch.setattr(OrderAdmin, "list_display", ["id"])
    monkeypatch.setattr(OrderAdmin, "formfield_for_foreignkey", only_aldous)
    new_order(user, "Bea")
    assert model.read("admin_list", model=ORDER, fields=["customer"])["rows"][0]["customer"] is None
    assert model.read("admin_count", model=ORDER, by="customer")["groups"] == [{"customer": None, "count": 1}]
    assert "cannot be ordered" in model.call("admin_list", model=ORDER, order="customer").error


def test_where_pages_differ_a_row_that_hides_a_link_is_left_out(model, user, monkeypatch):
    monkeypatch.setattr(OrderAdmin, "get_fields", lambda self, request, order=None: ["tags"])
    plain, flagged = new_order(user), new_order(user)
    flagged.tags.add(Tag.objects.create(name="fraud", is_internal=True))
    assert ids(model, fields=["tags"]) == [plain.pk]


@pytest.mark.parametrize("hook", ["change_view", "changeform_view", "get_object"])
def test_where_the_site_guards_a_rows_page_itself_only_the_list_is_asked_about(
    model, user, monkeypatch, hook
):
    def refuse(*arguments, **options):
        raise PermissionDenied

    monkeypatch.setattr(OrderAdmin, hook, refuse)
    order = new_order(user)
    assert "shows no field" in model.call("admin_list", model=ORDER, fields=["note"]).error
    assert "shows no field" in model.call("admin_count", model=ORDER, by="note").error
    assert ids(model, filters={"status": "open"}) == [order.pk]


def test_a_long_inline_is_read_in_parts(model, user, offer):
    offer("admin:*", max_result_characters=2000)
    order, seen = new_order(user), []
    Line.objects.bulk_create(Line(order=order, product="y" * 50) for _ in range(40))
    while len(seen) < 41:
        page = model.read("admin_get", model=ORDER, id=order.pk, _from_row=len(seen) + 1)
        seen += [int(line["id"]) for line in page["line_set"]]
        assert page["note"] == "Ring twice" and len(to_json(page)) <= 2000
        assert (f'"_from_row": {len(seen) + 1}' in page["_shortened"]) == (len(seen) < 41)
    assert seen == sorted(order.line_set.values_list("pk", flat=True))


def test_a_field_that_only_some_pages_show_tells_nothing_of_the_other_rows(model):
    shown = Customer.objects.create(name="A", city="Bonn", phone="0228")
    Customer.objects.create(name="B", city="Lyon", phone="0228")
    assert ids(model, "shop.customer", filters={"phone": "0228"}) == [shown.pk]
    assert ids(model, "shop.customer", fields=["phone"]) == [shown.pk]
    assert model.read("admin_count", model="shop.customer", by="phone")["groups"] == [
        {"phone": "0228", "count": 1}
    ]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"model": "shop.customer", "filters": {"city__startswith": "B"}}, "does not allow filtering"),
        ({"model": "shop.tag", "search": "x"}, "has no search"),
        ({"model": ORDER, "filters": {"size": "Huge"}}, "the choices are Large, Small"),
        ({"model": ORDER, "filters": {"due": "soon"}}, "invalid date format"),
        ({"model": ORDER, "filters": {"note__regex": "(a+)+"}}, "takes these endings"),
        ({"model": "shop.ordr"}, "did you mean shop.order"),
    ],
)
def test_what_the_admin_would_ignore_or_refuse_is_an_error_that_names_the_cause(model, arguments, told):
    assert told in model.call("admin_list", **arguments).error


def test_rows_are_ordered_counted_and_summed(model, user):
    small, large = new_order(user, total=5), new_order(user, "Bea", total=9)
    middle = new_order(user, total=7, status="packed")
    assert ids(model, order="-price") == [large.pk, middle.pk, small.pk]
    counted = model.read("admin_count", model=ORDER, by="customer", sum="total")
    groups = [(each["customer"]["name"], each["count"], float(each["sum"])) for each in counted["groups"]]
    assert (counted["count"], groups) == (3, [("Aldous", 2, 12), ("Bea", 1, 9)])


def test_pages_hold_every_row_once(model, user):
    customer = Customer.objects.create(name="A")
    Order.objects.bulk_create(Order(owner=user, customer=customer, due="2026-01-01") for _ in range(130))
    first = model.read("admin_list", model=ORDER, order="due")
    rest = ids(model, order="due", page=first["next_page"])
    assert len({*(int(row["id"]) for row in first["rows"]), *rest}) == first["count"] == 130


def test_a_key_that_needs_quoting_and_a_proxy_model_are_read(model, user):
    Coupon.objects.create(code="a/b_2F ?%", title="Odd", slug="odd")
    assert model.read("admin_get", model="shop.coupon", id="a/b_2F ?%")["title"] == "Odd"
    new_order(user, gift=False)
    assert ids(model, "shop.gift") == []


def test_a_description_has_fields_choices_filters_and_the_users_actions(model, user):
    new_order(user)
    only_may(user, "view_order", "change_order")
    about = model.read("admin_describe", model=ORDER)
    assert about["page"]["fields"]["status"]["choices"] == {
        "open": "Open",
        "packed": "Packed",
        "cancelled": "Cancelled",
    }
    assert (about["page"]["read_only"], about["other_filters"]) == (
        ["total"],
        {"size": {"l": "Large", "s": "Small"}},
    )
    assert "cancel" in about["actions"] and "refund" not in about["actions"]
    assert "margin" not in str(about) and "inlines" not in about["page"]


def test_a_second_site_is_behind_its_own_guard_and_shows_no_password_hash(model, user):
    user.is_superuser, user.first_name = True, ""
    user.set_password("a password")
    user.save()
    names = model.read("admin_describe")["models"]
    assert [name for name in names if ":" in name or name.startswith("ai.")] == []
    user.first_name = "Verified"
    user.save()
    label = user._meta.label_lower
    assert f"admin:{label}" in model.read("admin_describe")["models"]
    told = str([model.read("admin_list", model=label), model.read("admin_get", model=label, id=user.pk)])
    assert user.username in told and user.password.split("$")[-1] not in told
    assert not model.call("admin_list", model=label, filters={"password__startswith": "m"}).ok


def test_a_hash_is_hidden_wherever_the_site_has_put_it(model, user):
    order = new_order(user, note="Was pbkdf2_sha256$870000$salt$c2VjcmV0 before")
    assert model.read("admin_get", model=ORDER, id=order.pk)["note"] == "Was (hidden) before"


def test_a_user_is_offered_only_the_tools_and_models_that_they_may_use(model, user):
    only_may(user, "view_order")
    fields = "id, customer, status (open|packed|cancelled), due, gift, note, tags, total"
    assert offered(model) == (
        ["admin_describe", "admin_list", "admin_count", "admin_get"],
        [f"Model shop.order. Fields: {fields}"],
    )
    type(user).objects.filter(pk=user.pk).update(is_staff=False)
    assert offered(model) == ([], [])


def test_patterns_choose_the_models(model, offer):
    offer("admin:shop.*", "!admin:shop.c*", "!admin:shop.sample")
    assert sorted(model.read("admin_describe")["models"]) == ["shop.gift", "shop.order", "shop.tag"]
    assert "no model in the admin matches" in offer("admin:shop.Ordr").problems[0]
