import re

from ai.testing import refuses, says

BATCHES = "/admin/ai/batch/"


def page_of(browser, name):
    listing = browser.get(BATCHES, params={"q": name}).text
    return listing, browser.get(re.search(rf"{BATCHES}\d+/change/", listing)[0]).text


def test_the_admin_shows_how_far_a_batch_got_but_no_prompt_or_answer(batch, provider, root):
    scripts = [provider.script(says("secret answer")), provider.script(refuses(400, "no"))]
    batch.file(scripts, "tickets&co.txt").run()
    for page in page_of(root.sign_in(), batch.user.name):
        assert all(words in page for words in ("tickets&amp;co.txt", "1 of 2", "Ended with failures"))
        assert not any(words in page for words in ("secret answer", scripts[0].prompt, "?thread="))


def test_a_batchs_own_user_gets_links_to_its_rows(batch, provider, root):
    batch.user = root
    (thread,) = batch.file([provider.script(says("a"))], "own-rows.txt").run("--threads").column("thread")
    assert f'href="/?thread={thread}"' in page_of(root.sign_in(), "own-rows.txt")[1]


def test_staff_need_the_permission(server):
    assert server.new_user(staff=True).sign_in().get(BATCHES).status_code == 403


def test_deleting_a_user_in_the_admin_erases_their_batches(batch, provider, root):
    batch.file([provider.script(says("a"))]).run()
    find = f"from ai.models import *; batch = Batch.objects.get(user__username={batch.user.name!r})"
    batch_id, user_id = batch.server.shell(f"{find}; print(batch.pk, batch.user_id)").split()
    assert root.sign_in().submit(f"/admin/accounts/user/{user_id}/delete/", post="yes").status_code == 302
    left = f"[*Batch.objects.filter(pk={batch_id}), *BatchRow.objects.filter(batch={batch_id})]"
    assert batch.server.shell(f"from ai.models import *; print({left})").strip() == "[]"
