"""A provider on loopback that plays scripts, for testing the assistant and sites that use it.

with ScriptedProvider() as provider:  # Configure `provider.url` as the API base.
    script = provider.script(calls("list_flows"), says("You have no flows."))
    ask(script.prompt)
    assert script.tool_results == [{"count": 0}]
"""

from ai.testing.history import history_fault
from ai.testing.provider import Script, ScriptedProvider
from ai.testing.replies import DONE, HANG_UP, Reply, calls, calls_together, chunk, error_chunk, refuses, says

__all__ = [
    "DONE",
    "HANG_UP",
    "Reply",
    "Script",
    "ScriptedProvider",
    "calls",
    "calls_together",
    "chunk",
    "error_chunk",
    "history_fault",
    "refuses",
    "says",
]
