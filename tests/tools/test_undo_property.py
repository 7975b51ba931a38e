"""Random changes to rows with many kinds of field are undone, and the data is as it was."""

import datetime
import random
import uuid
from decimal import Decimal

import pytest

from tests.shop.models import Customer, Sample, Tag
from tests.tools.shop import approved, undo

TEXTS = ["", "plain", "Zoë <b>&amp;</b> 語", "two\nlines", "'\"%_/", "0"]
UNTIDY = [" spaced ", "\nbreak first\r\n"]  # A form strips these, so only a row from elsewhere has them.


def random_values(chance, customers, tags, *, untidy):
    moment = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(
        seconds=chance.random() * 3e7
    )
    nullable = {
        "text": chance.choice(TEXTS + UNTIDY * untidy),
        "level": chance.choice([1, 2]),
        "count": chance.randint(-(2**31), 2**31 - 1),
        "ratio": chance.choice([0.0, chance.random(), 1e-9, 12345678.9]),
        "price": Decimal(chance.choice([0, 100_000, chance.randint(-(10**9), 10**9)])) / 1000,
        "maybe": chance.random() < 0.5,
        "day": moment.date(),
        "moment": moment,
        "clock": moment.time(),
        "span": datetime.timedelta(seconds=chance.random() * 1e6),
        "data": chance.choice(
            [{"id": 1, "name": [None, 1.5]}, [1, "2"], {"value": 1, "label": "x"}, "text", 7]
        ),
        "customer": chance.choice(customers),
    }
    return {name: None if chance.random() < 0.25 else value for name, value in nullable.items()} | {
        "word": chance.choice([text for text in TEXTS if "\n" not in text]),
        "flag": chance.random() < 0.5,
        "key": uuid.UUID(int=chance.getrandbits(128)),
        "tags": chance.sample(tags, chance.randint(0, len(tags))),
    }


def as_json(value):
    if isinstance(value, list) and all(isinstance(item, Tag) for item in value):
        return [tag.pk for tag in value]
    if isinstance(value, datetime.timedelta):
        return str(int(value.total_seconds()))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return (
        value.pk
        if isinstance(value, Customer)
        else str(value)
        if isinstance(value, Decimal | uuid.UUID)
        else value
    )


def everything():
    return list(Sample.objects.order_by("pk").values()), set(Sample.objects.values_list("pk", "tags"))


@pytest.mark.parametrize("way", ["admin", "api"])
@pytest.mark.parametrize("seed", range(3))
def test_random_changes_are_undone_exactly(shop, offer, model, settings, way, seed):
    offer("admin:shop.sample", "samples_*")
    chance, settings.TIME_ZONE = random.Random(seed), ["UTC", "Asia/Kolkata", "America/Lima"][seed]
    related = [[kind.objects.create(name=name) for name in "abc"] for kind in (Customer, Tag)]
    for _ in range(3):
        values = random_values(chance, *related, untidy=way == "admin")
        tags = values.pop("tags")
        Sample.objects.create(**values).tags.set(tags)
    before, results = everything(), []
    for _ in range(8):
        values = chance.sample(
            sorted(random_values(chance, *related, untidy=False).items()), chance.randint(1, 8)
        )
        values = {name: as_json(value) for name, value in values}
        ids = chance.sample([str(row["id"]) for row in before[0]], 2)
        if way == "admin":
            results.append(approved(model, "admin_change", model="shop.sample", ids=ids, values=values))
        else:
            results.append(approved(model, "samples_partial_update", id=ids[0], **values))
        assert results[-1].ok, results[-1].error
    assert everything() != before
    assert [refusal for result in reversed(results) if result.undo for refusal in undo(model, result)] == []
    assert everything() == before
