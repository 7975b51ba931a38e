"""Serves static files without `collectstatic`, compressed on first use and cached by browsers for good.

The version is a folder in the address, `/static/VERSION/ai/chat.js`, so the relative imports of ES modules
and stylesheets carry it too, and no file needs rewriting.
"""

import asyncio
import functools
import gzip
import hashlib
import re
import uuid
from pathlib import Path

import brotli
from django.conf import settings
from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from servestatic.asgi import FileServerASGI, ServeStaticASGI
from servestatic.responders import Redirect, StaticFile

from fluksio.server.middleware import Application, Receive, Scope, Send

_VERSIONED = re.compile(r"(?:(?P<version>[0-9a-f]{12})/)?(?P<name>.*)", re.DOTALL)


@functools.cache
def _sources() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for finder in finders.get_finders():
        for name, storage in finder.list([".*", "*~"]):
            found.setdefault(name.replace("\\", "/"), Path(storage.path(name)))
    return found


@functools.cache
def version() -> str:
    """A digest of the contents, so that machines with the same release agree on it."""
    digest = hashlib.sha256()
    for name, path in sorted(_sources().items()):
        digest.update(name.encode() + path.read_bytes())
    return digest.hexdigest()[:12]


class VersionedStorage(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        return super().url(name if settings.DEBUG else f"{version()}/{name}")


class StaticFiles:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._forever = ServeStaticASGI(None, immutable_file_test=lambda path, url: True)
        self._revalidated = ServeStaticASGI(None, immutable_file_test=lambda path, url: False, max_age=0)
        self._files: dict[tuple[str, bool], StaticFile | Redirect] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["type"] == "http" and scope["path"].startswith(settings.STATIC_URL)
        file = await self._find(scope["path"].removeprefix(settings.STATIC_URL)) if is_static else None
        respond = FileServerASGI(file) if file else self._application
        await respond(scope, receive, send)

    async def _find(self, path: str) -> StaticFile | Redirect | None:
        parts = _VERSIONED.fullmatch(path)
        if parts is None or parts["name"] not in _sources():
            return None
        # A page from before an upgrade asks for another version. Serve it, but make the browser revalidate.
        key = parts["name"], parts["version"] == version()
        if settings.DEBUG or key not in self._files:
            self._files[key] = await asyncio.to_thread(self._prepare, *key)
        return self._files[key]

    def _prepare(self, name: str, is_current: bool) -> StaticFile:
        server = self._forever if is_current else self._revalidated
        return server.get_static_file(str(_compressed_copy(_sources()[name])), name)


def _compressed_copy(source: Path) -> Path:
    """Copies a file to DATA_DIR, as servestatic needs NAME.gz beside NAME and a package may be read-only."""
    content = source.read_bytes()
    copy = Path(settings.DATA_DIR, "static", hashlib.sha256(content).hexdigest()[:24] + source.suffix)
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        quality = 11 if len(content) < 200_000 else 6  # The best takes seconds for a megabyte.
        packs = {"gz": gzip.compress(content, mtime=0), "br": brotli.compress(content, quality=quality)}
        for suffix, packed in packs.items():
            if len(packed) < len(content):
                _write_whole(Path(f"{copy}.{suffix}"), packed)
        _write_whole(copy, content)
    return copy


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(uuid.uuid4().hex)
    draft.write_bytes(content)
    try:
        draft.replace(path)
    except PermissionError:  # Windows raises this if another process wrote the same file and is sending it.
        draft.unlink()
