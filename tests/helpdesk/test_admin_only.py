"""A new project that has only the admin gets the assistant from the guide's first lines."""

import os
import re
import subprocess
import sys

from tests.helpdesk.guide import guide, install_app

LINES = re.search(r"```python\n(.*?)```", guide(), re.DOTALL)[1]
TRY = """
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.test import Client
call_command("check", fail_level="WARNING")
call_command("migrate", verbosity=0)
import mysite.asgi
Group.objects.create(name="Packers")
client = Client(HTTP_HOST="localhost")
client.force_login(User.objects.create_superuser("root"))
assert 'data-context="List of auth.group (search “Pack”)"' in client.get("/admin/auth/group/?q=Pack").text
assert "<ai-panel" not in client.get("/admin/auth/group/?_popup=1").text
assert client.get("/assistant/").status_code == 200
call_command("ai_tools")
"""


def test_ten_lines_or_fewer_give_the_admin_its_tools_and_its_panel(tmp_path):
    assert len(LINES.splitlines()) <= 10
    install_app(tmp_path / "packages")
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "packages")}
    env.pop("DJANGO_SETTINGS_MODULE", None)
    subprocess.run(
        [sys.executable, "-m", "django", "startproject", "mysite", "."], cwd=tmp_path, env=env, check=True
    )
    for name, code in re.findall(r"# (\w+\.py)\n([^#]*)", LINES):
        with (tmp_path / "mysite" / name).open("a") as file:
            file.write(code)
    command = [sys.executable, "manage.py", "shell", "--command", TRY]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "admin_change" in done.stdout
