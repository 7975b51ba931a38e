"""Fixtures for the tests that use the shop in this process."""

import asyncio
import json

import pytest
from django.contrib.auth.models import Permission

from ai.tools import running
from tests.shop import admin
from tests.shop.models import Coupon, Customer, Order, Sample, Tag

ORDER = "shop.order"


@pytest.fixture
def shop(settings, user):
    """Gives `user` every right on the shop's models."""
    settings.ROOT_URLCONF = "tests.shop.urls"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.contrib.messages.middleware.MessageMiddleware"]
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="shop"))
    admin.SAVES.clear()
    yield
    for model in (Order, Sample, Customer, Tag, Coupon):
        model.objects.all().delete()


def only_may(user, *codenames):
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))


def new_order(owner, customer="Aldous", **fields):
    customer, _ = Customer.objects.get_or_create(name=customer)
    usual = {"due": "2026-02-01", "gift": True, "note": "Ring twice", "total": 20, "margin": 7171}
    order = Order.objects.create(owner=owner, customer=customer, **usual | fields)
    order.tags.add(Tag.objects.get_or_create(name="fragile")[0])
    order.line_set.create(product="walnut", quantity=3)
    return order


def now(row):
    return type(row).objects.get(pk=row.pk)


def approved(model, tool, /, **arguments):
    shown = model.preview(tool, **arguments)
    assert hasattr(shown, "preview"), shown.error
    return model.call(tool, shown, **arguments)


def undo(model, result):
    """Why each row was not restored."""
    rows = json.loads(json.dumps(result.undo))["rows"]
    return [refusal for refusal in asyncio.run(running.undo_rows(model.caller, rows)) if refusal]


def fields_of(card):
    return [(each["label"], each["old"], each["new"]) for row in card["rows"] for each in row["fields"]]
