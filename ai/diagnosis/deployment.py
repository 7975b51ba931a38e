"""Looks at everything that a turn needs, one topic after another."""

import asyncio
import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.conf import settings
from django.core import checks
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from ai.diagnosis import mcp_servers
from ai.diagnosis.findings import Finding, Level, failed, ok, warning
from ai.diagnosis.provider import try_provider, unreadable_key
from ai.engine.service import NO_WORKER
from ai.models import AddedMcpServer, Instruction, Provider, WorkerLease, db, sealing
from ai.tools import registry

LAYER_SECONDS = 5.0
_TRIAL_BYTES = 2**20
_TOOL_LEFT_OUT = "ai.E012"  # Reported under the topic "Tools", and so not with the other checks.

_Topic = tuple[str, list[Finding]]


def examine() -> Iterator[_Topic]:
    """Lazy, so that each topic can be shown while the next is tried."""
    yield "Settings", _guarded(_settings, "Correct the site's settings.")
    database = _guarded(_database, "Start the database, or correct DATABASE_URL (the DATABASES setting).")
    yield "Database", database
    yield "Channel layer", _guarded(_layer, "Start Redis, or correct REDIS_URL (the CHANNEL_LAYERS setting).")
    yield "Tools", _guarded(_tools, "Correct AI_TOOLS.")
    if any(finding.level is Level.FAILED for finding in database):
        yield "Providers", [warning("Not tried, since they are stored in the database.")]
        return
    yield "Workers", [_workers()]
    Provider.objects.seed()
    yield "Keys", list(_keys())
    yield from _other_servers()
    yield from _providers()


def _guarded(look: Callable[[], Iterable[Finding]], fix: str) -> list[Finding]:
    """Each driver has errors of its own, and none of them may keep the other topics from being tried."""
    findings: list[Finding] = []
    try:
        findings.extend(look())
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        findings.append(failed(f"{type(error).__name__}: {cause}.", fix))
    return findings


def _settings() -> Iterator[Finding]:
    found = (each for each in checks.run_checks() if each.level >= checks.WARNING and not each.is_silenced())
    messages = [each for each in found if each.id != _TOOL_LEFT_OUT]
    for message in messages:
        finding = failed if message.is_serious() else warning
        yield finding(f"{message.msg} ({message.id})", message.hint or "")
    if not messages:
        yield ok("Django's system checks pass.")


def _database() -> Iterator[Finding]:
    connection.ensure_connection()
    yield ok(f"{connection.display_name} answers.")
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        apps = ", ".join(dict.fromkeys(migration.app_label for migration, _backwards in plan))
        yield failed(f"Migrations are not applied, for: {apps}.", "Run manage.py migrate.")
        return
    yield ok("Every migration is applied.")
    yield _try_write()
    if connection.vendor == "sqlite":
        yield from _sqlite()


def _try_write() -> Finding:
    """Stores a row that needs new room on the disk, and deletes it again."""
    # The text is random, or PostgreSQL would compress it.
    trial = Instruction(text=secrets.token_urlsafe(_TRIAL_BYTES), enabled=False)
    try:
        trial.save()
    except db.OUTAGE as error:
        if not db.is_disk_full(error):
            raise
        return failed(db.describe(error))
    trial.delete()
    return ok("It takes writes.")


def _sqlite() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        journal = cursor.execute("PRAGMA journal_mode").fetchone()[0]
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or ""
    if journal != "wal" or mode.upper() != "IMMEDIATE":
        yield warning(
            "SQLite is set up so that writes at the same moment can fail with 'database is locked'.",
            "Give its OPTIONS 'transaction_mode': 'IMMEDIATE' and 'init_command': 'PRAGMA journal_mode=WAL'.",
        )


def _workers() -> Finding:
    if count := WorkerLease.objects.alive().count():
        return ok(f"Processes that run turns: {count}.")
    if getattr(settings, "ASGI_APPLICATION", None):
        return warning("None is running.", "Start the site under ASGI. Under WSGI, run manage.py ai_worker.")
    return failed(NO_WORKER)


def _layer() -> Iterator[Finding]:
    layer = get_channel_layer()
    if layer is None or isinstance(layer, InMemoryChannelLayer):
        yield ok("None is shared. One process needs none; several follow each other through the database.")
    else:
        async_to_sync(_round_trip)(layer)
        yield ok(f"{type(layer).__name__} carried a message there and back.")


async def _round_trip(layer: Any) -> None:
    group = f"ai-check-{secrets.token_hex(8)}"
    try:
        async with asyncio.timeout(LAYER_SECONDS):
            channel = await layer.new_channel()
            await layer.group_add(group, channel)
            await layer.group_send(group, {"type": "ai.check"})
            await layer.receive(channel)
            await layer.group_discard(group, channel)
    except TimeoutError:
        raise TimeoutError(f"a message did not come back within {LAYER_SECONDS:g} s") from None


def _tools() -> Iterator[Finding]:
    box = registry.build()
    for problem in box.problems:
        yield failed(problem, "manage.py ai_tools --available lists the site's operations.")
    if box.tools:
        more = f", and {len(box.tools) - len(box.pinned):,} more to search" if box.is_searched else ""
        yield ok(f"Offered to the model: {', '.join(box.pinned)}{more}.")
    elif not (box.problems or box.toolbox.servers):
        yield warning("The assistant has no tools, so it can only chat.", "List some in AI_TOOLS.")


def _keys() -> Iterator[Finding]:
    sealed: list[Provider | AddedMcpServer] = [
        *Provider.objects.exclude(sealed_key=""),
        *AddedMcpServer.objects.exclude(sealed_key=""),
    ]
    lost = [row for row in sealed if sealing.unseal(row.sealed_key) is None]
    for row in lost:
        finding, problem = failed if row.enabled else warning, unreadable_key()
        yield finding(f"{row}: {problem.seen}", problem.fix)
    if not lost:
        yield ok("Every stored key can be decrypted." if sealed else "No key is stored.")


def _other_servers() -> Iterator[_Topic]:
    site = registry.current()
    for found in mcp_servers.joined(site, site.mcp_source.servers()).others:
        yield f"MCP server {found.server.name}", list(mcp_servers.findings(found, with_user=False))


def _providers() -> Iterator[_Topic]:
    usable = Provider.objects.usable()
    if not usable:
        fix = "Add one in the admin, set AI_API_BASE and AI_MODEL, or keep serve --local-model running."
        yield "Providers", [failed("No provider is enabled.", fix)]
    for provider in usable:
        if provider.api_key is not None:
            findings = _guarded(partial(try_provider, provider), "Check its settings in the admin.")
            yield f"Provider {provider}", [*findings, *_fallback(provider)]


def _fallback(provider: Provider) -> Iterator[Finding]:
    if provider.fallback and not provider.fallback.enabled:
        yield warning(f"Its fallback, {provider.fallback}, is not enabled.", "Enable it, or choose another.")
