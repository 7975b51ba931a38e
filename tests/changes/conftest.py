"""A real server with the shop, and a clerk who has orders there."""

import json

import pytest

from ai.testing import calls, calls_together, says
from tests.page.conftest import browse  # noqa: F401
from tests.sdk.conftest import connect  # noqa: F401
from tests.support import Server

ORDER, CHANGE = "shop.order", "orders_partial_update"
MODELS = "import json\nfrom tests.shop.models import *\n"


@pytest.fixture(scope="session")
def shop(tmp_path_factory, provider_env):
    server = Server(
        tmp_path_factory.mktemp("shop"), DJANGO_SETTINGS_MODULE="tests.shop.settings", **provider_env
    )
    server.shell("call_command('migrate', run_syncdb=True, verbosity=0)")
    with server:
        yield server


@pytest.fixture
def clerk(shop):
    rights = "user.user_permissions.set(Permission.objects.filter(content_type__app_label='shop'))"
    return shop.new_user(staff=True, then=rights)


@pytest.fixture
def orders(clerk):
    return Orders(clerk)


class Orders:
    def __init__(self, clerk):
        self.shell, self.owner = clerk.server.shell, f"User.objects.get(username={clerk.name!r})"

    def make(self, count):
        customers = f"Customer.objects.bulk_create(Customer(name=f'Buyer {{n}}') for n in range({count}))"
        rows = f"Order(owner=owner, customer=each, due='2026-01-05') for each in {customers}"
        code = f"{MODELS}owner = {self.owner}\nprint([each.pk for each in Order.objects.bulk_create({rows})])"
        return json.loads(self.shell(code))

    def values(self, field="status"):
        rows = f"Order.objects.filter(owner={self.owner}).order_by('pk').values_list({field!r}, flat=True)"
        return json.loads(self.shell(f"{MODELS}print(json.dumps(list({rows})))"))

    def set(self, id, **values):
        self.shell(f"{MODELS}Order.objects.filter(pk={id}).update(**{values!r})")


def one_by_one(ids, **values):
    return calls_together(*((CHANGE, {"id": id, **(values or {"status": "packed"})}) for id in ids))


def in_the_admin(ids, **values):
    return calls("admin_change", model=ORDER, ids=ids, values=values or {"status": "packed"})


def waiting(assistant, provider, *replies):
    """The turn at its first wait, its calls' ids, and the script."""
    script = provider.script(*replies, says("Done."))
    turn = assistant.thread_start().turn(script.prompt)
    return turn, [approval.id for approval in turn.run().approvals], script
