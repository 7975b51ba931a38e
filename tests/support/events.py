"""Reading a turn's events, independently of the product's own parser."""

import json


def types(events):
    return [event["type"] for event in events]


def of(kind, events):
    return [event for event in events if event["type"] == kind]


def text(events, kind="delta"):
    return "".join(event["text"] for event in of(kind, events))


def sse(response):
    """Yields (id, event). Splits bytes, because str.splitlines also cuts at U+2028."""
    assert response.status_code == 200, response.read()
    pending, fields = b"", {}
    for data in response.iter_bytes():
        *lines, pending = (pending + data).split(b"\n")
        for line in lines:
            name, _, value = line.rstrip(b"\r").partition(b":")
            if name or value:
                fields[name] = value.strip()
                continue
            if b"data" in fields:
                yield int(fields.get(b"id", 0)), json.loads(fields[b"data"])
            fields = {}
