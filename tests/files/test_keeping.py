"""Whose a file is, how it is given back, and when it goes."""

import pytest

from ai.testing import says
from tests.files.helpers import attach, upload
from tests.files.samples import picture
from tests.turns.helpers import change, query

PAGE = b"<html><script>alert(1)</script></html>"
PRUNE = "import asyncio\nfrom ai.engine import pruning\nasyncio.run(pruning.prune())"


@pytest.fixture
def send(provider):
    """Asks with files in a new thread, and gives its id."""
    prompt = provider.script(says("Seen.")).prompt
    return lambda person, *files: person.ask(prompt, files=files)[0]["thread"]


def stored(server, file):
    (paths,) = query(server, f"list(File.objects.filter(pk={file!r}).values_list('path', 'small_path'))")
    return [server.data / "files" / path for path in paths if path]


def test_a_download_is_saved_and_never_run(viewer):
    file = upload(viewer, "../pagé.html", PAGE).json()
    assert file == {"id": file["id"], "name": "pagé.html", "type": "text/plain", "size": len(PAGE)}
    got = viewer.get(f"/ai/files/{file['id']}")
    assert got.content == PAGE and got.headers["Content-Type"] == "text/plain"
    assert got.headers["Content-Disposition"] == "attachment; filename*=utf-8''pag%C3%A9.html"
    assert got.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in got.headers["Content-Security-Policy"] and "private" in got.headers["Cache-Control"]


def test_a_file_is_its_owners_alone(server, viewer, root):
    file = attach(viewer, "a.txt", b"Private.")
    assert root.get(f"/ai/files/{file}").status_code == 404
    assert server.visitor().get(f"/api/v1/ai/files/{file}").status_code == 401
    refused = root.post(f"/ai/threads/{root.thread()}/turns", json={"message": "Read it.", "files": [file]})
    assert refused.status_code == 422 and "no such file" in refused.text


def test_refusals_have_their_status_and_name_the_file(viewer):
    large, odd = (
        upload(viewer, "big.txt", b"a" * (10 * 2**20 + 1)),
        upload(viewer, "a.bin", bytes(range(256))),
    )
    assert (large.status_code, large.json()["detail"]) == (413, "big.txt: A file may have at most 10 MiB.")
    assert odd.status_code == 422 and odd.json()["detail"].startswith("a.bin: ")
    assert viewer.post("/ai/files", json={}).status_code == 422
    many = viewer.post(
        f"/ai/threads/{viewer.thread()}/turns", json={"message": "Hi", "files": [*"abcdefghijk"]}
    )
    assert many.status_code == 413 and "at most 10 files" in many.text


def test_a_file_goes_with_the_last_of_its_threads(server, viewer, send):
    file = attach(viewer, "wide.png", picture((2001, 1)))
    first, second, paths = send(viewer, file), send(viewer, file), stored(server, file)
    viewer.ok("DELETE", f"/ai/threads/{first}")
    assert [path.exists() for path in paths] == [True, True]
    viewer.ok("DELETE", f"/ai/threads/{second}")
    assert viewer.get(f"/ai/files/{file}").status_code == 404 and not any(path.exists() for path in paths)


def test_files_go_with_their_user(server, send):
    person = server.new_user()
    used, unused = attach(person, "a.txt", b"Used."), attach(person, "b.txt", b"Unused.")
    send(person, used)
    paths = stored(server, used) + stored(server, unused)
    server.shell(f"User.objects.get(username={person.name!r}).delete()")
    assert [path.exists() for path in paths] == [False, False]


def test_pruning_takes_old_uploads_that_were_never_sent_and_the_files_of_old_threads(server, viewer, send):
    files = kept, fresh, unsent, expired = [attach(viewer, "a.txt", b"Text.") for _ in range(4)]
    send(viewer, kept)
    thread, paths = send(viewer, expired), [stored(server, file)[0] for file in files]
    change(
        server,
        "from django.test import override_settings\n"
        "then = timezone.now() - timedelta(days=4000)\n"
        f"File.objects.filter(pk__in={[kept, unsent]!r}).update(created=then)\n"
        f"Thread.objects.filter(pk={thread!r}).update(updated=then)\n"
        f"with override_settings(AI_THREAD_RETENTION_DAYS=3999): exec({PRUNE!r})",
    )
    assert [path.exists() for path in paths] == [True, True, False, False]
    assert viewer.get(f"/ai/files/{fresh}").status_code == 200


def test_uploads_that_are_never_sent_are_limited(server):
    rows = "File.objects.bulk_create(File(owner=user, size=1) for _ in range(300))"
    refused = upload(server.new_user(then=f"from ai.models import File\n{rows}"), "a.txt", b"Text.")
    assert refused.status_code == 429 and "300 files" in refused.text
