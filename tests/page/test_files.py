"""Attaching files to a question."""

import io
import json
import threading

from PIL import Image
from playwright.sync_api import expect

from ai.testing import refuses, says
from tests.page.axe import violations
from tests.page.tab import PHONE

HAND_OVER = """(target, [type, sizes, text]) => {
  const data = new DataTransfer();
  for (const [name, size] of Object.entries(sizes)) data.items.add(new File(["x".repeat(size)], name));
  if (text) for (const kind of ["text/plain", "text/html"]) data.setData(kind, text);
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


def attach(tab, files):
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Attach files").press("Enter")
    kind = "application/octet-stream"
    chooser.value.set_files(
        [{"name": name, "mimeType": kind, "buffer": data} for name, data in files.items()]
    )


def chips(tab):
    return tab.page.get_by_role("list", name="Attached files").get_by_role("listitem")


def wait_for_uploads(tab, count):
    expect(chips(tab)).to_have_count(count)
    expect(tab.page.get_by_role("progressbar")).to_have_count(0)


def send_during_upload(tab, files, message):
    """Holds the first upload back until Send has been pressed."""
    held = []
    tab.page.route("**/ai/files", lambda route: held.append(route), times=1)
    with tab.page.expect_request("**/ai/files"):
        attach(tab, files)
    tab.send(message)
    expect(tab.page.locator("form").get_by_text("Will be sent when the files are uploaded.")).to_be_visible()
    expect(tab.page.get_by_role("progressbar", name=f"Uploading {next(iter(files))}")).to_be_visible()
    held[0].continue_()


def test_sending_waits_for_the_upload_and_the_file_stays_with_its_question(tab, provider):
    name, content = "<img src=x onerror=alert(1)>.txt", b"The gate code is 4711."
    script = provider.script(says("Read."), says("Read again."))
    send_during_upload(tab, {name: content}, script.prompt)
    expect(tab.log).to_contain_text("Read.")
    link = tab.log.get_by_role("link", name=f"{name} 22 bytes")
    expect(link).to_be_visible()
    expect(chips(tab)).to_have_count(0)
    tab.page.reload()
    with tab.page.expect_download() as download:
        link.click()
    assert download.value.path().read_bytes() == content
    tab.button("Edit").click()
    tab.button("Save").click()
    expect(tab.log).to_contain_text("Read again.")
    expect(link).to_be_visible()
    assert ["4711" in json.dumps(request) for request in script.requests] == [True, True]


def test_a_refusal_gives_its_cause_and_the_message_stays(browse, user):
    tab = browse(user, color_scheme="dark", **PHONE)
    tab.expected_errors.append("status of 422")
    alert = tab.page.get_by_role("alert")
    send_during_upload(tab, {"torn.pdf": b"%PDF-1.7 torn", "long " * 30 + ".txt": b"Fine"}, "Sum these up")
    expect(alert).to_contain_text("torn.pdf: This PDF is damaged.")
    wait_for_uploads(tab, 1)
    sizes = {"huge.txt": 10 * 2**20 + 1} | {f"{n}.txt": 4 for n in range(10)}
    tab.log.evaluate(HAND_OVER, ["drop", sizes])
    expect(alert).to_contain_text("huge.txt: A file may have at most 10 MiB.")
    expect(alert).to_contain_text("at most 10 files. Not attached: 9.txt")
    wait_for_uploads(tab, 10)
    tab.button("Remove 0.txt").press("Enter")
    expect(tab.button("Attach files")).to_be_focused()
    expect(tab.button("Send")).to_be_in_viewport(ratio=1)
    assert violations(tab.page) == []
    tab.page.reload()
    expect(chips(tab)).to_have_count(9)
    expect(tab.composer).to_have_value("Sum these up")


def test_dropped_and_pasted_files_wait_their_turn_and_come_back_on_cancel(tab, provider):
    go_on = threading.Event()
    tab.send(provider.script(says("Begun, ", go_on, "ended.")).prompt)
    expect(tab.log).to_contain_text("Begun")
    tab.log.evaluate(HAND_OVER, ["drop", {"dropped.txt": 4}])
    tab.composer.evaluate(HAND_OVER, ["paste", {"cells.png": 4}, "Copied cells"])
    tab.composer.evaluate(HAND_OVER, ["paste", {"pasted.txt": 4}])
    wait_for_uploads(tab, 2)
    expect(tab.button("Steer")).to_be_hidden()
    tab.composer.press("Control+Enter")
    expect(tab.log).to_contain_text("Will be sent when this answer ends.")
    tab.page.reload()
    expect(tab.log.get_by_role("link")).to_contain_text(["dropped.txt", "pasted.txt"])
    tab.log.get_by_role("button", name="Cancel").click()
    expect(chips(tab)).to_contain_text(["dropped.txt", "pasted.txt"])
    tab.button("Send").click()
    go_on.set()
    expect(tab.log.locator("article").nth(1).get_by_role("link")).to_have_count(2)
    tab.log.locator("article[data-state=completed]").nth(1).get_by_role("button", name="Regenerate").click()
    expect(tab.log).to_contain_text("2 / 2")
    expect(tab.log.locator("article").nth(1).get_by_role("link")).to_have_count(2)


def test_the_panel_tells_of_a_picture_that_the_model_cannot_see(browse, host, provider):
    tab = browse(host.new_user(), "/pages/one/")
    tab.button("Assistant").click()
    picture, go_on = io.BytesIO(), threading.Event()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    script = provider.script(refuses(400, "This model does not support image input."), says("Blind", go_on))
    attach(tab, {"cat.png": picture.getvalue()})
    tab.send(script.prompt)
    notice = "“cat.png” was left out: this model cannot see that picture."
    expect(tab.log).to_contain_text(notice)
    go_on.set()
    tab.wait_until_idle()
    tab.page.reload()
    expect(tab.log).to_contain_text(notice)
    address = tab.log.get_by_role("link", name="cat.png").evaluate("(link) => link.href")
    assert tab.page.request.get(address).body() == picture.getvalue()
