"""The server's CPU for ten times the files and the queued turns. Ten times the cost would be in step."""

import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ai.testing import ScriptedProvider, says
from benchmarks.chats import usage
from tests.files import samples
from tests.files.helpers import attach
from tests.support import Person, Server

Work = Callable[[], object]
_LINE = "A parcel of 3 kg to France costs 12.40, and arrives within two days."


class Case(NamedTuple):
    what: str
    usual: int
    prepare: Callable[[Person, ScriptedProvider, int], Work]
    repeats: int = 5


def text_file(person: Person, provider: ScriptedProvider, kilobytes: int) -> Work:
    content = f"{_LINE}\n".encode() * (kilobytes * 1000 // len(_LINE))
    return lambda: person.ask("Read it.", files=[attach(person, "notes.txt", content)])


def pdf_file(person: Person, provider: ScriptedProvider, pages: int) -> Work:
    content = samples.pdf(*[_LINE] * pages)
    return lambda: person.ask("Read it.", files=[attach(person, "notes.pdf", content)])


def workbook_file(person: Person, provider: ScriptedProvider, rows: int) -> Work:
    content = samples.workbook(Prices=[[row, _LINE, row * 1.5] for row in range(rows)])
    return lambda: person.ask("Read it.", files=[attach(person, "prices.xlsx", content)])


def files_in_thread(person: Person, provider: ScriptedProvider, count: int) -> Work:
    thread = person.thread()
    for _ in range(count // 10):
        files = [attach(person, "notes.txt", _LINE.encode() * 30) for _ in range(10)]
        person.ask("Read them.", thread, files=files)
    return lambda: person.ask("And now?", thread)


def queued_turns(person: Person, provider: ScriptedProvider, count: int) -> Work:
    """Ten wait in each thread, which is the most, behind a turn that ends when all are queued."""

    def work() -> None:
        all_queued = threading.Event()
        prompt, last = provider.script(says(all_queued, "Done.")).prompt, []
        for _ in range(count // 10):
            thread = person.start(prompt)["thread"]
            last.append([person.start("And then?", thread, queue=True) for _ in range(10)][-1])
        all_queued.set()
        assert all(person.events(turn)[-1]["status"] == "completed" for turn in last)

    return work


CASES = [
    Case("A turn with a text file, by its kilobytes", 900, text_file),
    Case("A turn with a PDF, by its pages", 50, pdf_file),
    Case("A turn with a workbook, by its rows", 2000, workbook_file),
    Case("A turn in a thread, by the thread's files", 10, files_in_thread, repeats=20),
    Case("Queueing and running turns, by their number", 100, queued_turns, repeats=1),
]


def milliseconds(server: Server, work: Work, repeats: int) -> float:
    before = usage([server.process.pid])[0]
    for _ in range(repeats):
        work()
    return (usage([server.process.pid])[0] - before) / repeats * 1000


def report(case: Case, server: Server, provider: ScriptedProvider) -> None:
    work_for = partial(case.prepare, server.new_user(), provider)
    work_for(case.usual)()  # Warms up.
    few, many = (milliseconds(server, work_for(size), case.repeats) for size in (case.usual, case.usual * 10))
    print(f"{case.what}: {case.usual:,} take {few:,.0f} ms, and ten times as many {many:,.0f} ms", flush=True)


def main() -> None:
    with (
        ScriptedProvider() as provider,
        tempfile.TemporaryDirectory() as folder,
        Server(folder, AI_API_BASE=provider.url, AI_MODEL="m") as server,
    ):
        for case in CASES:
            report(case, server, provider)


if __name__ == "__main__":
    main()
