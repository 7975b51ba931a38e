"""Tools that say where they are and wait there, by files in the folder that GATES names."""

import os
import time
from pathlib import Path

from ai.tools import Change, Function, Operation, Step, Toolbox

GATES = Path(os.environ["GATES"])


def wait_at(gate):
    (GATES / gate).touch()
    while not (GATES / "open").exists():
        time.sleep(0.05)


def count_users(user) -> int:
    wait_at("reading")
    return type(user).objects.count()


def saved(call, before, answer):
    wait_at("written")
    name = call.api("get_flow", name=call.arguments["name"]).data["name"]
    return Change("Saved", undo=[Step("delete_flow", {"name": name})])


toolbox = Toolbox(Operation("save_flow", safe=True, change=saved), Function(count_users, reads=True))
