"""Finds the OpenAPI documents of the site's APIs."""

from collections.abc import Callable, Iterator
from functools import partial

from django.apps import apps
from ninja import NinjaAPI

from ai.tools.routes import Route, site_routes
from ai.tools.sources.api.operations import Api
from ai.tools.toolbox import Document

# We need whole paths. Requests must be described apart from answers, or a file to upload looks like a URL.
_AS_SERVED = {
    "SCHEMA_PATH_PREFIX_TRIM": False,
    "SCHEMA_PATH_PREFIX_INSERT": "",
    "COMPONENT_SPLIT_REQUEST": True,
}


def read_api(given: Document | Callable[[], Document] | None) -> tuple[Api, list[Exception]]:
    """The site's operations, and the errors of those documents that could not be made."""
    routes = site_routes()
    documents, faults = [], []
    for source in _sources(routes) if given is None else [given]:
        try:
            documents.append(source() if callable(source) else source)
        except Exception as error:  # Generators run the site's own code, and its other APIs still work.
            faults.append(error)
    return Api(documents, routes), faults


def _sources(routes: list[Route]) -> Iterator[Callable[[], Document]]:
    yield from _from_ninja(routes)
    if rest_framework_views(routes) and apps.is_installed("drf_spectacular"):
        yield _from_spectacular


def rest_framework_views(routes: list[Route]) -> int:
    return len(
        {route.view for route in routes if hasattr(getattr(route.view, "cls", None), "renderer_classes")}
    )


def _from_ninja(routes: list[Route]) -> Iterator[Callable[[], Document]]:
    roots: dict[NinjaAPI, str] = {}
    for route in routes:
        api = route.view.keywords.get("api") if isinstance(route.view, partial) else None
        if isinstance(api, NinjaAPI) and not route.is_own:
            # An API's documentation pages are bound to it too, but lie below its root.
            roots[api] = min(roots.get(api, route.template), route.template, key=len)
    for api, root in roots.items():
        yield partial(api.get_openapi_schema, path_prefix=root)


def _from_spectacular() -> Document:
    from drf_spectacular.drainage import GENERATOR_STATS
    from drf_spectacular.settings import patched_settings, spectacular_settings

    # Its warnings are about the whole API, and `manage.py spectacular` is the place to read them.
    with GENERATOR_STATS.silence(), patched_settings(_AS_SERVED):  # type: ignore[no-untyped-call, unused-ignore]
        document: Document = spectacular_settings.DEFAULT_GENERATOR_CLASS().get_schema(public=True)
    return document
