"""System checks and `ai_tools`."""

import json
from io import StringIO

import pytest
from django.core.checks import run_checks
from django.core.management import CommandError, call_command
from django.db import connection, connections, transaction
from django.db.migrations.recorder import MigrationRecorder

from ai.diagnosis import tool_checks
from ai.providers.chat.request import tool_json
from ai.tools import Operation, Toolbox, registry
from tests.tools.conftest import HOST

pytestmark = pytest.mark.usefixtures("db")
urlpatterns = []
PLAIN_TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]


def findings(**options):
    return {f"{each.id} {each.msg} {each.hint}" for each in run_checks(tags=["ai"], **options)}


def ai_tools(*arguments):
    call_command("ai_tools", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_a_complete_host_has_no_findings(settings):
    settings.AI_TOOLS = ["get_note", "teams_list"]
    assert findings(include_deployment_checks=True) == set()


def test_a_wsgi_host_has_no_findings_and_a_host_on_mysql_is_told_what_works(settings, monkeypatch):
    settings.AI_TOOLS, settings.ASGI_APPLICATION = ["get_note"], None
    assert findings() == set()
    monkeypatch.setattr(connections["default"], "vendor", "mysql")
    (told,) = findings()
    assert "E009" in told and "SQLite or PostgreSQL" in told


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("MIDDLEWARE", HOST["MIDDLEWARE"][:-1], "E002 The assistant needs AuthenticationMiddleware"),
        ("ROOT_URLCONF", __name__, "include('ai.urls')"),
        ("LOGIN_URL", "/nowhere/", "W002"),
        ("TEMPLATES", PLAIN_TEMPLATES, "E004"),
        ("AI_BASE_TEMPLATE", "missing.html", "AI_BASE_TEMPLATE is 'missing.html'"),
        ("ASGI_APPLICATION", "no.such.application", "E006"),
        ("ASGI_APPLICATION", "django.core.asgi.application", "with_assistant(application)"),
        ("AI_MAX_ROUNDS", 0, "AI_MAX_ROUNDS must be a whole number above 0"),
        ("AI_MAX_ROUNDS", "12", "AI_MAX_ROUNDS must be a whole number"),
        ("AI_TURNS_PER_MINUTE", True, "AI_TURNS_PER_MINUTE must be a whole number"),
        ("AI_IDLE_TIMEOUT", float("nan"), "AI_IDLE_TIMEOUT must be a number of seconds"),
        ("AI_THREAD_RETENTION_DAYS", -1, "AI_THREAD_RETENTION_DAYS must be a whole number, 0 or more"),
        ("AI_ENCRYPTION_KEYS", "one-secret", "AI_ENCRYPTION_KEYS must be a list of strings"),
        ("AI_API_BASE", "api.example.com/v1", "AI_API_BASE must begin with http"),
        ("AI_MODEL", "m", "AI_API_BASE is not set"),
        ("AI_MAX_ROUND", 3, "Did you mean AI_MAX_ROUNDS?"),
        ("AI_TOOLS", "no.such.toolbox", "AI_TOOLS cannot be loaded"),
        ("AI_TOOLS", {"get_note": True}, "AI_TOOLS must be a list"),
        ("AI_TOOLS", [42], "not 42"),
        ("AI_TOOLS", ["get_notes"], "no operation 'get_notes' (did you mean 'get_note'"),
        ("AI_TOOLS", ["get_note", Operation("search", name="get_note")], "needs a name of its own"),
        (
            "AI_TOOLS",
            ["tokens_only", "named_list"],
            "no session sign-in for tokens_only, named_list",
        ),
        ("AI_TOOLS", Toolbox("get_note", origin="https://example.org"), "Add its host to ALLOWED_HOSTS"),
        (
            "AI_TOOLS",
            Toolbox("x", openapi={"paths": {"/x": {"get": {"operationId": "x"}}}}),
            "no URL pattern",
        ),
    ],
)
def test_a_check_names_what_is_wrong(settings, name, value, told):
    setattr(settings, name, value)
    found = "\n".join(findings())
    assert told in found
    assert "one-secret" not in found


def test_missing_apps_are_named(settings):
    missing = ("drf_spectacular", "django.contrib.sessions")
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app not in missing]
    settings.AI_TOOLS = ["teams_list"]
    found = "\n".join(findings())
    assert "Add 'django.contrib.sessions'" in found
    assert "add 'drf_spectacular' to INSTALLED_APPS" in found


def test_a_large_api_is_described_only_for_the_deployment_check(settings, monkeypatch):
    monkeypatch.setattr(tool_checks, "_LARGE_API", 3)
    settings.AI_TOOLS = ["teams_lits"]
    assert (findings(), len(findings(include_deployment_checks=True))) == (set(), 1)


def test_a_tool_that_cannot_be_built_is_an_error_but_does_not_block_migrate(settings):
    settings.AI_TOOLS = ["teams_lits"]
    assert [each.id for each in run_checks(tags=["ai"])] == ["ai.E012"]
    with transaction.atomic():
        MigrationRecorder(connection).record_unapplied("sessions", "0001_initial")
        assert [each.id for each in run_checks(tags=["ai"])] == ["ai.W012"]
        transaction.set_rollback(True)


@pytest.mark.parametrize(("base", "found"), [("bare", ["ai.E005"]), ("child", []), ("unknowable", [])])
def test_a_base_template_must_have_or_inherit_the_content_block(settings, tmp_path, base, found):
    (tmp_path / "bare").write_text("{% block body %}{% endblock %}")
    (tmp_path / "child").write_text("{% extends 'ai/base.html' %}")
    (tmp_path / "unknowable").write_text("{% extends theme %}")
    engine = settings.TEMPLATES[0]
    settings.TEMPLATES = [{**engine, "DIRS": [tmp_path, *engine["DIRS"]]}]
    settings.AI_BASE_TEMPLATE = base
    assert [each.id for each in run_checks(tags=["ai"])] == found


def test_the_command_prints_the_tools_as_the_model_sees_them_with_their_size(offer):
    tools = offer("get_note", "delete_note").tools
    assert json.loads(ai_tools("--json")) == [tool_json(tool.spec) for tool in tools.values()]
    size = len(json.dumps(tool_json(tools["delete_note"].spec), separators=(",", ":")))
    assert f"delete_note asks first {size} characters" in " ".join(ai_tools().split())


def test_the_command_lists_what_could_be_a_tool_and_names_what_cannot(offer):
    assert "teams_list GET /rest/teams/" in " ".join(ai_tools("--available").split())
    offer("upload")
    with pytest.raises(CommandError, match="cannot upload files"):
        ai_tools()


def test_an_api_that_cannot_be_described_is_reported_only_if_a_tool_needs_it(settings):
    settings.REST_FRAMEWORK = {}
    settings.AI_TOOLS = ["get_note"]
    assert findings() == set()
    settings.AI_TOOLS = ["get_note", "teams_list"]
    assert "DEFAULT_SCHEMA_CLASS" in "\n".join(findings())
    assert list(registry.current().tools) == ["get_note"]
