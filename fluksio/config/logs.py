"""Logging to standard error, with one line for each entry and without query strings."""

import logging
import re
from typing import Any

from fluksio.config.environment import SettingError, text

_QUERY = re.compile(r"(?<=\S)\?\S+")


class WithoutQueries(logging.Filter):
    """Daphne's warnings quote a request's address, whose query may be a link's secret or a search."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = _QUERY.sub("", record.getMessage()), ()
        return True


def logging_config() -> dict[str, Any]:
    level = text("LOG_LEVEL", "INFO").upper()
    if level not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise SettingError(f"LOG_LEVEL is {level!r}. Set it to DEBUG, INFO, WARNING or ERROR.")
    line = {"format": "{asctime} {levelname} {name} {message}", "style": "{", "datefmt": "%Y-%m-%d %H:%M:%S"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": line},
        "filters": {"without_queries": {"()": WithoutQueries}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        # Libraries ignore LOG_LEVEL, because below WARNING they log URLs, SQL and bodies.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "ai": {"level": level},
            "fluksio": {"level": level},
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "ERROR"},  # The access log has each 4xx already.
            "daphne.server": {"filters": ["without_queries"]},
        },
    }
