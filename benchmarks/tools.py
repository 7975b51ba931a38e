"""How searching grows with the tools, and how a change and its undo grow with the rows."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

from ai.sdk import Assistant
from ai.testing import ScriptedProvider, calls, says
from tests.changes.conftest import Orders
from tests.support import Server

_SEARCH = """
import time
from django.test import override_settings
from ai.tools import Toolbox, registry
from tests.tools.sites import depot

for chosen in (["depot_a*", "depot_b*", "depot_c*"], ["*"]):
    with override_settings(ROOT_URLCONF="tests.tools.sites.depot"):
        began = time.perf_counter()
        site = registry.Registry(Toolbox(*chosen, openapi=depot.document))
        built = time.perf_counter()
        for _ in range(100):
            site.index.search("change the status of many pumps at a site")
        search = (time.perf_counter() - built) * 10
    print(f"{len(site.tools):,} tools: built in {built - began:.2f} s, a search takes {search:.2f} ms")
"""
_RIGHTS = "user.user_permissions.set(Permission.objects.filter(content_type__app_label='shop'))"


def _seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _change(server: Server, provider: ScriptedProvider, way: str, count: int) -> list[float]:
    """The seconds until the preview, from the approval to the answer, and for the undo."""
    clerk = server.new_user(staff=True, then=_RIGHTS)
    orders = Orders(clerk)
    ids = orders.make(count)
    reply = calls("admin_change", model="shop.order", ids=ids, values={"status": "packed"})
    if way == "API":
        reply = calls("orders_bulk_change", body=[{"id": id, "status": "packed"} for id in ids])
    with Assistant(server.url, token=clerk.token) as assistant:
        turn = assistant.thread_start().turn(provider.script(reply, says("Done.")).prompt)
        times = [_seconds(turn.run), _seconds(lambda: turn.run(on_approval=lambda approval: True))]
        assert set(orders.values()) == {"packed"}
        times.append(_seconds(turn.undo))
    assert set(orders.values()) == {"open"}
    return times


def main() -> None:
    with ScriptedProvider() as provider, tempfile.TemporaryDirectory() as folder:
        settings = {
            "DJANGO_SETTINGS_MODULE": "tests.shop.settings",
            "AI_API_BASE": provider.url,
            "AI_MODEL": "m",
        }
        server = Server(folder, **settings)
        server.shell("call_command('migrate', run_syncdb=True, verbosity=0)")
        with server:
            print(server.shell(_SEARCH), end="")
            for way in ("admin", "API"):
                few, many = (_change(server, provider, way, count) for count in (50, 500))
                for step, one, other in zip(("preview", "change", "undo"), few, many, strict=True):
                    print(
                        f"{way}, {step}: 50 rows {one:.1f} s, 500 rows {other:.1f} s, {other / one:.1f} times"
                    )


if __name__ == "__main__":
    main()
