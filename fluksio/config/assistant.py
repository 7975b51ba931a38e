"""Every `AI_*` setting that `ai.conf` declares can come from the environment, parsed by its type."""

from collections.abc import Callable, Sequence
from typing import get_type_hints

from ai.conf import Config
from fluksio.config import environment as env

_READERS: dict[object, Callable[[str], object]] = {
    bool: env.flag,
    int: env.integer,
    float: env.number,
    Sequence[str]: env.items,
}


def from_environment() -> dict[str, object]:
    kinds = {f"AI_{field.upper()}": kind for field, kind in get_type_hints(Config).items()}
    return {name: _READERS.get(kind, env.text)(name) for name, kind in kinds.items() if env.text(name)}
