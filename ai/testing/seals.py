"""Seals a model's thinking, so that the scripted provider knows its own when it comes back."""

import hashlib
from dataclasses import dataclass

PREFIX = "scripted-seal-"


@dataclass(frozen=True)
class Seals:
    maker: str

    def make(self, thinking: str) -> str:
        return PREFIX + hashlib.sha256(ascii((self.maker, thinking)).encode()).hexdigest()[:32]

    def accepts(self, seal: str | None, thinking: str) -> bool:
        """A seal of another form was written by the script itself, and cannot be checked."""
        return bool(seal) and (seal == self.make(thinking) or not str(seal).startswith(PREFIX))
