from datetime import date, timedelta
from typing import get_args

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from ai.admin import chart
from ai.admin.reports import CAUSES
from ai.models import Allowance, AuditRecord, DailyFailure, DailyUsage, Instruction, Price
from ai.providers.interface import Kind

USAGE, FAILURES, AUDIT = (f"/admin/ai/{name}/" for name in ("dailyusage", "dailyfailure", "auditrecord"))


def days_ago(days):
    return timezone.localdate() - timedelta(days=days)


def tables(page):
    return {table.caption: table.rows for table in page.context["tables"]}


@pytest.fixture
def usage(django_user_model):
    ann, bob = (django_user_model.objects.create_user(name) for name in ("ann", "bob"))
    rows = [(ann, 0, "big", 1000), (ann, 1, "small", 200), (bob, 1, "big", 4000), (bob, 40, "big", 90_000)]
    for user, age, model, tokens in rows:
        spent = {"turns": 1, "prompt_tokens": tokens, "completion_tokens": tokens // 10}
        DailyUsage.objects.create(user=user, day=days_ago(age), model=model, **spent)
    DailyUsage.objects.filter(prompt_tokens=4000).update(
        cached_tokens=3000, cache_write_tokens=500, reasoning_tokens=150
    )


def test_usage_is_summed_by_user_model_and_day(superuser, usage):
    page = superuser.get(USAGE)
    assert dict(page.context["totals"]) == {
        "turns": "3",
        "prompt tokens": "5,200",
        "of which cached": "57%",
        "answer tokens": "520",
        "of which reasoning": "150",
    }
    assert tables(page)["By user"] == [
        ["bob", "1", "4,000", "75%", "400", "150"],
        ["ann", "2", "1,200", "0%", "120", "0"],
    ]
    assert [row[:3] for row in tables(page)["By model"]] == [["big", "2", "5,000"], ["small", "1", "200"]]
    assert [row[2] for row in tables(page)["By day"]] == ["1,000", "4,200"]
    assert page.text.count("<rect") == 4 and "4,200 prompt tokens</title>" in page.text


@pytest.mark.parametrize(
    ("query", "tokens"),
    [("days=90", "95,200"), ("days=nonsense", "5,200"), ("q=ann", "1,200"), ("model=big&o=4", "5,000")],
)
def test_the_sums_follow_the_filters(superuser, usage, query, tokens):
    assert dict(superuser.get(f"{USAGE}?{query}").context["totals"])["prompt tokens"] == tokens


def costs(page, caption):
    return {row[0]: row[-1] for row in tables(page)[caption]}


def test_cost_is_shown_only_where_a_price_was_entered(superuser, usage):
    page = superuser.get(USAGE)
    assert "cost" not in dict(page.context["totals"]) and "enters these models" in page.text
    Price.objects.create(model="big", prompt=2000, cached=200, cache_write=2500, completion=10_000)
    page = superuser.get(f"{USAGE}?o=-10")
    assert dict(page.context["totals"])["cost"] == "at least 9.85"
    assert costs(page, "By user") == {"bob": "6.85", "ann": "at least 3.00"}
    assert costs(page, "By model") == {"big": "9.85", "small": "no price"}
    assert "leaves out 220 tokens of models that have no price: small." in page.text
    Price.objects.create(model="small", prompt=0, completion=0)
    page = superuser.get(USAGE)
    assert costs(page, "By model") == {"big": "9.85", "small": "0.00"} and not page.context["notes"]


@pytest.mark.parametrize(
    ("price", "cost"),
    [
        ({"prompt": 1000}, "5.00"),
        ({"prompt": 1000, "cached": 0}, "2.00"),
        ({"prompt": 1_000_000}, "5,000.00"),
        ({"prompt": "0.5"}, "0.0025"),
        ({"prompt": "0.001"}, "< 0.0001"),
    ],
)
def test_an_empty_cache_price_is_the_prompts_and_a_small_cost_shows(superuser, usage, price, cost):
    Price.objects.create(model="big", completion=0, **price)
    assert dict(superuser.get(f"{USAGE}?model=big").context["totals"])["cost"] == cost


def test_a_cost_from_estimated_tokens_says_so(superuser, usage):
    Price.objects.create(model="big", prompt=1, completion=1)
    DailyUsage.objects.filter(model="big").update(estimated_tokens=10)
    assert "Part of the cost is an estimate" in superuser.get(USAGE).text


def test_only_superusers_enter_prices_and_are_offered_the_models_without_one(superuser, mighty_staff, usage):
    add, price = "/admin/ai/price/add/", {"model": "big", "prompt": "1.25", "completion": "10"}
    DailyUsage.objects.filter(model="small").update(model='"><b>')
    assert mighty_staff.post(add, price).status_code == 403
    assert superuser.post(add, price | {"prompt": "-1"}).context["errors"] and not Price.objects.exists()
    assert superuser.post(add, price).status_code == 302
    form = superuser.get(add).text
    assert '<option value="&quot;&gt;&lt;b&gt;">' in form and '<option value="big">' not in form
    assert "no price: &quot;&gt;&lt;b&gt;" in superuser.get(USAGE).text


def test_the_chart_keeps_plain_numbers_where_thousands_are_grouped(superuser, usage, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    assert 'viewBox="0 0 3650 1000"' in superuser.get(f"{USAGE}?days=365").text


def test_bars_are_stacked_in_proportion_and_a_quiet_day_shows():
    first, last = date(2030, 1, 1), date(2030, 1, 3)
    drawn = chart.draw({first: [3000, 750], last: [1, 0]}, ["in", "out"], first, last)
    assert drawn.top == "4,000"
    assert [(bar.x, bar.y, bar.height) for bar in drawn.blocks] == [(1, 250, 750), (1, 63, 187), (21, 992, 8)]


@pytest.mark.parametrize("page", [USAGE, FAILURES])
def test_an_empty_report_says_so(superuser, page):
    assert "Nothing was recorded" in superuser.get(page).text


def test_failures_are_summed_by_cause_in_plain_words(superuser):
    for age, cause, turns in [(0, "auth", 2), (1, "auth", 3), (0, "new_cause", 1)]:
        DailyFailure.objects.create(day=days_ago(age), cause=cause, model="m", turns=turns)
    assert tables(superuser.get(FAILURES))["By cause"] == [
        ["The provider refused the key", "5"],
        ["new_cause", "1"],
    ]
    assert CAUSES.keys() >= {*get_args(Kind), "fallback"}


@pytest.mark.parametrize("opened", [USAGE, FAILURES, AUDIT])
def test_each_record_has_a_permission_of_its_own(staff_with, opened):
    staff = staff_with(f"view_{opened.split('/')[-2]}")
    for page in (USAGE, FAILURES, AUDIT):
        assert staff.get(page).status_code == (200 if page == opened else 403)


def test_the_audit_trail_shows_a_call_as_text_and_nobody_changes_it(superuser):
    fields = {"name": "publish_flow", "arguments": {"name": "<b>tax</b>"}, "decision": "approved"}
    AuditRecord.objects.create(id="c1", user=superuser.user, turn_id="t1", outcome="ok", **fields)
    assert "publish_flow" in superuser.get(f"{AUDIT}?q=t1").text
    page = superuser.get(f"{AUDIT}c1/change/").text
    assert "&lt;b&gt;tax" in page and "approved" in page and "succeeded" in page and "deletelink" not in page
    for path in ("add/", "c1/change/", "c1/delete/"):
        assert superuser.post(AUDIT + path, {"post": "yes"}).status_code == 403
    superuser.post(AUDIT, {"action": "delete_selected", "_selected_action": "c1", "post": "yes"})
    assert AuditRecord.objects.exists()


def test_an_allowance_is_a_users_or_a_groups_or_the_one_for_everyone(superuser):
    def add(**fields):
        return superuser.post(
            "/admin/ai/allowance/add/", {"daily_tokens": 50_000, **fields}, follow=True
        ).text

    team = Group.objects.create(name="Team")
    assert "not both" in add(user=superuser.user.pk, group=team.pk)
    assert "Each member of Team" in add(group=team.pk) and "50,000" in add()
    assert "for everyone already" in add()
    assert Allowance.objects.count() == 2


def test_only_superusers_set_allowances_and_instructions(superuser, mighty_staff):
    for name, fields in [
        ("allowance", {"daily_tokens": 5}),
        ("instruction", {"text": "Be kind.", "enabled": "on"}),
    ]:
        assert mighty_staff.post(f"/admin/ai/{name}/add/", fields).status_code == 403
        assert superuser.post(f"/admin/ai/{name}/add/", fields, follow=True).redirect_chain
    assert Allowance.objects.get().daily_tokens == 5 and Instruction.objects.get().text == "Be kind."
