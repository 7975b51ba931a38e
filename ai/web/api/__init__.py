"""The assistant's HTTP routes."""

import asyncio
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpRequest
from ninja import NinjaAPI

from ai import rest
from ai.core.errors import NotAllowed
from ai.models import db
from ai.models.credentials import NOT_FOR_YOU, TokenCredential, User, may_chat
from ai.web.api import chat, config, files, threads, turns


class TokenOrSession(rest.TokenOrSession):
    def __init__(self) -> None:
        super().__init__()
        self.is_async = (
            True  # For an async view, django-ninja then calls it on the loop and awaits the result.
        )

    def __call__(self, request: HttpRequest) -> Any:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return self._user(request)
        if isinstance(rest.credential_of(request), TokenCredential):
            return db.read(self._user, request)  # The request's own thread would have to connect first.
        return sync_to_async(self._user)(request)

    def _user(self, request: HttpRequest) -> User:
        user = super().__call__(request)
        if not may_chat(user):
            raise NotAllowed(NOT_FOR_YOU)
        db.release_pooled()  # An async view would hold the connection while it waits for another.
        return user


api = NinjaAPI(
    title="Assistant",
    urls_namespace="ai",
    auth=TokenOrSession(),
    parser=rest.CleanParser(),
    docs_url=None,
)
rest.add_error_handlers(api)
for module in (config, threads, turns, files, chat):
    api.add_router("", module.router)
