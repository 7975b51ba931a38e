"""What the first load costs."""

import pytest
from playwright.sync_api import expect

from ai.testing import calls, says

LIMIT = 130_000


@pytest.mark.parametrize("has_turns", [False, True])
def test_the_first_load_is_under_130_kb_and_asks_no_other_host(browse, user, server, provider, has_turns):
    path, script = "/", provider.script(calls("get_flow", name="temperature"), says("It is **68**."))
    if has_turns:
        path += f"?thread={user.ask(script.prompt)[0]['thread']}"
    tab = browse(user, None)
    requests = []
    tab.page.on("request", lambda request: requests.append(request))
    tab.page.goto(path, wait_until="networkidle")
    expect(tab.composer).to_be_focused()
    expect(tab.log.locator("strong", has_text="68")).to_have_count(int(has_turns))
    assert all(request.url.startswith(f"{server.url}/") for request in requests)
    sizes = [request.sizes() for request in requests]
    weight = sum(size["responseHeadersSize"] + size["responseBodySize"] for size in sizes)
    print(f"{weight} bytes in {len(requests)} requests")
    assert weight < LIMIT
