"""The first migration names this path."""

from ai.core.text import new_id

__all__ = ["new_id"]
