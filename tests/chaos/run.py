"""Runs turns with tools on two processes, while users meddle and processes and services go down."""

import itertools
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ai.testing import ScriptedProvider, says
from tests.chaos.clients import over_stream, request, watch
from tests.chaos.plans import ANSWER, Plan
from tests.support import Server, of, text, unique
from tests.support.services import Postgres, Redis
from tests.turns.conftest import SLOW_TOOLS
from tests.turns.helpers import query


def run(folder, *, seed, turns, threads, turns_between_blows, postgres):
    """Asserts every promise, and returns counts of what happened."""
    with ExitStack() as stack:
        provider = stack.enter_context(ScriptedProvider())
        services = [stack.enter_context(kind()) for kind in (Postgres, Redis) if postgres]
        database, redis = [service.url for service in services] or ["", ""]
        env = {"AI_API_BASE": provider.url, "AI_MODEL": "m", "AI_SHUTDOWN_GRACE": "0.2", **SLOW_TOOLS}
        first = stack.enter_context(Server(folder / "data", DATABASE_URL=database, REDIS_URL=redis, **env))
        servers = [first, first.another()]
        chaos = Chaos(seed, folder, provider, servers, services)
        chaos.play(turns, threads, turns_between_blows)
        chaos.verify()
        faults = [fault for server in servers for fault in tracebacks(server.output())]
        assert not faults, faults[0]
        return chaos.counts


def tracebacks(log):
    """channels_redis never awaits its own clean-up task, so asyncio logs that task when Redis goes away."""
    entries = re.split(r"\n(?=\d{4}-\d\d-\d\d )", log)
    return [entry for entry in entries if "Traceback" in entry and "_clean_receive_backup" not in entry]


class Chaos:
    def __init__(self, seed, folder, provider, servers, services):
        self.seed, self.folder, self.provider, self.servers = seed, folder, provider, servers
        person = servers[0].new_user()
        self.people = [person.at(server) for server in servers]
        self.counts, self._counting, self._drawing = Counter(), threading.Lock(), threading.Lock()
        self.plans, self.views, self.threads = [], [], []
        self.rng = random.Random(seed)
        restarts = [partial(self.restart, service) for service in services]
        self.blows, self.blow = itertools.cycle([self.terminate, *restarts, self.kill]), None

    def tally(self, what, amount=1):
        with self._counting:
            self.counts[what] += amount

    def play(self, turns, threads, turns_between_blows):
        self.turns, self.turns_between_blows = turns, turns_between_blows
        with ThreadPoolExecutor(2 * threads + 1) as self.pool:
            talks = [self.pool.submit(self.talk, number) for number in range(threads)]
            for talk in talks:
                talk.add_done_callback(self.give_up_on_error)
            for talk in talks:
                talk.result()
            self.blow.result()

    def give_up_on_error(self, talk):
        if talk.exception():
            self.turns = 0

    def next_plan(self):
        """Blows are paced by turns and not by the clock, so that each falls while turns are running."""
        with self._drawing:
            if (number := len(self.plans)) >= self.turns:
                return None
            if number and number % self.turns_between_blows == 0:
                if self.blow:
                    self.blow.result()
                self.blow = self.pool.submit(next(self.blows))
            self.plans.append(plan := Plan.draw(self.seed, number, self.folder))
            plan.script = self.provider.script(plan.reply)
            return plan

    def kill(self):
        (victim := self.rng.choice(self.servers)).kill()
        self.tally("kills")
        victim.start()

    def terminate(self):
        victim = self.rng.choice(self.servers)
        assert victim.stop() == 0
        self.tally("SIGTERMs")
        victim.start()

    def restart(self, service):
        service.restart()
        self.tally(f"restarts of {type(service).__name__}")

    def talk(self, number):
        rng = random.Random(f"{self.seed}/thread/{number}")
        thread = request(self.people, rng, "POST", "/ai/threads", {}).json()["id"]
        self.threads.append(thread)
        queued = None
        while asked := queued or self.ask(thread, queue=False):
            plan, turn = asked
            queued = plan.queues_next and self.ask(thread, queue=True)
            if self.follow(plan, turn) != "completed" and not queued and plan.rng.random() < 0.7:
                plan.stop_after = None
                self.tally("retries")
                self.follow(plan, self.start(plan, f"/ai/turns/{turn['id']}/retry", {}))

    def ask(self, thread, queue):
        if not (plan := self.next_plan()):
            return None
        turn = self.start(
            plan, f"/ai/threads/{thread}/turns", {"message": plan.script.prompt, "queue": queue}
        )
        self.tally("queued", turn["status"] == "queued")
        return plan, turn

    def start(self, plan, path, body):
        response = request(self.people, plan.rng, "POST", path, {**body, "key": unique("key")})
        assert response.status_code == 201, response.text
        return response.json()

    def follow(self, plan, turn):
        """One watcher meddles with the turn, and another only looks on."""
        onlooker = self.pool.submit(list, watch(self.people, random.Random(turn["id"]), turn, self.tally))
        seen = []
        for number, event in watch(self.people, plan.rng, turn, self.tally):
            seen.append((number, event))
            if len(seen) == plan.steer_after:
                self.steer(plan, turn)
            if len(seen) == plan.stop_after:
                assert (
                    request(self.people, plan.rng, "POST", f"/ai/turns/{turn['id']}/stop").status_code == 200
                )
            elif event["type"] == "approval":
                self.decide(plan, turn, event)
        self.views.append((plan, turn, seen, onlooker.result()))
        self.tally(f"turns {event['status']}")
        return event["status"]

    def steer(self, plan, turn):
        body = {"message": unique(plan.script.prompt), "key": unique("key")}
        answer = request(self.people, plan.rng, "POST", f"/ai/turns/{turn['id']}/steer", body)
        assert answer.is_success or answer.status_code == 409, answer.text
        if answer.is_success:
            plan.steers[turn["id"]] = body["message"]
            self.tally("steers")

    def decide(self, plan, turn, approval):
        approve = plan.rng.random() < 0.7
        if approve:
            plan.approved.add(approval["arguments"]["path"])
        body = {"call": approval["id"], "approve": approve}
        answer = request(self.people, plan.rng, "POST", f"/ai/turns/{turn['id']}/approvals", body)
        assert answer.status_code in (200, 409), answer.text
        self.tally("approved" if approve else "denied")

    def verify(self):
        assert query(self.servers[0], "[Turn.objects.count(), QueuedTurn.objects.count()]") == [
            len(self.views),
            0,
        ]
        for plan, turn, *views in self.views:
            record = list(over_stream(self.people[0], turn, 0))
            self.verify_turn(plan, turn, [event for _, event in record])
            for view in views:
                self.verify_view(view, record)
        for plan in self.plans:
            self.verify_writes(plan)
        for thread in self.threads:
            assert text(self.people[0].ask(self.provider.script(says("Fine.")).prompt, thread)) == "Fine."
        assert not self.provider.faults

    def verify_turn(self, plan, turn, events):
        called, settled = ([each["id"] for each in of(kind, events)] for kind in ("tool_call", "tool_result"))
        assert called == settled
        assert all("stopped 3 times" in error["detail"] for error in of("error", events)), events[-2]
        steer, completed = plan.steers.get(turn["id"]), events[-1]["status"] == "completed"
        assert [each["message"] for each in of("steer", events)] == ([steer] if steer else [])
        if completed:
            assert of("message", events)[-1]["content"] == "".join(ANSWER)
            assert not steer or any(steer in str(each) for each in plan.script.requests)
        self.tally("turns resumed", bool(of("resumed", events)))

    def verify_view(self, view, record):
        numbers, recorded = [number for number, _ in view], dict(record)
        assert numbers == sorted(set(numbers))
        assert [(number, event) for number, event in view if number in recorded] == record
        unrecorded = [event["type"] for number, event in view if number not in recorded]
        killed = record[-1][0] > len(record)
        assert set(unrecorded) <= ({"delta", "reasoning"} if killed else set())
        self.tally("events seen", len(view))
        self.tally("pieces seen but not recorded", len(unrecorded))

    def verify_writes(self, plan):
        for tool, path in plan.writes:
            times = Path(path).read_text().count("\n") if Path(path).exists() else 0
            assert times <= (1 if tool == "append_line" or path in plan.approved else 0), (tool, path)
            self.tally("writes", times)
