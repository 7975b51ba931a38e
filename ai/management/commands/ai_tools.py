"""Prints the tools as the model sees them, with their size."""

import json
from itertools import islice
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from ai.core.text import to_json
from ai.diagnosis import mcp_servers
from ai.providers.chat.request import tool_json
from ai.tools import registry
from ai.tools.registry import Registry
from ai.tools.tool import Tool

_CHARACTERS_PER_TOKEN = 4


class Command(BaseCommand):
    help = "Prints the assistant's tools as the model sees them, with what each costs."
    # It is the way to find out what is wrong with the tools, so it must run while a check fails.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="Only these tools.")
        parser.add_argument("--json", action="store_true", help="Only the JSON that providers are sent.")
        parser.add_argument("--available", action="store_true", help="List the operations that can be tools.")
        parser.add_argument("--search", metavar="WORDS", help="What find_tools gives for these words.")
        parser.add_argument("--user", metavar="NAME", help="Ask MCP servers with this user's credentials.")

    def handle(self, *args: Any, **options: Any) -> None:
        box = registry.build()
        if options["available"]:
            self.print_operations(box)
            return
        box = self.with_other_servers(box, options["user"])
        if options["search"]:
            self.print_search(box, options["search"])
            return
        tools = list(box.built(options["names"] or box.pinned))
        if options["json"]:
            self.stdout.write(json.dumps([tool_json(tool.spec) for tool in tools], indent=2))
        else:
            self.print_tools(tools, "" if options["names"] else str(box.toolbox.instructions))
            self.print_the_rest(box, options["names"])
        unknown = [f"There is no tool called {name!r}." for name in options["names"] if name not in box.tools]
        if problems := box.problems + unknown:
            raise CommandError("\n".join(problems))

    def with_other_servers(self, box: Registry, username: str | None) -> Registry:
        """What it finds goes to stderr, so that `--json` stays JSON."""
        try:
            servers = box.mcp_source.servers()
        except DatabaseError:
            self.stderr.write("MCP servers were not asked, since the database is away or not migrated.")
            return box
        users = get_user_model()
        user = users._default_manager.filter(**{users.USERNAME_FIELD: username}).first() if username else None
        if username and user is None:
            raise CommandError(f"There is no user called {username!r}.")
        box = mcp_servers.joined(box, servers, user) if servers else box
        for found in box.others:
            for finding in mcp_servers.findings(found, with_user=bool(user)):
                self.stderr.write(str(finding), style_func=str)
        return box

    def print_search(self, box: Registry, words: str) -> None:
        if not box.is_searched:
            raise CommandError("The tools are few, so every request has them all and nothing is searched.")
        for tool in islice(box.built(box.index.search(words)), 10):
            self.stdout.write(tool.name)

    def print_the_rest(self, box: Registry, names: list[str]) -> None:
        usable = sum(1 for _ in box.built(names or box.tools))
        if box.is_searched and not names:
            self.stdout.write(f"\n{usable - len(box.pinned):,} more tools can be found with find_tools.")
        for name, why in box.skipped.items():
            self.stdout.write(f"{name} matches a pattern, but is left out: {why}.")

    def print_operations(self, box: Registry) -> None:
        api, faults = box.api_source.api, box.api_source.faults
        width = max((len(operation.id) for operation in api.operations), default=0)
        for operation in api.operations:
            self.stdout.write(f"{operation.id:{width}}  {operation.address}")
        if faults:
            raise CommandError(f"An OpenAPI document cannot be made: {faults[0]!r}") from faults[0]
        if not api.operations:
            raise CommandError("Found no django-ninja API, and no REST framework view with drf-spectacular.")

    def print_tools(self, tools: list[Tool], instructions: str) -> None:
        if not tools:
            self.stdout.write("No tools. List some in AI_TOOLS: `ai_tools --available` shows the choice.")
            return
        for tool in tools:
            self.stdout.write(self.style.MIGRATE_HEADING(tool.name))
            self.stdout.write(f"{json.dumps(tool_json(tool.spec)['function'], indent=2)}\n\n")
        rows = [(tool.name, _kind(tool), len(to_json(tool_json(tool.spec)))) for tool in tools]
        if instructions:
            self.stdout.write(self.style.MIGRATE_HEADING("Instructions"))
            self.stdout.write(f"{instructions}\n\n")
            rows.append(("Instructions", "", len(instructions)))
        rows.append(("In all", "", sum(size for _, _, size in rows)))
        guides = [(tool.name, "guide", len(to_json(tool.guide))) for tool in tools if tool.has_guide]
        width = max(len(name) for name, _, _ in rows)
        self.print_costs("In every request", rows, width)
        if guides:
            self.stdout.write("")
            self.print_costs("Only once the model has read it", guides, width)

    def print_costs(self, heading: str, rows: list[tuple[str, str, int]], width: int) -> None:
        self.stdout.write(self.style.MIGRATE_HEADING(heading))
        for name, kind, size in rows:
            tokens = size // _CHARACTERS_PER_TOKEN
            self.stdout.write(f"{name:{width}}  {kind:14}  {size:7,} characters, about {tokens:,} tokens")


def _kind(tool: Tool) -> str:
    return "reads" if tool.reads else "asks first" if tool.asks else "writes unasked"
