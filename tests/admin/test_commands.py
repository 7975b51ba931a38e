import io
import socket
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from ai.models import Provider, Token, WorkerLease
from ai.models.credentials import credential
from ai.testing import calls, refuses, says
from tests.support import Server, needs

pytestmark = pytest.mark.django_db

KEY = "sk-test-abcdef123456"


def run(*arguments):
    """The command's output, and its complaint if it failed."""
    output = io.StringIO()
    try:
        call_command(*arguments, stdout=output, no_color=True)
    except CommandError as error:
        return output.getvalue(), str(error)
    return output.getvalue(), None


@pytest.fixture
def ann(django_user_model):
    return django_user_model.objects.create_user("ann")


@pytest.fixture
def working(answering):
    address, _ = answering(calls("get_time", city="Vienna"), says("It is ", "14:05.", usage=(9, 4)))
    return Provider.objects.create(name="Main", api_base=address, model="m", api_key=KEY)


def test_ai_token_prints_only_a_token_that_names_its_user(ann):
    output, _ = run("ai_token", "ann")
    [secret] = output.split()
    assert credential(f"Bearer {secret}", None).user() == ann
    assert Token.objects.get().expires is None and secret not in str(Token.objects.values().get())


@pytest.mark.parametrize(("text", "minutes"), [("2d", 2880), ("2", 2880), ("3h", 180), ("15m", 15)])
def test_a_token_can_expire_after_a_span(ann, text, minutes):
    before = timezone.now()
    run("ai_token", "ann", "--expires", text, "--name", "Nightly")
    token = Token.objects.get(name="Nightly")
    assert before <= token.expires - timedelta(minutes=minutes) <= timezone.now()


def test_a_token_can_expire_on_a_day(ann):
    run("ai_token", "ann", "--expires", "2999-01-31")
    assert Token.objects.get().expires.isoformat() == "2999-01-31T00:00:00+00:00"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bob"], "No user has the username 'bob'"),
        (["idle"], "not active"),
        (["ann", "--expires", "soon"], "such as 90d"),
        (["ann", "--expires", "0d"], "expired already"),
        (["ann", "--expires", "2001-01-01"], "expired already"),
        (["ann", "--name", "n" * 101], "at most 100"),
    ],
)
def test_ai_token_says_why_it_makes_none(ann, django_user_model, arguments, words):
    django_user_model.objects.create_user("idle", is_active=False)
    output, complaint = run("ai_token", *arguments)
    assert words in complaint and output == "" and not Token.objects.exists()


@pytest.mark.parametrize(
    ("old", "both", "new"),
    [
        ({"AI_ENCRYPTION_KEYS": ["a"]}, {"AI_ENCRYPTION_KEYS": ["b", "a"]}, {"AI_ENCRYPTION_KEYS": ["b"]}),
        (
            {"SECRET_KEY": "a"},
            {"SECRET_KEY": "b", "SECRET_KEY_FALLBACKS": ["a"]},
            {"SECRET_KEY_FALLBACKS": []},
        ),
    ],
)
def test_after_ai_rotate_key_the_old_secret_can_go(settings, old, both, new):
    def configure(values):
        for name, value in values.items():
            setattr(settings, name, value)

    configure(old)
    Provider.objects.create(name="Main", api_base="https://one.example", model="m", api_key=KEY)
    configure(both)
    assert run("ai_rotate_key") == ("Sealed 1 key under the newest encryption key.\n", None)
    configure(new)
    assert Provider.objects.get().api_key == KEY


def test_ai_rotate_key_names_a_key_that_it_cannot_open_and_leaves_it_alone(settings):
    settings.AI_ENCRYPTION_KEYS = ["a"]
    lost = Provider.objects.create(name="Lost", api_base="https://one.example", model="m", api_key=KEY)
    settings.AI_ENCRYPTION_KEYS = ["b"]
    Provider.objects.create(name="Fine", api_base="https://one.example", model="m", api_key=KEY)
    output, complaint = run("ai_rotate_key")
    assert "Sealed 1 key" in output and "the key of: Lost." in complaint
    assert Provider.objects.get(name="Lost").sealed_key == lost.sealed_key


def test_ai_check_passes_a_sound_site(working):
    WorkerLease.objects.renew("a-worker")
    output, complaint = run("ai_check")
    assert complaint is None and "warning" not in output and KEY not in output
    for words in ("Every migration is applied", "list_flows", "can be decrypted", "called the test tool"):
        assert words in output


def test_ai_check_names_the_worker_that_a_wsgi_site_lacks(working, settings):
    settings.ASGI_APPLICATION = None
    output, complaint = run("ai_check")
    assert complaint == "1 thing to fix." and "manage.py ai_worker" in output


def test_ai_check_fails_without_a_provider():
    output, complaint = run("ai_check")
    assert complaint == "1 thing to fix." and "Add one in the admin" in output


def test_ai_check_tries_the_provider_that_the_settings_name(settings, answering):
    settings.AI_API_BASE, script = answering(refuses(401, f"Wrong key {KEY}"))
    settings.AI_API_KEY, settings.AI_MODEL = KEY, "m"
    output, complaint = run("ai_check")
    assert complaint and "refused the key" in output and KEY not in output
    assert script.keys == [f"Bearer {KEY}"]


def test_ai_check_names_a_key_that_cannot_be_decrypted(working, settings):
    settings.SECRET_KEY = "another"
    output, complaint = run("ai_check")
    assert complaint and "Main: The stored key can no longer be decrypted" in output


def test_ai_check_names_missing_migrations_and_goes_on(working):
    MigrationRecorder.Migration.objects.filter(app="ai").delete()
    output, complaint = run("ai_check")
    assert complaint and "not applied, for: ai." in output and "Offered to the model" in output


def test_ai_check_names_a_tool_that_the_api_lacks(working, settings):
    settings.AI_TOOLS = ["list_flows", "fly_to_the_moon"]
    output, complaint = run("ai_check")
    assert complaint and output.count("'fly_to_the_moon' is left out") == 1


def redis_layer(address):
    return {"default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [address]}}}


def test_ai_check_names_a_channel_layer_that_is_down(working, settings):
    pytest.importorskip("channels_redis")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.CHANNEL_LAYERS = redis_layer(f"redis://:hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        output, complaint = run("ai_check")
    assert complaint and "Start Redis" in output and "hunter2" not in output


def test_ai_check_sends_a_message_through_redis(working, settings):
    settings.CHANNEL_LAYERS = redis_layer(needs("redis"))
    assert "RedisChannelLayer carried a message" in run("ai_check")[0]


def test_ai_check_exits_with_1_and_no_traceback_when_the_database_is_broken(tmp_path):
    (tmp_path / "junk").write_text("not a database, but long enough to be read as one" * 20)
    done = Server(tmp_path, DATABASE_URL=f"sqlite:///{tmp_path / 'junk'}").manage("ai_check")
    assert done.returncode == 1 and "correct DATABASE_URL" in done.stdout and "Traceback" not in done.stderr
