"""The assistant's HTTP routes."""

from ninja import NinjaAPI

from ai import rest
from ai.web.api import chat, config, threads, turns

api = NinjaAPI(
    title="Assistant",
    urls_namespace="ai",
    auth=rest.token_or_session,
    parser=rest.CleanParser(),
    docs_url=None,
)
rest.add_error_handlers(api)
for module in (config, threads, turns, chat):
    api.add_router("", module.router)
