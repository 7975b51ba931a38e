"""The command line: `manage.py` in a checkout, `fluksio-assistant` once installed."""

import os
import sys

from django.core.management import execute_from_command_line

from fluksio.config.environment import SettingError


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluksio.settings")
    # httpx would load its own command line, and with it rich, click and pygments: 4 MiB that nothing uses.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        execute_from_command_line(sys.argv)
    except SettingError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
