"""Settings come from the environment and .env, and a wrong one is named."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from unittest import mock

import pytest

from ai.conf import Config
from fluksio.config import data, environment, logs, services
from fluksio.config.environment import SettingError
from tests.support import ROOT


@pytest.fixture(autouse=True)
def env():
    with mock.patch.dict(os.environ):
        for name in ("DATABASE_URL", "REDIS_URL", "DATA_DIR", "ENV_FILE"):
            os.environ.pop(name, None)
        yield os.environ


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("NAME=plain", "plain"),
        ("export NAME = spaced ", "spaced"),
        ("NAME='$a b#c'", "$a b#c"),
        ('NAME="naïve" # a remark', "naïve"),
        ("NAME=a#b=c # a remark", "a#b=c"),
        ("NAME=  # nothing yet", ""),
    ],
)
def test_an_env_file_is_read_as_people_write_it(tmp_path, env, encoding, line, value):
    env.pop("NAME", None)
    (tmp_path / ".env").write_bytes(f"{line}\r\n\r\n  # A comment\r\n".encode(encoding))
    environment.load(tmp_path / ".env")
    assert environment.text("NAME") == value


def test_the_real_environment_wins_and_an_empty_value_means_unset(tmp_path, env):
    (tmp_path / ".env").write_text("AI_MODEL=filed\nAI_API_KEY=filed\nAI_MAX_ROUNDS=3\n")
    env.update(AI_MODEL="real", AI_API_KEY="")
    environment.load(tmp_path / ".env")
    assert environment.assistant_settings() == {"AI_MODEL": "real", "AI_MAX_ROUNDS": 3}


def test_a_broken_line_is_named_by_its_number_and_not_quoted(tmp_path):
    (tmp_path / ".env").write_text("A=1\nAI_API_KEY sk-secret\n")
    with pytest.raises(SettingError, match="line 2") as refused:
        environment.load(tmp_path / ".env")
    assert "sk-secret" not in str(refused.value)


def test_only_a_file_that_was_asked_for_must_exist(tmp_path, env):
    environment.load(tmp_path / ".env")
    env["ENV_FILE"] = str(tmp_path / "mistyped.env")
    with pytest.raises(SettingError, match="mistyped"):
        environment.load(tmp_path / ".env")


def test_assistant_settings_are_parsed_by_their_type(env):
    env.update(AI_IDLE_TIMEOUT="0.5", AI_ENCRYPTION_KEYS="new, old", AI_API_KEY="$tarts-with-a-dollar")
    assert environment.assistant_settings() == {
        "AI_IDLE_TIMEOUT": 0.5,
        "AI_ENCRYPTION_KEYS": ["new", "old"],
        "AI_API_KEY": "$tarts-with-a-dollar",
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AI_MAX_ROUNDS", "many"),
        ("AI_MAX_ROUNDS", "1.5"),
        ("AI_IDLE_TIMEOUT", "nan"),
        ("AI_IDLE_TIMEOUT", "-1"),
        ("BEHIND_PROXY", "perhaps"),
        ("LOG_LEVEL", "loud"),
        ("TIME_ZONE", "Mars/Olympus"),
        ("REDIS_URL", "localhost:6379"),
        ("DATABASE_URL", "mysql://u:hunter2@localhost/db"),
        ("DATABASE_URL", "postgres://u:hunter2@localhost:port/db"),
        ("DATABASE_URL", "postgres://u:hunter2@localhost"),
    ],
)
def test_a_wrong_value_is_refused_by_name(tmp_path, env, name, value):
    def read_all():
        environment.assistant_settings()
        environment.flag("BEHIND_PROXY")
        environment.time_zone("TIME_ZONE")
        logs.logging_config()
        services.channel_layers()
        services.database(tmp_path)

    env[name] = value
    with pytest.raises(SettingError, match=name) as refused:
        read_all()
    assert "hunter2" not in str(refused.value)


def test_those_who_start_together_get_one_secret_that_only_its_owner_can_read(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (secret,) = set(pool.map(data.generated_secret, [tmp_path] * 8))
    assert len(secret) >= 50
    assert data.generated_secret(tmp_path) == secret
    assert sys.platform == "win32" or stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600


def test_the_data_folder_is_in_the_checkout_unless_told(tmp_path, env):
    assert data.data_dir(tmp_path) == tmp_path / "data"
    env["DATA_DIR"] = str(tmp_path / "a/b")
    assert data.data_dir(tmp_path).is_dir()
    (tmp_path / "file").touch()
    env["DATA_DIR"] = str(tmp_path / "file")
    with pytest.raises(SettingError, match="DATA_DIR"):
        data.data_dir(tmp_path)


def test_the_settings_page_lists_every_assistant_setting():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [each.name for each in fields(Config) if f"`AI_{each.name.upper()}`" not in page] == []
