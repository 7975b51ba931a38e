"""A thread's shown branch as a file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext as _

from ai.models import Thread
from ai.web.api import listing, transcript

_TURNS_AT_ONCE = 200


def as_json(thread: Thread) -> HttpResponse:
    document = listing.thread_out(thread) | {"turns": list(_turns(thread))}
    text = json.dumps(document, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2)
    return _download(thread, text, "application/json", "json")


def as_markdown(thread: Thread) -> HttpResponse:
    blocks = [f"# {_plain(thread.title or _('New chat'))}"]
    for turn in _turns(thread):
        blocks += _turn_blocks(turn)
    return _download(thread, "\n\n".join(filter(None, blocks)) + "\n", "text/markdown; charset=utf-8", "md")


def _turns(thread: Thread) -> Iterator[dict[str, Any]]:
    turns = list(thread.turns.filter(shown=True).order_by("number"))
    for first in range(0, len(turns), _TURNS_AT_ONCE):
        yield from transcript.whole_turns(thread, turns[first : first + _TURNS_AT_ONCE])


def _turn_blocks(turn: dict[str, Any]) -> Iterator[str]:
    if turn["message"] is not None:
        yield from (f"## {_('You')}", turn["message"])
        yield from (f"> {_plain(file['name'])}" for file in turn["files"])
    yield f"## {_('Assistant')}"
    for step in turn["steps"]:
        if step["steer"]:
            yield from (f"## {_('You')}", step["steer"], f"## {_('Assistant')}")
        elif not step["cut"]:
            yield step["content"]
        for call in step["calls"]:
            state = _("undone") if call["undone"] else call["state"]
            yield f"> **{_plain(call['label'])}** ({state})"
    if turn["error"]:
        yield f"> {_plain(turn['error'])}"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#!&])", r"\\\1", " ".join(text.split()))


def _download(thread: Thread, text: str, content_type: str, ending: str) -> HttpResponse:
    name = f"{slugify(thread.title, allow_unicode=True)[:60] or 'chat'}.{ending}"
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(text, content_type=content_type, headers=headers)
