"""Plain Python functions as tools."""

import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import Http404
from pydantic import Field

from ai.models import CallState
from ai.providers.chat.request import tool_json
from ai.tools import Function, ToolError

if TYPE_CHECKING:
    from django.contrib.auth.models import AbstractUser


def due_date(
    user: "AbstractUser",
    start: datetime.date,
    days: Annotated[int, Field(description="How many", ge=0)] = 7,
):
    """When a ticket is due."""
    return {"for": user.get_username(), "due": start + datetime.timedelta(days), "fee": Decimal("0.10")}


def test_a_function_is_described_by_its_signature_and_asks_first(offer):
    tool = offer(due_date).tools["due_date"]
    assert tool.asks
    assert tool_json(tool.spec)["function"] == {
        "name": "due_date",
        "description": "When a ticket is due.",
        "parameters": {
            "type": "object",
            "properties": {
                "start": {"type": "string", "description": "Format: date."},
                "days": {"type": "integer", "minimum": 0, "description": "How many\nDefault: 7."},
            },
            "required": ["start"],
        },
    }


def test_a_function_gets_the_user_and_typed_arguments(offer, model, user):
    offer(Function(due_date, reads=True))
    assert model.read("due_date", start="2026-02-25") == {
        "for": user.get_username(),
        "due": "2026-03-04",
        "fee": "0.10",
    }
    assert "start: Input should be a valid date" in model.call("due_date", start="soon").error
    assert 'unknown argument "user"' in model.call("due_date", start="2026-02-25", user=1).error


def test_a_function_may_be_async_and_use_any_parameter_name(offer, model, user):
    async def find(user, json: str):
        return (
            type(user).objects.filter(pk=(await type(user).objects.aget(username=json)).pk).values("is_staff")
        )

    offer(find)
    assert (
        model.call("find", model.preview("find", json=user.get_username()), json=user.get_username()).content
        == '[{"is_staff":true}]'
    )
    assert "(404 Not Found)" in model.call("find", json="nobody").error


@pytest.mark.parametrize(
    ("raised", "told"),
    [
        (PermissionDenied(), "This user may not do that. (403 Forbidden)"),
        (Http404("No such ticket."), "No such ticket. (404 Not Found)"),
        (ValidationError({"days": "Too many."}), "days: Too many. (422 Unprocessable"),
        (ToolError("Ask for a start date."), "Ask for a start date."),
        (RuntimeError("password=1"), "The tool failed inside the site."),
        (TimeoutError("password=1"), "The tool failed inside the site."),
        (SystemExit(1), "The tool failed inside the site."),
    ],
)
def test_what_a_function_raises_is_an_error_that_the_model_reads(offer, model, raised, told):
    def fail(user):
        raise raised

    offer(fail)
    assert model.call("fail").error.startswith(told)


def test_a_function_that_cannot_be_described_is_left_out_by_name(offer):
    def untyped(user, days): ...

    box = offer(untyped, due_date)
    assert list(box.tools) == ["due_date"]
    assert box.problems == [
        "The tool 'untyped' is left out: its parameter “days” must be named and have a type."
    ]


@pytest.mark.parametrize(
    ("error", "rolls_back", "state"),
    [
        (RuntimeError, False, CallState.UNKNOWN),
        (ToolError, False, CallState.UNKNOWN),
        (PermissionDenied, False, CallState.UNKNOWN),
        (ToolError, True, CallState.FAILED),
    ],
)
def test_a_function_that_fails_after_a_write_that_stands_is_not_called_failed(
    offer, model, error, rolls_back, state
):
    def add_team(user):
        Group.objects.create(name="team-half")
        raise error("No.")

    offer(transaction.atomic(add_team) if rolls_back else add_team)
    assert model.call("add_team").state == state
    assert Group.objects.filter(name="team-half").exists() != rolls_back


def test_a_queryset_gives_ids_and_names_and_anything_else_says_what_to_return(offer, model, user):
    def people(user):
        return type(user).objects.filter(pk=user.pk)

    offer(Function(people, reads=True), Function(lambda user: object(), name="odd", reads=True))
    assert model.read("people") == [{"id": user.pk, "name": str(user)}]
    assert "must return JSON values" in model.call("odd").error
