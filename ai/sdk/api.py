"""Builds requests to the site's HTTP API, and retries them while the site is unavailable."""

import json
import math
import random
import ssl
import time
from collections.abc import Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx

from ai.core.errors import AssistantError, Invalid, NoProvider, NotFound, NotSignedIn, Unavailable
from ai.core.hosts import is_loopback
from ai.sdk.errors import TurnTimeout, Unreachable, json_object, refusal, wrong_address
from ai.sdk.waiting import Waiting

Json = dict[str, Any]

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
# An address that has never answered is more likely wrong than restarting.
FIRST_CONTACT_SECONDS = 2.0
SHORTEST_TIMEOUT = 0.25


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        if self.left <= 0:
            raise TurnTimeout(
                f"The turn did not end within {self._seconds:g} seconds. It goes on: wait again, or stop it."
            )


NO_DEADLINE = Deadline()


class Backoff:
    """Paces retries with growing pauses, and gives up after `Api.retry_seconds`."""

    def __init__(self, api: "Api", deadline: Deadline) -> None:
        self.first_failure: float | None = None
        self._api = api
        self._deadline = deadline
        self._pause = FIRST_PAUSE

    def reset(self) -> None:
        self.first_failure, self._pause = None, FIRST_PAUSE

    async def pause_or_raise(self, cause: httpx.RequestError | AssistantError) -> None:
        """Pauses if another attempt may work, and raises if not."""
        if isinstance(cause, NoProvider) or not isinstance(cause, httpx.RequestError | Unavailable):
            raise cause
        self._deadline.check()
        now = time.monotonic()
        self.first_failure = now if self.first_failure is None else self.first_failure
        if now - self.first_failure >= self._api.retry_seconds:
            raise cause if isinstance(cause, AssistantError) else self._api.unreachable(cause)
        await self._api.waiting.sleep(max(0, min(self._pause * random.uniform(0.5, 1), self._deadline.left)))
        self._pause = min(self._pause * 2, LONGEST_PAUSE)


class Api:
    def __init__(
        self,
        url: str,
        token: str,
        timeout: float,
        retry_for: float,
        verify: ssl.SSLContext | bool,
        waiting: type[Waiting],
    ) -> None:
        self.timeout = timeout
        self.has_answered = False
        self._site = _site_url(url)
        self._root = f"{self._site}".rstrip("/") + "/api/v1/ai"
        self._headers = {
            "Authorization": f"Bearer {_checked_token(token)}",
            "User-Agent": "fluksio-assistant-sdk",
        }
        self._retry_for = retry_for
        # Each open stream holds a connection, so a limit would let streams block other requests.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        direct = {f"all://{self._site.netloc.decode()}": None} if is_loopback(self._site.host) else {}
        self.waiting = waiting(limits=limits, verify=verify, mounts=direct)

    @property
    def retry_seconds(self) -> float:
        return self._retry_for if self.has_answered else min(self._retry_for, FIRST_CONTACT_SECONDS)

    def build_request(
        self,
        method: str,
        path: str,
        *,
        timeout: float,
        body: Json | None = None,
        query: Json | None = None,
        upload: tuple[str, IO[bytes]] | None = None,
    ) -> httpx.Request:
        headers = self._headers if body is None else {**self._headers, "Content-Type": "application/json"}
        return httpx.Request(
            method,
            self._root + path,
            params=_without_none(query or {}) or None,
            headers=headers,
            content=None if body is None else _encode(_without_none(body)),
            files={"file": upload} if upload else None,
            extensions={"timeout": httpx.Timeout(max(timeout, SHORTEST_TIMEOUT)).as_dict()},
        )

    async def send(self, method: str, path: str, body: Json | None = None, **options: Any) -> Json:
        """A `request` whose answer is JSON."""
        return read_answer(await self.request(method, path, body, **options))

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Json | None = None,
        upload: tuple[str, IO[bytes]] | None = None,
        deadline: Deadline = NO_DEADLINE,
        backoff: Backoff | None = None,
        patience: float = 0,
    ) -> httpx.Response:
        """Sends a repeatable request until it is answered. Pass a `backoff` to learn if it was retried."""
        backoff = backoff or Backoff(self, deadline)
        while True:
            timeout = min(max(self.timeout, patience), deadline.left)
            request = self.build_request(method, path, body=body, query=query, upload=upload, timeout=timeout)
            try:
                response = await self.waiting.send(request)
            except httpx.RequestError as error:
                await backoff.pause_or_raise(error)
                continue
            self.has_answered = True
            if response.is_success:
                return response
            await backoff.pause_or_raise(refusal(response))

    def unreachable(self, cause: httpx.RequestError) -> Unreachable:
        reason = str(cause) or type(cause).__name__
        return Unreachable(
            f"{self._site} did not answer ({reason}). Start the server, or correct the address."
        )


def path_to(kind: str, id: str) -> str:
    """Such as `/threads/ID`. The id is quoted as one segment, so that it cannot lead to another route."""
    if id in ("", ".", "..") or "/" in id:
        raise NotFound(f"There is nothing with the id {id!r}.")
    return f"/{kind}/{quote(id, safe='', errors='replace')}"


def _without_none(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _site_url(url: str) -> httpx.URL:
    try:
        site = httpx.URL(url.strip())
        if site.scheme in ("http", "https") and site.host:
            path = site.path.rstrip("/").removesuffix("/api/v1/ai").removesuffix("/api/v1")
            return site.copy_with(path=path, query=None, fragment=None, userinfo=b"")
    except httpx.InvalidURL:
        pass
    raise Invalid("The address is not valid. Give the site's, such as http://127.0.0.1:8000.")


def _checked_token(token: str) -> str:
    token = (token or "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NotSignedIn("The token is empty or damaged. Make one on the site's page of API tokens.")
    return token


def _encode(body: Json) -> bytes:
    try:
        # UTF-8 cannot encode a lone surrogate. "backslashreplace" writes it as a valid JSON escape.
        return json.dumps(body, ensure_ascii=False, allow_nan=False).encode("utf-8", "backslashreplace")
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The request cannot be written as JSON: {error}") from None


def read_answer(response: httpx.Response) -> Json:
    answer = {} if response.status_code == httpx.codes.NO_CONTENT else json_object(response)
    if answer is None:
        raise wrong_address(response)
    return answer
