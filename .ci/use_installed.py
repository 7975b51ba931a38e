"""Uses an installed `fluksio-assistant` as a new user would. The argument is its virtual environment."""

import re
import sys
import tempfile
from pathlib import Path

from ai.testing import ScriptedProvider, calls, says
from tests.support import PASSWORD, ROOT, Person, Server, of, text, until

PAGES = ["/", "/flows/", "/tokens/", "/accounts/invite/", "/admin/", "/admin/ai/provider/", "/api/v1/docs"]


def check_files(venv):
    """Every template, static file and file of tasks of the checkout is inside a package."""
    (packages,) = venv.glob("lib/*/site-packages")
    apps = [packages / app for app in ("ai", "fluksio", "fluksio/accounts", "fluksio/flows")]
    files = [path for top in ("templates", "static") for path in (ROOT / top).rglob("*") if path.is_file()]
    missing = [path for path in files if not any((app / path.relative_to(ROOT)).exists() for app in apps)]
    assert not missing, f"add their folders to force-include in pyproject.toml: {missing}"
    tasks = [{path.name for path in (top / "fluksio/tasks").iterdir()} for top in (ROOT, packages)]
    assert tasks[0] == tasks[1], tasks


def check_pages(server):
    link = until(lambda: re.search(r"http://\S+key=\S+", server.output()))[0]
    browser = server.visitor()
    assert browser.submit(link, username="ada", password1=PASSWORD, password2=PASSWORD).status_code == 302
    for path in PAGES:
        page = browser.get(path)
        files = re.findall(r'"(/static/[^"]+\.\w+)"', page.text)
        assert page.status_code == 200 and files, path
        assert [file for file in files if browser.get(file).status_code != 200] == []


def check_a_turn(server, provider):
    ada = Person(server, "ada", server.manage("ai_token", "ada").stdout.strip())
    run = calls(
        "run_flow", name=(flow := ada.save_flow())["name"], version=flow["version"], inputs={"celsius": 20}
    )
    with ada.socket() as socket:
        socket.say("send", thread=ada.thread(), message=provider.script(run, says("It is 68.")).prompt)
        events = socket.events()
    assert (of("tool_result", events)[0]["ok"], text(events)) == (True, "It is 68."), events


def main(venv):
    check_files(venv)
    provider = ScriptedProvider()
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".env").write_text(f"AI_API_BASE={provider.url}\nAI_MODEL=m\n")
        server = Server(home, XDG_DATA_HOME=home)
        for name in ("DATA_DIR", "DJANGO_SETTINGS_MODULE", "ENV_FILE", "PYTHONPATH"):
            server.env.pop(name, None)
        server.command, server.cwd = [str(venv / "bin/fluksio-assistant")], home
        with server:
            check_pages(server)
            check_a_turn(server, provider)
            assert server.stop() == 0, server.output()
        assert Path(home, "fluksio-assistant/db.sqlite3").exists()
    provider.close()
    print(f"The product works from {venv.name}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
