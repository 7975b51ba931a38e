"""A thread's shown branch as a file."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext as _

from ai.core.events import TurnStatus
from ai.models import Thread, db
from ai.web.api import listing, shapes, transcript

_TURNS_AT_ONCE = 200
# The kinds of HTML block that an empty line does not end.
_HTML_ENDS = {"<!--": "-->", "<?": "?>", "<![cdata[": "]]>", "<!": ">"} | {
    f"<{tag}": f"</{tag}>" for tag in ("pre", "script", "style", "textarea")
}


def as_json(thread: Thread, streaming: str) -> HttpResponse:
    document = listing.thread_out(thread) | {"turns": _turns(thread, streaming)}
    text = json.dumps(document, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2)
    return _download(thread, text, "application/json", "json")


def as_markdown(thread: Thread, streaming: str) -> HttpResponse:
    blocks = [f"# {_plain(thread.title or _('New chat'))}"]
    for turn in _turns(thread, streaming):
        blocks += _turn_blocks(turn)
    return _download(thread, "\n\n".join(filter(None, blocks)) + "\n", "text/markdown; charset=utf-8", "md")


def _turns(thread: Thread, streaming: str) -> list[dict[str, Any]]:
    """`streaming` is the open turn's answer so far, if this process has it. It is ahead of the record."""
    with db.snapshot():
        turns = list(thread.turns.filter(shown=True).order_by("number"))
        whole = [
            turn
            for first in range(0, len(turns), _TURNS_AT_ONCE)
            for turn in transcript.whole_turns(thread, turns[first : first + _TURNS_AT_ONCE])
        ]
    if turns and turns[-1].status == TurnStatus.running:
        _add_unfinished(whole[-1], streaming or transcript.turn_so_far(thread.owner, turns[-1].pk)["text"])
    return whole


def _add_unfinished(turn: dict[str, Any], text: str) -> None:
    stored = [step["content"] for step in turn["steps"] if step["content"]]
    # The round may have been stored since its text was read.
    if text and not (stored and stored[-1].startswith(text)):
        step = shapes.StepOut(content=text, reasoning="", steer=None, partial=True, cut=False, calls=[])
        turn.update(text=text, steps=[*turn["steps"], step.model_dump()])


def _turn_blocks(turn: dict[str, Any]) -> Iterator[str]:
    if turn["message"] is not None:
        yield from (f"## {_('You')}", _closed(turn["message"]))
        yield from (f"> {_plain(file['name'])}" for file in turn["files"])
    yield f"## {_('Assistant')}"
    for step in turn["steps"]:
        if step["steer"]:
            yield from (f"## {_('You')}", _closed(step["steer"]), f"## {_('Assistant')}")
        elif not step["cut"] or step is turn["steps"][-1]:  # Otherwise its round was answered again.
            yield _closed(step["content"])
        for call in step["calls"]:
            state = _("undone") if call["undone"] else call["state"]
            yield f"> **{_plain(call['label'])}** ({state})"
    if mark := _why_unfinished(turn):
        yield f"> *{mark}*"
    if turn["error"]:
        yield f"> {_plain(turn['error'])}"


def _why_unfinished(turn: dict[str, Any]) -> str | None:
    return {
        "running": _("This answer was still being written."),
        "waiting": _("This answer was waiting for approval."),
        "stopped": _("This answer was stopped."),
        "failed": _("This answer failed."),
        "length": _("This answer was cut short at the length limit."),
        "content_filter": _("This answer was cut short by the provider’s content filter."),
    }.get(turn["finish"] if turn["status"] == TurnStatus.completed else turn["status"])


def _closed(text: str) -> str:
    """Closes a code fence or HTML block that the text leaves open, which would swallow what follows."""
    if not re.search("```|~~~|<", text):
        return text
    lines = re.split(r"\r\n?|\n", text.rstrip("\r\n"))
    blocks = [token for token in _block_parser().parse("\n".join(lines) + "\n") if token.map]
    if not blocks or not (span := (last := blocks[-1]).map):
        return text
    if last.type == "fence" and last.content.count("\n") == span[1] - span[0] - 1:
        # In a list or a quotation, the closing fence must be as deep as the opening one.
        depth = re.sub(r"[^>\s]", " ", lines[span[0]].partition(last.markup)[0])
        return "\n".join([*lines, depth + last.markup])
    if last.type == "html_block":
        start = last.content.lstrip().lower()
        end = next((end for opening, end in _HTML_ENDS.items() if start.startswith(opening)), "")
        return text if end in start else "\n".join([*lines, end])
    return text


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#!&])", r"\\\1", " ".join(text.split()))


def _download(thread: Thread, text: str, content_type: str, ending: str) -> HttpResponse:
    name = f"{slugify(thread.title, allow_unicode=True)[:60] or 'chat'}.{ending}"
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(text, content_type=content_type, headers=headers)


@cache
def _block_parser() -> Any:
    from markdown_it import MarkdownIt  # Most processes never export, and it is sixty modules.

    return MarkdownIt("commonmark").disable("inline")
