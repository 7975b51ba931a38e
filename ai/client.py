"""Streams an answer from any OpenAI-compatible endpoint. Needs no Django; its parts are in `ai.provider`."""

from ai.provider.assembler import Assembler
from ai.provider.connections import aclose
from ai.provider.errors import ProviderError
from ai.provider.request import Endpoint
from ai.provider.stream import stream_completion

__all__ = ["Assembler", "Endpoint", "ProviderError", "aclose", "stream_completion"]
