"""Gives a new database the group "Flow editors" and the examples."""

import json
from pathlib import Path
from typing import Any

from django.apps import AppConfig
from django.apps import apps as installed
from django.contrib.auth.management import create_permissions
from django.db import transaction

EDITORS = "Flow editors"
EXAMPLES = json.loads(Path(__file__).with_name("examples.json").read_bytes())


def set_up(app_config: AppConfig, using: str, apps: Any = installed, **kwargs: object) -> None:
    """Runs after each `migrate`. Deleted flows keep their rows, so only a new database has no flows."""
    try:
        flows = apps.get_model("flows", "Flow").objects.using(using)
    except LookupError:  # The database was migrated to a point before flows existed.
        return
    with transaction.atomic(using):
        if flows.exists():
            return
        _add_editors(app_config, using, apps)
        for name, document in EXAMPLES.items():
            state = {"version": 1, "published": 1, "deleted": False}
            flow, created = flows.get_or_create(name=name, defaults={"revision": 1, **state})
            if created:
                outline = {"title": document["title"], "description": document["description"]}
                flow.versions.create(number=1, document=document, **outline)
                flow.revisions.create(number=1, action="save", in_effect=1, **state)


def _add_editors(app_config: AppConfig, using: str, apps: Any) -> None:
    create_permissions(app_config, verbosity=0, using=using, apps=apps)  # auth's own handler may run later.
    permissions = apps.get_model("auth", "Permission").objects.using(using)
    editors, _ = apps.get_model("auth", "Group").objects.using(using).get_or_create(name=EDITORS)
    editors.permissions.add(*permissions.filter(content_type__app_label="flows"))
