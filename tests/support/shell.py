"""A Django process that runs code from standard input, a JSON string a line, and answers with its output."""

import contextlib
import io
import json
import sys
import traceback

import django


def main():
    django.setup()
    from django.contrib.auth import get_user_model
    from django.contrib.auth.models import Group, Permission
    from django.core.management import call_command
    from django.db import connections

    names = {"User": get_user_model(), "Group": Group, "Permission": Permission, "call_command": call_command}
    for line in sys.stdin:
        output, error = io.StringIO(), None
        try:
            with contextlib.redirect_stdout(output):
                exec(json.loads(line), dict(names))
        except Exception:
            error = traceback.format_exc()
        connections.close_all()
        print(json.dumps([output.getvalue(), error]), flush=True)


if __name__ == "__main__":
    main()
