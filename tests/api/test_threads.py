"""Threads, transcripts, search and export."""

import json
import threading

import pytest
from markdown_it import MarkdownIt

from ai.testing import calls, says
from tests.support import sse, text, types
from tests.turns.helpers import change, stop


def titles(person, **query):
    return [thread["title"] for thread in person.get("/ai/threads", params=query).json()["data"]]


def all_pages(person, path):
    page = person.ok("GET", path)
    yield page["data"]
    while page["next"]:
        page = person.get(path, params={"cursor": page["next"]}).json()
        yield page["data"]


def test_the_chat_route_runs_a_tool_and_keeps_the_transcript(server, provider):
    person, script = server.new_user(), provider.script(calls("list_flows"), says("Counted ", "them."))
    with person.stream("POST", "/ai/chat", json={"message": script.prompt}) as response:
        events = [event for _, event in sse(response)]
    assert types(events) == ["start", "tool_call", "tool_result", "delta", "delta", "message", "done"]
    assert events[2] == {"type": "tool_result", "name": "list_flows", "ok": True}
    assert script.tool_results[0]["count"] >= 3

    blank = {"content": None, "tool_calls": None, "ok": None, "error": None}
    call = {"id": events[1]["id"], "type": "function", "function": {"name": "list_flows", "arguments": "{}"}}
    assert person.ok("GET", "/ai/chat") == [
        {**blank, "role": "user", "content": script.prompt},
        {**blank, "role": "assistant", "tool_calls": [call]},
        {**blank, "role": "tool", "ok": True},
        {**blank, "role": "assistant", "content": "Counted them."},
    ]
    person.ok("DELETE", "/ai/chat")
    assert person.ok("GET", "/ai/chat") == []


def test_the_chat_route_denies_what_needs_approval(editor, provider):
    name = editor.save_flow()["name"]
    script = provider.script(calls("delete_flow", name=name), says("Not allowed."))
    with editor.stream("POST", "/ai/chat", json={"message": script.prompt}) as response:
        assert text([event for _, event in sse(response)]) == "Not allowed."
    assert editor.get(f"/flows/{name}").status_code == 200


def test_threads_are_titled_renamed_archived_and_searched(server, provider):
    person = server.new_user()
    long = person.ask("  What does a parcel\nof twelve kilos cost when it goes to Österreich by air?")[0][
        "thread"
    ]
    person.ask(f"100% {provider.script(says('A rare Needle.')).prompt}")
    newer, older = titles(person)
    assert older == "What does a parcel of twelve kilos cost when it goes to…"
    assert [titles(person, q=q) for q in ("needle", "öSTERREICH", "%", "_")] == [
        [newer],
        [older],
        [newer],
        [],
    ]
    person.ok("PATCH", f"/ai/threads/{long}", {"title": "Parcels", "archived": True})
    assert (titles(person), titles(person, archived=True)) == ([newer], ["Parcels"])


def test_nul_and_half_characters_are_saved_and_found(server):
    person, headers = server.new_user(), {"Content-Type": "application/json"}
    body = json.dumps({"title": "a\0b \ud83d", "message": "c\0d \ud83d 流"})
    thread = person.post("/ai/threads", content=body, headers=headers).json()
    person.events(person.post(f"/ai/threads/{thread['id']}/turns", content=body, headers=headers).json())
    assert person.ok("GET", f"/ai/threads/{thread['id']}/messages")["data"][0]["content"] == "cd \ufffd 流"
    assert titles(person, q="c\0d") == ["ab \ufffd"]


def test_pages_of_threads_miss_none_that_share_a_moment(server):
    person = server.new_user()
    change(
        server,
        f"user, now = User.objects.get(username={person.name!r}), timezone.now()\n"
        "Thread.objects.bulk_create([Thread(owner=user, updated=now) for _ in range(120)])",
    )
    pages = list(all_pages(person, "/ai/threads"))
    assert [len(page) for page in pages] == [50, 50, 20]
    assert len({thread["id"] for page in pages for thread in page}) == 120


def test_pages_of_messages_and_turns_go_back_in_time(viewer):
    thread, questions = viewer.thread(), [f"Question {n}" for n in range(52)]
    for question in questions:
        viewer.ask(question, thread)
    messages = [
        row for page in reversed(list(all_pages(viewer, f"/ai/threads/{thread}/messages"))) for row in page
    ]
    turns = [row for page in reversed(list(all_pages(viewer, f"/ai/threads/{thread}/turns"))) for row in page]
    assert (
        [message["content"] for message in messages[::2]] == [turn["message"] for turn in turns] == questions
    )


def test_a_thread_is_exported_under_a_harmless_name(viewer, provider):
    thread = viewer.ok("POST", "/ai/threads", {"title": 'Größe "<b>"\r\nX: y'})["id"]
    script = provider.script(calls("list_flows"), says("**Three.**"))
    viewer.ask(script.prompt, thread)
    markdown = viewer.get(f"/ai/threads/{thread}/export")
    assert markdown.headers["Content-Disposition"] == "attachment; filename*=utf-8''gr%C3%B6%C3%9Fe-b-x-y.md"
    assert markdown.text.startswith(
        f'# Größe "\\<b\\>" X: y\n\n## You\n\n{script.prompt}\n\n## Assistant\n\n> **'
    )
    assert markdown.text.endswith("(ok)\n\n**Three.**\n")
    (turn,) = viewer.ok("GET", f"/ai/threads/{thread}/export?format=json")["turns"]
    assert json.loads(turn["steps"][0]["calls"][0]["result"]) == script.tool_results[0]


def test_a_title_of_spaces_is_refused(viewer):
    path = f"/ai/threads/{viewer.ok('POST', '/ai/threads', {'title': 'Kept'})['id']}"
    for blank in ("   ", "\u3000\n", "\u200b"):
        assert viewer.patch(path, json={"title": blank}).status_code == 422
    assert viewer.ok("GET", path)["title"] == "Kept"


def test_a_running_and_then_stopped_answer_is_exported_as_far_as_it_came_and_marked(viewer, provider):
    go_on = threading.Event()
    turn = viewer.start(provider.script(says("```py\nx = 1", go_on, "never")).prompt)
    path = f"/ai/threads/{turn['thread']}/export"
    viewer.events(turn, to="delta")
    assert viewer.get(path).text.endswith("```py\nx = 1\n```\n\n> *This answer was still being written.*\n")
    [step] = viewer.ok("GET", f"{path}?format=json")["turns"][0]["steps"]
    assert (step["content"], step["partial"]) == ("```py\nx = 1", True)
    stop(viewer, turn)
    viewer.events(turn)
    go_on.set()
    assert viewer.get(path).text.endswith("Assistant\n\n```py\nx = 1\n```\n\n> *This answer was stopped.*\n")


@pytest.mark.parametrize(
    ("said", "closing"),
    [
        ("````md\n```\ninner\n```", "\n````"),
        ("~~~", "\n~~~"),
        ("1. ```sh\n   ls", "\n   ```"),
        ("> ```\n> a", "\n> ```"),
        ("<!-- a note", "\n-->"),
        ("<script>\nlet a", "\n</script>"),
        ("- ```\n  a\n  ```", ""),
        ("Type ``` or <b>", ""),
    ],
)
def test_what_a_question_or_a_cut_answer_leaves_open_swallows_nothing(viewer, provider, said, closing):
    prompt = provider.script(says(said, finish="length")).prompt
    turn = viewer.start(f"{prompt}\n\n{said}")
    viewer.events(turn)
    markdown = viewer.get(f"/ai/threads/{turn['thread']}/export").text
    assert markdown.count(f"\n\n{said}{closing}\n\n") == 2
    html = MarkdownIt().render(markdown)
    assert "<h2>Assistant</h2>" in html and "<em>This answer was cut short at the length limit.</em>" in html
