"""The product as its users meet it: a server process, its HTTP API and its websocket."""

from tests.support.events import of, sse, text, types
from tests.support.helpers import ROOT, free_port, needs, text_in, unique, until
from tests.support.people import FLOW, PASSWORD, Person, Socket
from tests.support.server import Server

__all__ = [
    "FLOW",
    "PASSWORD",
    "ROOT",
    "Person",
    "Server",
    "Socket",
    "free_port",
    "needs",
    "of",
    "sse",
    "text",
    "text_in",
    "types",
    "unique",
    "until",
]
