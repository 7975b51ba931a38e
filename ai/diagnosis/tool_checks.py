"""What the system checks say about the tools."""

import re
from collections.abc import Iterator

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.checks import Warning as Advice
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.http.request import split_domain_port, validate_host

from ai.tools import registry
from ai.tools.registry import Registry
from ai.tools.routes import site_routes
from ai.tools.sources.api.documents import rest_framework_views
from ai.tools.sources.api.operations import ApiOperation
from ai.tools.sources.api.source import ApiTool
from ai.tools.toolbox import Operation

# Describing more REST framework views than this takes too long to do before every command.
_LARGE_API = 100


def is_large() -> bool:
    return rest_framework_views(site_routes()) > _LARGE_API


def findings(*, thorough: bool) -> list[CheckMessage]:
    try:
        toolbox = registry.configured_toolbox()
    except ImproperlyConfigured as error:
        return [Error(str(error), "See the guide to tools for what AI_TOOLS takes.", id="ai.E010")]
    if not toolbox.tools or (is_large() and not thorough):
        return []
    box = registry.build()
    return [*_origin(toolbox.origin), *_problems(box), *_authentication(box)]


def _origin(origin: str) -> Iterator[CheckMessage]:
    host, _ = split_domain_port(origin.rstrip("/").partition("://")[2])
    if origin and not validate_host(host, settings.ALLOWED_HOSTS or [".localhost", "127.0.0.1", "[::1]"]):
        hint = "Add its host to ALLOWED_HOSTS, or correct the Toolbox's origin."
        yield Error(f"The site would refuse tools' requests to {origin}.", hint, id="ai.E011")


def _problems(box: Registry) -> Iterator[CheckMessage]:
    if not box.problems:
        return
    hint = "`manage.py ai_tools --available` lists the site's operations."
    if _lacks_spectacular(box):
        hint = (
            "For REST framework views, add 'drf_spectacular' to INSTALLED_APPS and set REST_FRAMEWORK's "
            "DEFAULT_SCHEMA_CLASS to 'drf_spectacular.openapi.AutoSchema'."
        )
    # Some serializers read their fields from rows, and an error would block the `migrate` that mends it.
    migrated = _is_migrated()
    for problem in box.problems:
        if migrated:
            yield Error(problem, hint, id="ai.E012")
        else:
            yield Advice(problem, f"Migrate, then check again. {hint}", id="ai.W012")


def _is_migrated() -> bool:
    try:
        executor = MigrationExecutor(connection)
    except (DatabaseError, ImproperlyConfigured):
        return False
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def _lacks_spectacular(box: Registry) -> bool:
    has_operations = any(isinstance(tool, Operation) for tool in box.toolbox.tools)
    if not has_operations or box.toolbox.openapi or not rest_framework_views(site_routes()):
        return False
    has_schema_class = "DEFAULT_SCHEMA_CLASS" in getattr(settings, "REST_FRAMEWORK", {})
    return not (has_schema_class and apps.is_installed("drf_spectacular"))


def _authentication(box: Registry) -> Iterator[CheckMessage]:
    if box.toolbox.credentials:
        return
    operations = {name: tool.operation for name, tool in box.tools.items() if isinstance(tool, ApiTool)}
    if names := [name for name, operation in operations.items() if _refuses_sessions(operation)]:
        hint = "Give the Toolbox a `credentials` hook that returns an Authorization header for a user."
        some = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
        yield Advice(f"The API describes no session sign-in for {some}.", hint, id="ai.W010")


def _refuses_sessions(operation: ApiOperation) -> bool:
    """Judged by names, since a site's own authentication class may accept anything."""
    if classes := getattr(getattr(operation.routes[0].view, "cls", None), "authentication_classes", ()):
        ways = [base.__name__ for each in classes for base in each.__mro__]
    else:
        schemes = operation.document.get("components", {}).get("securitySchemes", {})
        security = operation.described.get("security", operation.document.get("security", []))
        ways = [f"{name} {schemes.get(name, {}).get('in')}" for way in security for name in way]
    return bool(ways) and not any(re.search("(?i)session|cookie", way) for way in ways)
