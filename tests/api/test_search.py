"""Searching chats, through the API's route in this process."""

import random
import string
from datetime import timedelta
from unittest.mock import Mock

import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from ai.core.parts import TextPart
from ai.engine import pruning
from ai.models import Message, Thread, Turn, db
from ai.models.chat import NOT_INDEXED, SearchBlock
from ai.models.search import full_text, indexing, words

pytestmark = pytest.mark.django_db(transaction=True)


class Searcher:
    def __init__(self, user):
        self.user, self.client = user, Client()
        self.client.force_login(user)

    def chat(self, title, *messages, **fields):
        thread = Thread.objects.create(owner=self.user, title=title, **fields)
        for message in messages:
            self.say(thread, message)
        return thread

    def say(self, thread, message, **fields):
        thread.refresh_from_db()
        thread.turn_count += 1
        fields = {"ended": timezone.now(), **fields}
        turn = Turn.objects.create(thread=thread, user=self.user, number=thread.turn_count, **fields)
        Message.of(turn.pk, "user", [TextPart(message)]).save()
        thread.save()
        return turn

    def page(self, q, **query):
        """What is found must be the same before and after it is indexed."""
        before = self.client.get("/api/v1/ai/threads", {"q": q, **query})
        assert before.status_code == 200, before.content
        while not async_to_sync(db.write)(indexing.index_some, Thread.objects.all()):
            pass
        assert self.client.get("/api/v1/ai/threads", {"q": q, **query}).json() == before.json()
        return before.json()

    def titles(self, q, **query):
        return [thread["title"] for thread in self.page(q, **query)["data"]]

    def snippet(self, q):
        [thread] = self.page(q)["data"]
        return "".join(f"[{p['text']}]" if p["marked"] else p["text"] for p in thread["match"]["snippet"])

    def is_indexed(self, word):
        with db.snapshot():
            return bool(full_text.blocks_with(self.user.pk, words.terms_to_find(word)))


@pytest.fixture
def me(django_user_model):
    yield Searcher(django_user_model.objects.create_user("me"))
    db.close_connections()


def test_words_are_found_in_any_order_case_and_accent_and_marked_as_they_were_written(me):
    cases = {
        "A **very** rare bird": {"very rare": "A [very] [rare] bird", "RARE ver": "A [ver]y [rare] bird"},
        "Die Überweisung an der Straße": {"uberweis STRASSE": "Die [Überweis]ung an der [Straße]"},
        "Cafe\u0301 in Łódź": {"CAFÉ lodz": "[Café] in [Łódź]"},
        "İstanbul ΟΔΌΣ Ёлка": {"istanbul οδος елка": "[İstanbul] [ΟΔΌΣ] [Ёлка]"},
        "这是**非常**罕见的包裹运费": {
            "非常罕见": "这是[非常罕见]的包裹运费",
            "费": "这是非常罕见的包裹运[费]",
        },
        "東京までのｶﾞｲﾄﾞです": {"東京 ガイド": "[東京]までの[ガイド]です"},
        "배송비는 얼마": {"송비": "배[송비]는 얼마"},
        "Order INV-20931x <b>❤️</b>": {
            "V-209": "Order IN[V-209]31x <b>❤️</b>",
            "❤": "Order INV-20931x <b>[❤]\ufe0f</b>",
        },
        "2 ** 8 isn’t 255": {"**": "2 [**] 8 isn’t 255", "isn't": "2 ** 8 [isn’t] 255"},
    }
    for said, searches in cases.items():
        thread = me.chat("-", said)
        assert {q: me.snippet(q) for q in searches} == searches
        thread.delete()


def test_any_part_of_a_message_is_found_and_no_query_is_syntax(me):
    chance = random.Random(1)
    letters = string.printable + "éßİ流水😀\u0301\u200d\u3000\x1f´"
    said = "".join(chance.choices(letters, k=600)) + ' a OR b NOT "c" NEAR(d) e:* !f \\\' '
    me.chat("-", said)
    parts = [said[at : at + chance.choice([1, 2, 3, 13, 200])] for at in range(0, 600, 15)]
    for part in [*parts, *string.punctuation, "OR", 'NOT "c"', "NEAR(d)", "e:*", "\\'"]:
        assert me.titles(part) == ["-"] or not words.words_of(part) or part[0] == "\u0301", ascii(part)
    for missing in ("a OR zebra", "zebr*", "%%%%", "' | 'a", '" OR "a""', "NEAR(zebra)"):
        assert me.titles(missing) == []


def test_words_may_be_spread_over_the_title_and_the_messages_but_not_over_chats(me):
    thread = me.chat("Zeppelins", "They hold helium.", "It is a gas.", "Helium gas is light.", "Gas, then.")
    me.chat("Boats", "They float.")
    assert (me.titles("light zeppelin hold"), me.titles("helium float")) == (["Zeppelins"], [])
    [found] = me.page("helium gas")["data"]
    assert found["match"]["turn"] == thread.turns.get(number=3).pk
    assert me.page("zeppelin")["data"][0]["match"] is None and "match" not in me.page("")["data"][0]


def test_a_message_on_the_shown_branch_is_preferred(me):
    thread = me.chat("-")
    shown, hidden = me.say(thread, "A heron"), me.say(thread, "A heron, an egret", shown=False)
    assert [me.page(q)["data"][0]["match"]["turn"] for q in ("heron", "egret")] == [shown.pk, hidden.pk]


def test_archived_chats_are_found_on_request_and_others_chats_never(me, django_user_model):
    me.chat("Old", "heron", archived=True)
    me.chat("New", "heron")
    me.chat("Rows", "heron", kind="batch")
    other = Searcher(django_user_model.objects.create_user("other"))
    other.chat("Theirs", "heron egret")
    assert other.titles("heron") == ["Theirs"]
    assert [me.titles("heron", archived=a) for a in ("false", "true", "any")] == [
        ["New"],
        ["Old"],
        ["New", "Old"],
    ]
    assert me.titles("egret", archived="any") == []


def test_the_index_follows_renames_open_turns_and_every_deletion(me, settings):
    thread = me.chat("Heron", "egret")
    assert me.titles("heron egret") == ["Heron"]
    Thread.objects.update(title="Stork")
    turn = me.say(thread, "ibis", ended=None)
    assert (me.titles("stork ibis egret"), me.is_indexed("heron")) == (["Stork"], False)
    Message.of(turn.pk, "assistant", [TextPart("crane")]).save()
    Turn.objects.update(ended=timezone.now())
    assert me.titles("crane") == ["Stork"]
    assert (SearchBlock.objects.count(), Thread.objects.filter(NOT_INDEXED).count()) == (4, 0)

    me.client.delete(f"/api/v1/ai/threads/{thread.pk}")
    me.chat("Aged", "puffin", updated=timezone.now() - timedelta(days=3))
    async_to_sync(indexing.catch_up)()
    assert (me.is_indexed("crane"), me.is_indexed("puffin")) == (False, True)
    settings.AI_THREAD_RETENTION_DAYS = 2
    async_to_sync(pruning.prune)()
    me.chat("Last", "tern")
    assert (me.titles("tern"), me.is_indexed("puffin")) == (["Last"], False)
    type(me.user).objects.all().delete()
    assert not me.is_indexed("tern") and not SearchBlock.objects.exists()


def test_a_search_writes_nothing_and_workers_index_a_long_backlog_at_once(me):
    thread = me.chat("Birds", *["heron"] * 100)
    assert me.client.get("/api/v1/ai/threads", {"q": "heron birds"}).json()["data"]
    async_to_sync(indexing.catch_up)()
    assert not me.is_indexed("heron")
    me.say(thread, "egret")
    async_to_sync(indexing.catch_up)()
    assert me.is_indexed("heron") and me.is_indexed("egret")


def test_indexing_waits_for_a_rush_of_turns_but_not_for_ever(me, monkeypatch):
    me.chat("Birds", *["heron"] * 101)
    monkeypatch.setattr(indexing, "_LONGEST_RUSH", 0.5)
    is_rush = Mock(return_value=True)
    async_to_sync(indexing.catch_up)(is_rush)
    assert is_rush.call_count == 2 and me.is_indexed("heron")


def test_a_deleted_chats_words_are_erased_from_the_index(me):
    def stored():
        table = "block FROM ai_searchblock_fts_data" if is_sqlite else "terms::text FROM ai_searchblock"
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {table}")
            return str(cursor.fetchall())

    is_sqlite = connection.vendor == "sqlite"
    secret, _ = me.chat("-", "xylophone"), me.chat("Kept", "heron")
    assert me.titles("xylophone") and "phone" in stored()
    secret.delete()
    async_to_sync(indexing.erase_deleted_words)()
    assert "phone" not in stored() and me.titles("heron") == ["Kept"]


def test_the_longest_message_is_found_by_any_part(me):
    chance = random.Random(2)
    said = "".join(chance.choices(string.ascii_lowercase + string.digits + "流水😀", k=200_000))
    me.chat("-", said)
    for at in (0, 3990, 11_950, 199_800):
        assert f"[{said[at : at + 200]}]" in me.snippet(said[at : at + 200])
    assert me.client.get("/api/v1/ai/threads", {"q": "x" * 201}).status_code == 422


def test_pages_are_full_although_the_index_is_wrong_about_a_long_word(me):
    for number in range(104):
        me.chat(str(number), "a" * (20 if number % 2 else 15))
    first = me.page("a" * 20)
    assert len(first["data"]) == 50
    assert me.titles("a" * 20, cursor=first["next"]) == ["3", "1"]


def test_search_works_after_a_dump_is_loaded_and_after_the_table_is_made_anew(me, tmp_path):
    me.chat("Birds", "it's a héron")
    assert me.titles("heron") == ["Birds"]
    call_command("dumpdata", "ai", me.user._meta.label, "sessions", output=tmp_path / "all.json", verbosity=0)
    call_command("flush", interactive=False, verbosity=0)
    assert not me.is_indexed("heron")
    call_command("loaddata", tmp_path / "all.json", verbosity=0)
    assert me.titles("heron it's") == ["Birds"]

    field = SearchBlock._meta.get_field("first_turn")
    optional = type(field)(null=True)
    optional.set_attributes_from_name(field.name)
    optional.model = SearchBlock
    with connection.schema_editor() as editor:
        editor.alter_field(SearchBlock, field, optional)
        editor.alter_field(SearchBlock, optional, field)
    call_command("migrate", verbosity=0)
    me.chat("More", "heron")
    assert me.titles("heron") == ["More", "Birds"]
