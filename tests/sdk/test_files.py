import pytest

from ai.sdk import Invalid, NotFound, Notice, TooLarge, Usage
from ai.testing import DONE, Reply, chunk, says
from tests.files.samples import pdf


def test_paths_bytes_and_uploads_reach_the_model_and_come_back(assistant, provider, tmp_path):
    (path := tmp_path / "prïces.csv").write_bytes(b"nuts,3")
    script, thread = provider.script(says("Seen.")), assistant.thread_start()
    uploaded = assistant.upload(("old.txt", b"From before."))
    thread.turn(script.prompt, files=[path, ("new.txt", b"From memory."), uploaded]).run()
    sent = script.requests[0]["messages"][-1]["content"]
    assert sent.index("nuts,3") < sent.index("From memory.") < sent.index("From before.")

    first, _, last = thread.read()[0].files
    assert (first.name, first.type, first.size, last) == ("prïces.csv", "text/csv", 6, uploaded)
    assert (assistant.download(first), assistant.download(last.id)) == (b"nuts,3", b"From before.")
    assert [each.text for each in assistant.stream_text(thread.id, script.prompt, files=[str(path)])] == [
        "Seen."
    ]
    assert "nuts,3" in script.requests[1]["messages"][-1]["content"]


def test_notices_and_detailed_usage_are_in_the_result(assistant, provider):
    usage = (
        b'data: {"choices": [], "usage": {"prompt_tokens": 90, "completion_tokens": 9, '
        b'"prompt_tokens_details": {"cached_tokens": 64}, '
        b'"completion_tokens_details": {"reasoning_tokens": 5}}}'
    )
    script = provider.script(Reply([chunk({"content": "Hm."}, "stop"), usage + b"\n\n", DONE]))
    turn = assistant.thread_start().turn(script.prompt, files=[("scan.pdf", pdf(""))])
    result = turn.run()
    (notice,) = [event for event in turn.stream() if isinstance(event, Notice)]
    assert "scan.pdf" in notice.detail and result.notices == (notice.detail,)
    assert result.usage == Usage(prompt_tokens=90, completion_tokens=9, cached_tokens=64, reasoning_tokens=5)


def test_a_refused_file_is_named_and_starts_no_turn(assistant, tmp_path):
    thread = assistant.thread_start()
    for files, kind, cause in [
        ([tmp_path / "gone.txt"], Invalid, "Cannot read .*gone.txt"),
        ([("a.pdf", b"%PDF-1.7")], Invalid, "a.pdf: This PDF is damaged"),
        ([("big.txt", bytes(12 * 2**20))], TooLarge, "big.txt: "),
        ("notes.txt", Invalid, "as a list"),
        ([b"No name."], Invalid, r"\(name, bytes\)"),
    ]:
        with pytest.raises(kind, match=cause):
            thread.turn("Read it.", files=files)
    assert thread.read() == []
    with pytest.raises(NotFound):
        assistant.download("nothing")
