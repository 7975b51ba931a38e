"""Prints all that a program can lean on, a fact a line, for the checkout in the current folder.

A later release may add lines. It keeps its promise as long as it loses none.
"""

import dataclasses
import enum
import inspect
import os
import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from unittest import mock

import django
from django.core.management import get_commands, load_command_class
from django.template import engines
from django.urls import URLResolver, get_resolver
from django.utils.module_loading import import_string

# These two make the settings read names that they otherwise skip. Nothing connects to the database.
ENVIRONMENT = {"BEHIND_PROXY": "on", "DATABASE_URL": "postgres://127.0.0.1/unused", "SECRET_KEY": "s" * 50}
DOTTED_PATHS = ("fluksio.asgi.application", "fluksio.assistant.toolbox", "fluksio.settings.INSTALLED_APPS")
TEMPLATES = ("ai/base.html", "fluksio/base.html")
PROTOCOLS = ("__enter__", "__aenter__", "__iter__", "__aiter__", "__await__")


def settings():
    """Those that the manual lists and that the site really reads. It sets Django up."""
    os.environ.update(ENVIRONMENT, DJANGO_SETTINGS_MODULE="fluksio.settings")
    kind = type(os.environ)
    with mock.patch.object(kind, "__getitem__", autospec=True, side_effect=kind.__getitem__) as reading:
        django.setup()
    listed = re.findall(r"`([A-Z_]+)`", Path("docs/settings.md").read_text(encoding="utf-8"))
    return [f"setting {call.args[1]}" for call in reading.call_args_list if call.args[1] in listed]


def names():
    reference = Path("docs/reference.md").read_text(encoding="utf-8")
    for module, listed in re.findall(r"^\| `(ai\.\w+)` \|(.+?)\|", reference, re.MULTILINE):
        for name in re.findall(r"`(\w+)`", listed):
            yield from _named(f"{module}.{name}", getattr(import_module(module), name))


def _named(path, thing):
    yield f"name {path}"
    if inspect.isfunction(thing):
        yield from _signature(path, thing)
    elif inspect.isclass(thing):
        yield from _class(path, thing)


def _class(path, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ai.")]
    if issubclass(kind, Exception):
        yield from (f"name {path} is caught as {base.__name__}" for base in ours[1:])
    if inspect.isfunction(kind.__init__) and not issubclass(kind, enum.Enum):
        yield from _signature(path, kind.__init__)
    members = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in members:
        if not name.startswith("_") or name in PROTOCOLS:
            yield from _named(f"{path}.{name}", getattr(kind, name, None))


def _signature(path, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty and "*" not in str(each)[:1]]
    awaited = " and is awaited" if inspect.iscoroutinefunction(function) else ""
    yield f"name {path} needs ({', '.join(required)}){awaited}"
    for place, each in enumerate(parameters, 1):
        name = str(each.replace(annotation=each.empty, default=each.empty))
        default = f"={each.default!r}" if isinstance(each.default, str | int | float | None) else ""
        yield f"name {path} takes {name}{default}{f' at {place}' if each.kind < each.KEYWORD_ONLY else ''}"


def host_paths():
    """What hosts write into their settings and templates."""
    yield from (f"path {path}" for path in DOTTED_PATHS if import_string(path))
    yield from (f"template {name}" for name in TEMPLATES if engines["django"].get_template(name))
    for name, tag in engines["django"].engine.template_libraries["ai"].tags.items():
        yield from _signature(f"{{% {name} %}}", inspect.unwrap(tag))
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    yield from (f"script {name}" for name in project["scripts"])
    yield from (f"extra {name}" for name in project["optional-dependencies"])


def commands():
    for name, app in get_commands().items():
        if app.split(".")[0] in ("ai", "fluksio"):
            for action in load_command_class(app, name).create_parser("manage.py", name)._actions:
                flags = set(action.option_strings or [action.dest]) - _djangos_flags()
                yield from (f"command {name} {flag}" for flag in flags)


def _djangos_flags():
    return set(django.core.management.BaseCommand().create_parser("manage.py", "")._option_string_actions)


def pages(resolver=None, prefix="/"):
    for each in (resolver or get_resolver()).url_patterns:
        if not isinstance(each, URLResolver):
            yield f"page {prefix}{each.pattern}"
        elif not str(each.pattern).startswith(("admin/", "api/")):
            yield from pages(each, f"{prefix}{each.pattern}")


def routes():
    document = import_string("fluksio.api.api").get_openapi_schema()
    shapes = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            yield f"{route} is {operation['operationId']}"
            yield from (f"{route} takes {each['name']}" for each in operation["parameters"])
            for body in operation.get("requestBody", {}).get("content", {}).values():
                needed = _resolved(body["schema"], shapes).get("required", ())
                yield f"{route} needs ({', '.join(sorted(needed))})"
                yield from (f"{route} takes {field}" for field in _fields(body["schema"], shapes))
            for status, answer in operation["responses"].items():
                yield f"{route} gives {status}"
                for body in answer.get("content", {}).values():
                    yield from (f"{route} gives {field}" for field in _fields(body["schema"], shapes))


def _resolved(schema, shapes):
    return shapes[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _fields(schema, shapes, prefix=""):
    schema = _resolved(schema, shapes)
    for part in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]:
        yield from _fields(part, shapes, prefix)
    for name, field in schema.get("properties", {}).items():
        yield prefix + name
        yield from _fields(field, shapes, f"{prefix}{name}.")


def defaults():
    """The `AI_*` settings' own, which hold in any host."""
    for field in dataclasses.fields(import_string("ai.conf.Config")):
        yield f"setting AI_{field.name.upper()}={field.default!r}"


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    facts = {*settings(), *defaults(), *names(), *host_paths(), *commands(), *pages(), *routes()}
    print("\n".join(sorted(facts)))
