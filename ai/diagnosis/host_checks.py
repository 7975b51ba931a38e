"""System checks of the host site: its apps, middleware, URLs, templates and ASGI application."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.checks import Warning as Advice
from django.db import connection
from django.shortcuts import resolve_url
from django.template import TemplateDoesNotExist, TemplateSyntaxError, loader
from django.template.loader_tags import BlockNode, ExtendsNode
from django.urls import NoReverseMatch, reverse
from django.utils.module_loading import import_string

from ai import conf
from ai.tools import routes

_APPS = ("auth", "contenttypes", "sessions", "staticfiles")
_MIDDLEWARE = (
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
)


def findings() -> list[CheckMessage]:
    return [*_apps(), *_database(), *_middleware(), *_urls(), *_templates(), *_asgi()]


def _apps() -> Iterator[CheckMessage]:
    for name in _APPS:
        # By label, since sites put their own subclasses in these apps' places.
        if name not in apps.app_configs:
            hint = f"Add 'django.contrib.{name}' to INSTALLED_APPS."
            yield Error(f"The assistant needs Django's {name} app.", hint, id="ai.E001")


def _database() -> Iterator[CheckMessage]:
    if connection.vendor not in ("sqlite", "postgresql"):
        hint = "Use SQLite or PostgreSQL as the default database."
        yield Error(f"The assistant does not work on {connection.display_name}.", hint, id="ai.E009")


def _middleware() -> Iterator[CheckMessage]:
    present = [_imported(path) for path in settings.MIDDLEWARE or ()]
    for path in _MIDDLEWARE:
        if not any(isinstance(each, type) and issubclass(each, import_string(path)) for each in present):
            name = path.rpartition(".")[2]
            yield Error(f"The assistant needs {name}.", f"Add {path!r} to MIDDLEWARE.", id="ai.E002")


def _imported(path: str) -> Any:
    try:
        return import_string(path)
    except ImportError:
        return None  # Django itself reports it, with the traceback.


def _urls() -> Iterator[CheckMessage]:
    if not getattr(settings, "ROOT_URLCONF", None):
        return
    try:
        chat = reverse("ai:chat")
    except NoReverseMatch:
        hint = "Add path('assistant/', include('ai.urls')) to the root URLconf, under no namespace."
        yield Error("The assistant's URLs are not included.", hint, id="ai.E003")
        return
    if (found := routes.match(routes.without_script_name(chat))) and found.view_name != "ai:chat":
        hint = "Include 'ai.urls' earlier in urlpatterns, or under another prefix."
        yield Advice(f"Another URL pattern hides the assistant's page at {chat}.", hint, id="ai.W001")
    if not _has_login_page():
        hint = "Set LOGIN_URL to the site's sign-in page."
        yield Advice(f"No page is at LOGIN_URL ({settings.LOGIN_URL}).", hint, id="ai.W002")


def _has_login_page() -> bool:
    try:
        login = urlsplit(resolve_url(settings.LOGIN_URL))
    except NoReverseMatch:
        return False
    path = routes.without_script_name(login.path)
    # Django redirects to the same path with a slash or a language.
    paths = (path, f"{path}/", f"/{settings.LANGUAGE_CODE}{path}", f"/{settings.LANGUAGE_CODE[:2]}{path}")
    return bool(login.netloc) or any(map(routes.match, paths))


def _templates() -> Iterator[CheckMessage]:
    base = conf.current().base_template
    hint = "Name a template that has a block called 'content', or remove the setting."
    if not _load(conf.Config.base_template):
        hint = (
            "Give TEMPLATES a DjangoTemplates engine with APP_DIRS, or the app_directories loader. "
            "Install the package with pip and without --editable: only that puts the templates in the app."
        )
        yield Error("The assistant's templates cannot be found.", hint, id="ai.E004")
    elif not isinstance(base, str):
        return
    elif not _load(base):
        yield Error(f"AI_BASE_TEMPLATE is {base!r}, which cannot be loaded.", hint, id="ai.E005")
    elif _lacks_content_block(base):
        yield Error(f"AI_BASE_TEMPLATE is {base!r}, which has no block for the chat.", hint, id="ai.E005")


def _load(name: str) -> Any:
    try:
        return loader.get_template(name)
    except (TemplateDoesNotExist, TemplateSyntaxError):
        return None


def _lacks_content_block(name: str, children: tuple[str, ...] = ()) -> bool:
    """False when we cannot tell, because the parent is a variable or has the same name as its child."""
    nodes = getattr(getattr(_load(name), "template", None), "nodelist", None)
    if nodes is None or name in children:
        return False
    if any(block.name == "content" for block in nodes.get_nodes_by_type(BlockNode)):
        return False
    parents = [node.parent_name.var for node in nodes.get_nodes_by_type(ExtendsNode)]
    return all(isinstance(each, str) and _lacks_content_block(each, (*children, name)) for each in parents)


def _asgi() -> Iterator[CheckMessage]:
    path = getattr(settings, "ASGI_APPLICATION", None)
    if not path:  # A WSGI site needs `ai_worker` instead, and only `ai_check` can see whether that runs.
        return
    try:
        spec = find_spec(path.rpartition(".")[0])
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        yield Error(f"ASGI_APPLICATION is {path!r}, which is not there.", "Correct its path.", id="ai.E006")
        return
    # The source is only read. Importing it would set Django up again and load every middleware.
    source = getattr(spec.loader, "get_source", lambda name: None)(spec.name)
    if source is not None and not re.search(r"(?m)^[^#\n]*\bwith_assistant\(", source):
        hint = f"End {spec.name} with application = with_assistant(application), from ai.asgi."
        yield Advice("The ASGI application does not serve the assistant's websocket.", hint, id="ai.W004")
