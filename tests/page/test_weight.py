"""What the first load costs."""

from playwright.sync_api import expect

LIMIT = 130_000


def test_the_first_load_is_under_130_kb_and_asks_no_other_host(browse, user, server):
    tab = browse(user, None)
    requests = []
    tab.page.on("request", lambda request: requests.append(request))
    tab.page.goto("/", wait_until="networkidle")
    expect(tab.composer).to_be_focused()
    assert all(request.url.startswith(f"{server.url}/") for request in requests)
    sizes = [request.sizes() for request in requests]
    weight = sum(size["responseHeadersSize"] + size["responseBodySize"] for size in sizes)
    print(f"{weight} bytes in {len(requests)} requests")
    assert weight < LIMIT
