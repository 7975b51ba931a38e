"""A django-ninja API whose data lives in memory."""

import asyncio
import json
import threading
from hashlib import sha256
from typing import Literal

from django.contrib.auth import get_user_model
from django.http import HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.utils import translation
from ninja import File, Form, NinjaAPI, Query, Schema, UploadedFile
from ninja.errors import HttpError
from ninja.security import HttpBearer, django_auth

api = NinjaAPI(auth=django_auth, urls_namespace="notes")
translated = NinjaAPI(auth=django_auth, urls_namespace="translated")
NOTES = {}
SEEN = []
GATE = threading.Event()


def reset():
    NOTES.clear()
    NOTES["plan"] = {"title": "The plan", "text": "Old"}
    SEEN.clear()
    GATE.clear()


def route(method, path, **options):
    return lambda view: api.api_operation([method], path, operation_id=view.__name__, **options)(view)


def etag(name):
    return f'"{sha256(json.dumps(NOTES.get(name)).encode()).hexdigest()}"'


class Note(Schema):
    title: str
    text: str | None = None


class StoredNote(Note):
    length: int


class Folder(Schema):
    name: str
    kind: Literal["open", "locked"] = "open"
    children: list["Folder"] = []


@route("GET", "/notes/export")
def export_notes(request):
    return {"secret": "every note"}


@route("GET", "/notes/{name}", response=StoredNote)
def get_note(request, response: HttpResponse, name: str):
    """Read one note."""
    if name not in NOTES:
        raise HttpError(404, "No such note.")
    response["ETag"] = etag(name)
    return {**NOTES[name], "length": len(NOTES[name]["text"] or "")}


@route("PUT", "/notes/{name}", response=StoredNote)
def save_note(request, response: HttpResponse, name: str, note: Note):
    SEEN.append(request)
    if not request.user.is_staff:
        raise HttpError(403, "Only staff may write.")
    if request.headers.get("If-Match", etag(name)) != etag(name):
        raise HttpError(412, "Stale.")
    NOTES[name] = note.dict()
    return get_note(request, response, name)


@route("DELETE", "/notes/{name}", response={204: None})
def delete_note(request, name: str):
    del NOTES[name]
    return HttpResponse(status=204)


@route("POST", "/notes/{name}/shout")
def shout_note(request, name: str):
    NOTES[name]["text"] = NOTES[name]["text"].upper()
    return {"name": name}


@route("GET", "/notes/{name}/history")
def note_history(request, name: str):
    return {"secret": "history"}


@route("GET", "/files/{path:where}")
def get_file(request, where: str):
    return {"where": where}


@route("PUT", "/folders/{name}")
def save_folder(request, name: str, folder: Folder):
    return {"path": name, "body": folder.dict()}


@route("GET", "/search")
def search(request, q: str = "", tags: Query[list[int] | None] = None, exact: bool = False):
    return {"q": q, "tags": tags, "exact": exact}


@route("POST", "/form")
def send_form(request, word: Form[str]):
    return {"word": word}


@route("POST", "/attach")
def attach(request, word: Form[str], file: File[UploadedFile | None] = None):
    return {"word": word}


@route("POST", "/upload")
def upload(request, file: File[UploadedFile]):
    return {}


@route("GET", "/me")
def who_am_i(request):
    SEEN.append(request)
    translation.activate("de")
    return {"user": request.user.get_username()}


@route("POST", "/me")
def touch_me(request):
    request.session.cycle_key()
    return who_am_i(request)


@route("GET", "/async", auth=None)
async def count_users(request):
    SEEN.append(asyncio.get_running_loop())
    return {"users": await get_user_model().objects.acount()}


@route("GET", "/slow")
def slow_read(request):
    SEEN.append(request)
    return {"opened": GATE.wait(30)}


@route("POST", "/slow")
def slow_write(request):
    return slow_read(request)


class Bearer(HttpBearer):
    def authenticate(self, request, token):
        return None


@route("GET", "/tokens-only", auth=Bearer())
def tokens_only(request):
    return {}


async def _pieces():
    yield b"one "
    yield b"two"


ODD_ANSWERS = {
    "csv": lambda: HttpResponse("a;é".encode("latin-1"), "text/csv; charset=latin-1"),
    "image": lambda: HttpResponse(b"\x89PNG\0", "image/png"),
    "stream": lambda: StreamingHttpResponse(_pieces(), "text/plain"),
    "endless": lambda: StreamingHttpResponse(iter(lambda: b"x" * 2**20, None), "text/plain"),
    "broken": lambda: HttpResponse("{not json", "application/json"),
    "unstorable": lambda: HttpResponse(r'{"a": "x\u0000y\ud83d", "b": NaN}', "application/json"),
    "long": lambda: {"count": 5000, "data": [{"id": n, "text": "word " * 20} for n in range(5000)]},
    "linked": lambda: HttpResponse("[1]", "application/json", headers={"Link": '</p?page=2>; rel="next"'}),
    "redirect": lambda: HttpResponseRedirect("/v1/notes/export"),
    "crash": lambda: {}["the database password"],
}


@route("GET", "/odd/{kind}")
def odd_answer(request, kind: str):
    return ODD_ANSWERS[kind]()


@translated.get("/greeting", operation_id="greeting")
def greeting(request):
    return {"language": request.LANGUAGE_CODE}
