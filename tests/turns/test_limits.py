"""Limits on turns and tokens, and what is pruned."""

import pytest

from ai.testing import calls, calls_together, says
from tests.support import of, text, types, unique
from tests.turns.helpers import change, query, stop

PRUNE = "import asyncio\nfrom ai.engine.pruning import prune\nasyncio.run(prune())"


def refusal(person):
    refused = person.post(f"/ai/threads/{person.thread()}/turns", json={"message": "More"})
    assert refused.status_code == 429
    assert int(refused.headers["Retry-After"]) > 0
    return refused.json()


def test_a_user_runs_only_so_many_turns_at_once(server, provider, second):
    person = server.new_user()
    turns = [person.start(provider.script(says("Busy", then_wait=30)).prompt) for _ in range(2)]
    assert "2 answers running" in refusal(person.at(second))["detail"]
    for turn in turns:
        stop(person, turn)


def test_deleting_threads_does_not_reset_the_turns_a_minute(server, provider, second):
    person = server.new_user()
    turn = person.start(provider.script(says("One.")).prompt)
    person.ok("DELETE", f"/ai/threads/{turn['thread']}")
    rate = f"TurnRate.objects.filter(user__username={person.name!r})"
    assert query(server, f"{rate}.get().started") == 1
    change(server, f"{rate}.update(started=30)")
    assert "30 turns a minute" in refusal(person.at(second))["detail"]
    change(server, f"{rate}.update(since=timezone.now() - timedelta(seconds=61))")
    assert person.at(second).ask("Again")[-1]["status"] == "completed"


@pytest.mark.parametrize("usage", [(90, 20), None, (0, 0)], ids=["reported", "estimated", "zero"])
def test_a_spent_allowance_is_a_429_that_deleting_does_not_lift(server, provider, usage):
    person = server.new_user(
        then="from ai.models import *\nAllowance.objects.create(user=user, daily_tokens=100)"
    )
    turn = person.start(provider.script(says("Costly.", usage=usage)).prompt)
    assert text(person.events(turn)) == "Costly."
    person.ok("DELETE", f"/ai/threads/{turn['thread']}")
    assert refusal(person)["code"] == "allowance_spent"


def test_a_groups_allowance_holds_within_a_turn_and_ones_own_wins(server, provider):
    person, group = server.new_user(), unique("group")
    change(
        server,
        f"group, user = Group.objects.create(name={group!r}), User.objects.get(username={person.name!r})\n"
        "user.groups.add(group)\nAllowance.objects.create(group=group, daily_tokens=100)",
    )
    events = person.ask(provider.script(calls_together(("list_flows", {}), usage=(100, 1))).prompt)
    assert "allowance of 100 tokens" in of("error", events)[0]["detail"]
    change(
        server,
        f"Allowance.objects.create(user=User.objects.get(username={person.name!r}), daily_tokens=10**6)",
    )
    assert person.ask("Again")[-1]["status"] == "completed"


def test_a_day_later_the_pieces_are_pruned_and_the_answer_is_not(server, viewer, provider):
    old, new = (viewer.start(provider.script(says("Two ", "pieces.")).prompt) for _ in range(2))
    whole = [viewer.events(turn) for turn in (old, new)]
    then = "timezone.now() - timedelta(hours=25)"
    change(server, f"Turn.objects.filter(pk={old['id']!r}).update(ended={then})")
    change(server, f"EventBatch.objects.filter(turn={old['id']!r}).update(created={then})\n{PRUNE}")
    assert types(viewer.events(old, skips=True)) == ["start", "message", "done"]
    assert viewer.events(new) == whole[1]


def test_old_threads_go_only_with_a_retention_period_and_the_audit_trail_by_its_own(server, viewer, provider):
    turn = viewer.start(provider.script(calls("list_flows"), says("Old.")).prompt)
    viewer.events(turn)
    audit, thread = f"AuditRecord.objects.filter(turn_id={turn['id']!r})", f"/ai/threads/{turn['thread']}"
    change(
        server, f"Thread.objects.filter(pk={turn['thread']!r}).update(updated=timezone.now() - timedelta(40))"
    )
    change(server, PRUNE)
    assert viewer.get(thread).status_code == 200
    settings = (
        "from django.test import override_settings\nwith override_settings(AI_THREAD_RETENTION_DAYS=30):"
    )
    change(server, f"{settings} exec({PRUNE!r})")
    assert (viewer.get(thread).status_code, query(server, f"{audit}.count()")) == (404, 1)
    change(server, f"{audit}.update(created=timezone.now() - timedelta(366))\n{PRUNE}")
    assert query(server, f"{audit}.count()") == 0
