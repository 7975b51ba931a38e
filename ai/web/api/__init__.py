"""The assistant's HTTP routes."""

from django.http import HttpRequest
from ninja import NinjaAPI

from ai import rest
from ai.core.errors import NotAllowed
from ai.models import db
from ai.models.credentials import NOT_FOR_YOU, User, may_chat
from ai.web.api import chat, config, files, threads, turns


class TokenOrSession(rest.TokenOrSession):
    def __call__(self, request: HttpRequest) -> User:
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
