"""Runs turns with tools on two processes while it disconnects, stops, approves and kills at random."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ai.testing import ScriptedProvider, says
from tests.chaos.clients import over_stream, request, watch
from tests.chaos.plans import Plan
from tests.support import Server, of, text, unique
from tests.turns.conftest import SLOW_TOOLS


def run(folder, *, seed, turns, threads, seconds_between_kills):
    """Asserts every promise, and returns counts of what happened."""
    with ScriptedProvider() as provider:
        env = {"AI_API_BASE": provider.url, "AI_MODEL": "m", **SLOW_TOOLS}
        with Server(folder / "data", **env) as first:
            servers = [first, first.another()]
            chaos = Chaos(seed, folder, provider, servers)
            chaos.play(turns, threads, seconds_between_kills)
            chaos.verify()
            assert not [server.output() for server in servers if "Traceback" in server.output()]
            return chaos.counts


class Chaos:
    def __init__(self, seed, folder, provider, servers):
        self.seed, self.folder, self.provider, self.servers = seed, folder, provider, servers
        person = servers[0].new_user()
        self.people = [person.at(server) for server in servers]
        self.counts, self._counting = Counter(), threading.Lock()
        self.plans, self.views, self.threads = [], [], []

    def tally(self, what, amount=1):
        with self._counting:
            self.counts[what] += amount

    def play(self, turns, threads, seconds_between_kills):
        over = threading.Event()
        with ThreadPoolExecutor(2 * threads + 1) as self.pool:
            killer = self.pool.submit(self.kill_at_random, over, seconds_between_kills)
            talks = [self.pool.submit(self.talk, range(n, turns, threads)) for n in range(threads)]
            try:
                for talk in talks:
                    talk.result()
            finally:
                over.set()
            killer.result()

    def kill_at_random(self, over, seconds):
        rng = random.Random(self.seed)
        while not over.wait(rng.uniform(0.5, 1.5) * (seconds if self.counts["kills"] else 2)):
            victim = rng.choice(self.servers)
            victim.kill()
            self.tally("kills")
            victim.start()

    def talk(self, numbers):
        rng = random.Random(f"{self.seed}/thread/{numbers.start}")
        thread = request(self.people, rng, "POST", "/ai/threads", {}).json()["id"]
        self.threads.append(thread)
        for number in numbers:
            plan = Plan.draw(self.seed, number, self.folder)
            self.plans.append(plan)
            message = self.provider.script(plan.reply).prompt
            turn = self.start(plan, f"/ai/threads/{thread}/turns", {"message": message})
            if self.follow(plan, turn) != "completed" and plan.rng.random() < 0.7:
                plan.stop_after = None
                self.tally("retries")
                self.follow(plan, self.start(plan, f"/ai/turns/{turn['id']}/retry", {}))

    def start(self, plan, path, body):
        response = request(self.people, plan.rng, "POST", path, {**body, "key": unique("key")})
        assert response.status_code == 201, response.text
        return response.json()

    def follow(self, plan, turn):
        """One watcher steers the turn, and another only looks on."""
        onlooker = self.pool.submit(list, watch(self.people, random.Random(turn["id"]), turn, self.tally))
        seen = []
        for number, event in watch(self.people, plan.rng, turn, self.tally):
            seen.append((number, event))
            if len(seen) == plan.stop_after:
                assert (
                    request(self.people, plan.rng, "POST", f"/ai/turns/{turn['id']}/stop").status_code == 200
                )
            elif event["type"] == "approval":
                self.decide(plan, turn, event)
        self.views.append((turn, seen, onlooker.result()))
        self.tally(f"turns {event['status']}")
        return event["status"]

    def decide(self, plan, turn, approval):
        approve = plan.rng.random() < 0.7
        if approve:
            plan.approved.add(approval["arguments"]["path"])
        body = {"call": approval["id"], "approve": approve}
        answer = request(self.people, plan.rng, "POST", f"/ai/turns/{turn['id']}/approvals", body)
        assert answer.status_code in (200, 409), answer.text
        self.tally("approved" if approve else "denied")

    def verify(self):
        for turn, *views in self.views:
            record = list(over_stream(self.people[0], turn, 0))
            events = [event for _, event in record]
            assert [each["id"] for each in of("tool_call", events)] == [
                each["id"] for each in of("tool_result", events)
            ]
            assert all("server stopped" in error["detail"] for error in of("error", events)), events[-2]
            for view in views:
                self.verify_view(view, record)
        for plan in self.plans:
            self.verify_writes(plan)
        for thread in self.threads:
            assert text(self.people[0].ask(self.provider.script(says("Fine.")).prompt, thread)) == "Fine."
        assert not self.provider.faults

    def verify_view(self, view, record):
        numbers, recorded = [number for number, _ in view], dict(record)
        assert numbers == sorted(set(numbers))
        assert [(number, event) for number, event in view if number in recorded] == record
        unrecorded = [event["type"] for number, event in view if number not in recorded]
        killed = record[-1][0] > len(record)
        assert set(unrecorded) <= ({"delta"} if killed else set())
        self.tally("events seen", len(view))
        self.tally("deltas seen but not recorded", len(unrecorded))

    def verify_writes(self, plan):
        for tool, path in plan.writes:
            times = Path(path).read_text().count("\n") if Path(path).exists() else 0
            assert times <= (1 if tool == "append_line" or path in plan.approved else 0), (tool, path)
            self.tally("writes", times)
