"""The site's REST API: the flows' routes, and one OpenAPI page for them and the assistant's."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, URLResolver, path, re_path, reverse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.responses import NinjaJSONEncoder

from ai import rest
from ai.web.api import api as assistant_api
from fluksio.flows.api import router as flows
from fluksio.flows.errors import Busy, FlowError


class _SiteAPI(NinjaAPI):
    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        patterns, app_name, namespace = super().urls
        for pattern in patterns:
            if isinstance(pattern, URLPattern) and pattern.name != "api-root":
                pattern.callback = rest.with_json_405(pattern.callback)
        first = [path("docs", _docs, name="docs"), path("openapi.json", _document, name="document")]
        # ninja's view of the root is an HTML error, and is there only to be reversed.
        return [*first, path("", _unknown), *patterns, re_path("", _unknown)], app_name, namespace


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
    response = rest.error_response(request, rest.refusal_with(error.status, str(error)))
    if isinstance(error, Busy):
        response["Retry-After"] = 1
    return response


def _docs(request: HttpRequest) -> HttpResponse:
    return render(request, "flows/api_docs.html")


def _document(request: HttpRequest) -> HttpResponse:
    document = api.get_openapi_schema()
    assistants = assistant_api.get_openapi_schema(path_prefix=reverse("ai:api-root"))
    document["paths"] |= assistants["paths"]
    for kind, named in assistants["components"].items():
        document["components"][kind] = named | document["components"].get(kind, {})
    return JsonResponse(document, encoder=NinjaJSONEncoder)


@csrf_exempt
def _unknown(request: HttpRequest) -> HttpResponse:
    detail = f"There is no such route. {reverse('api:docs')} lists them."
    return rest.error_response(request, rest.refusal_with(404, detail))
