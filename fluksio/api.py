"""The site's REST API: the flows' routes, and one OpenAPI page for them and the assistant's."""

import json

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, URLResolver, path, resolve, reverse_lazy
from django.utils.text import format_lazy
from ninja import NinjaAPI
from ninja.errors import HttpError
from ninja.responses import NinjaJSONEncoder

from ai import rest
from fluksio.flows.api import router as flows
from fluksio.flows.errors import Busy, FlowError


class _SiteAPI(NinjaAPI):
    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        patterns, app_name, namespace = super().urls
        ours = [path("docs", _docs, name="docs"), path("openapi.json", _document, name="document")]
        missing = format_lazy("There is no such route. {} lists them.", reverse_lazy("api:docs"))
        return [*ours, *rest.json_urls(patterns, missing)], app_name, namespace


# ninja's own page and document are off: they would show the flows alone.
api = _SiteAPI(
    title="Fluksio",
    version="1",
    description="Send `Authorization: Bearer TOKEN`, or sign in to the site. Errors are `{code, detail}`.",
    urls_namespace="api",
    auth=rest.token_or_session,
    parser=rest.CleanParser(),
    openapi_url=None,
)
api.add_router("flows", flows)
rest.add_error_handlers(api)


@api.exception_handler(FlowError)
def _refused(request: HttpRequest, error: FlowError) -> HttpResponse:
    response = api.on_exception(request, HttpError(error.status, str(error)))
    if isinstance(error, Busy):
        response["Retry-After"] = 1
    return response


def _docs(request: HttpRequest) -> HttpResponse:
    return render(request, "flows/api_docs.html")


def _document(request: HttpRequest) -> HttpResponse:
    document = api.get_openapi_schema()
    assistants = json.loads(resolve("/api/v1/ai/openapi.json").func(request).content)
    document["paths"] |= assistants["paths"]
    for kind, named in assistants["components"].items():
        document["components"][kind] = named | document["components"].get(kind, {})
    return JsonResponse(document, encoder=NinjaJSONEncoder)
