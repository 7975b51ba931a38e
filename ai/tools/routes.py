"""The site's URL patterns, so that a request can be held to the one route that its tool stands for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.admindocs.views import simplify_regex
from django.urls import (
    Resolver404,
    ResolverMatch,
    URLPattern,
    URLResolver,
    get_resolver,
    get_script_prefix,
    resolve,
)
from django.utils import translation

PLACE = re.compile(r"\{([^{}/]+)\}")


@dataclass(frozen=True)
class Route:
    template: str
    """As OpenAPI writes paths: `/api/tickets/{pk}/`."""
    view: Callable[..., Any]
    is_own: bool
    """It is one of the assistant's own routes."""

    def took(self, found: ResolverMatch) -> bool:
        # One view may serve several patterns, such as REST framework's with a format suffix.
        return found.func is self.view and _template(found.route) == self.template


def default_language() -> translation.override:
    """URL patterns and descriptions may be translated. Tools must not depend on the first user's language."""
    try:
        return translation.override(translation.get_supported_language_variant(settings.LANGUAGE_CODE))
    except LookupError:
        return translation.override(settings.LANGUAGE_CODE)


def site_routes() -> list[Route]:
    return list(_walk(get_resolver().url_patterns, "", is_own=False))


def _walk(patterns: Iterable[URLPattern | URLResolver], prefix: str, *, is_own: bool) -> Iterator[Route]:
    for entry in patterns:
        pattern = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            included = getattr(entry.urlconf_module, "__name__", "")
            yield from _walk(entry.url_patterns, pattern, is_own=is_own or included == "ai.urls")
        else:
            yield Route(_template(pattern), entry.callback, is_own)


def _template(pattern: str) -> str:
    return re.sub(r"<(?:[^<>:]+:)?(\w+)>", r"{\1}", simplify_regex(pattern)).replace("\\", "")


def match(path: str) -> ResolverMatch | None:
    try:
        return resolve(path)
    except Resolver404:
        return None


def by_template(routes: list[Route]) -> dict[str, list[Route]]:
    """Django REST framework renames places, so here `pk` is `id`."""
    found: dict[str, list[Route]] = {}
    for route in routes:
        found.setdefault(_without_pk(route.template), []).append(route)
    return found


def serving(routes: Mapping[str, list[Route]], template: str) -> list[Route]:
    """The routes behind an OpenAPI path. django-ninja has one for each of a path's methods."""
    if alike := routes.get(_without_pk(template)):
        return [route for route in alike if route.template == template] or alike
    # A versioned API fills a place in. What is left is to try the path with likely values.
    for sample in ("x", "1", "00000000-0000-0000-0000-000000000000"):
        found = match(PLACE.sub(sample, template))
        if found and len(found.kwargs) + len(found.args) >= len(PLACE.findall(template)):
            alike = routes.get(_without_pk(_template(found.route)), [])
            return [route for route in alike if route.took(found)]
    return []


def _without_pk(template: str) -> str:
    return template.replace("pk}", "id}")


def without_script_name(path: str) -> str:
    """A path that `reverse` gave, as the resolver takes it."""
    return "/" + path.removeprefix(get_script_prefix()).lstrip("/")
