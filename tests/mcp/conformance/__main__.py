"""Starts a site for the protocol's conformance suite, and runs the given command with its `--url`."""

import subprocess
import sys
import tempfile

from tests.support import Server

with tempfile.TemporaryDirectory() as folder, Server(folder) as plain:
    token = plain.new_user().token
    site = plain.another(DJANGO_SETTINGS_MODULE="tests.mcp.conformance.settings", CONFORMANCE_TOKEN=token)
    status = subprocess.call([*sys.argv[1:], "--url", f"{site.url}/mcp"])
sys.exit(status)
