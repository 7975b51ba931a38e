"""The prepared queries agree with the ORM."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.forms import model_to_dict
from django.utils import timezone

from ai.models import DailyFailure, EventBatch, Message, Thread, Turn, prepared

pytestmark = pytest.mark.django_db


@pytest.fixture
def turn(django_user_model):
    user = django_user_model.objects.create_user("someone")
    thread = Thread.objects.create(owner=user)
    turn = Turn(thread=thread, user=user, number=1, key="'; --", output={"a": ["100%s", None]}, renewed=Now())
    prepared.insert([turn])
    return turn


def test_a_row_reads_back_as_the_orm_reads_it(turn):
    ours, theirs = prepared.first(Turn, key="'; --", ended=None, lock=True), Turn.objects.get()
    assert model_to_dict(ours) == model_to_dict(theirs)
    assert (ours.output, ours.created, ours.shown) == (turn.output, turn.created, True)
    assert abs((ours.renewed - timezone.now()).total_seconds()) < 3600
    assert Turn.objects.filter(output_schema__isnull=True).exists()
    assert prepared.first(Turn, pk=turn.pk, user=turn.user_id + 1) is None


def test_an_update_writes_only_the_named_fields(turn):
    turn.text, turn.error = "Written", "Not written"
    prepared.update(turn, ["text"])
    assert Turn.objects.values_list("text", "error").get() == ("Written", "")


def test_any_number_of_rows_can_be_inserted(turn):
    prepared.insert([])
    prepared.insert([Message(turn=turn, role="user", search_text=str(n)) for n in range(500)])
    assert (
        prepared.count(Message, turn=turn.pk)
        == Message.objects.values("search_text").distinct().count()
        == 500
    )


def test_created_rows_are_told_their_ids_and_can_be_read_from_one_on(turn):
    rows = [Message(turn=turn, role="user", parts=[n]) for n in range(3)]
    for row in rows:
        prepared.create(row)
    assert [row.pk for row in rows] == list(Message.objects.order_by("pk").values_list("pk", flat=True))
    prepared.change(Message, rows[2].pk, {"parts": ["Changed"], "role": Message.Role.TOOL})
    (last,) = prepared.select(Message, turn=turn.pk, after=rows[1].pk)
    assert (last.parts, last.role) == (["Changed"], "tool")


def test_amounts_add_up_in_one_row():
    for turns in (2, 3):
        row = DailyFailure(day=timezone.now().date(), cause="auth", model="m", turns=turns)
        prepared.add_to(row, ["day", "cause", "model"], ["turns"])
    assert DailyFailure.objects.get().turns == 5


def test_bare_values_are_inserted_with_the_databases_time(turn):
    rows = [(turn.pk, n, n, "100%s", n % 2 == 0) for n in range(500)]
    names = ("turn", "seq", "last", "events", "pieces")
    prepared.insert_values(EventBatch, names, rows, now="created")
    assert list(EventBatch.objects.order_by("seq").values_list(*names)) == rows
    assert not EventBatch.objects.filter(created__lt=timezone.now() - timedelta(hours=1)).exists()


def test_a_query_that_is_written_once_sees_later_changes(turn):
    def stopping():
        return Turn.objects.filter(stop_requested=True, renewed__gt=Now() - timedelta(hours=1))

    assert not prepared.exists(stopping)
    Turn.objects.update(stop_requested=True)
    assert prepared.exists(stopping)


def test_a_row_that_is_there_already_is_left_as_it_is(turn):
    assert not prepared.insert_if_new(Thread(id=turn.thread_id, owner_id=turn.user_id, title="Second"))
    assert prepared.insert_if_new(Thread(owner_id=turn.user_id, title="New"))
    assert sorted(Thread.objects.values_list("title", flat=True)) == ["", "New"]


@pytest.mark.django_db(transaction=True)
def test_queries_go_on_over_a_new_connection_and_are_logged_on_request(turn, django_assert_num_queries):
    assert prepared.count(Turn) == 1
    connection.close()
    assert prepared.count(Turn) == 1
    with django_assert_num_queries(1):
        prepared.count(Turn)
