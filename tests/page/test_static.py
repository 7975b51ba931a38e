"""The modules on a host that keeps only hashed static files."""

import re

from django.contrib.staticfiles.storage import ManifestStaticFilesStorage
from django.core.management import call_command


class RewritingStorage(ManifestStaticFilesStorage):
    support_js_module_import_aggregation = True
    max_post_process_passes = 20


def test_django_can_give_every_import_its_hashed_name(settings, tmp_path):
    settings.STATIC_ROOT = tmp_path
    settings.STATICFILES_FINDERS = ["django.contrib.staticfiles.finders.FileSystemFinder"]
    settings.STORAGES = {**settings.STORAGES, "staticfiles": {"BACKEND": f"{__name__}.RewritingStorage"}}
    call_command("collectstatic", interactive=False, verbosity=0)
    hashed = {name: tmp_path / file for name, file in RewritingStorage().hashed_files.items()}
    imported = {
        (file.parent / address).resolve()
        for name, file in hashed.items()
        if name.startswith("ai/js/") and name.endswith(".js")
        for address in re.findall(r'"(\.\.?/[^"]+\.js)"', file.read_text(encoding="utf-8"))
    }
    assert hashed["ai/js/panel-chat.js"].resolve() in imported
    assert imported <= {file.resolve() for file in hashed.values()}
