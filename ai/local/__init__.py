"""The embedded model: fetched on first use, and run by llama.cpp's server on loopback."""

from ai.local.embedded import EmbeddedModel
from ai.local.status import progress

__all__ = ["EmbeddedModel", "progress"]
