"""The data folder, and the secret that is generated into it once."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from django.core.files import locks

from fluksio.config.environment import SettingError, text


def data_dir(checkout: Path | None) -> Path:
    usual = checkout / "data" if checkout else platformdirs.user_data_path("fluksio-assistant", False)
    path = Path(text("DATA_DIR") or usual).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"Cannot make the folder {path}: {error.strerror}. Set DATA_DIR.") from None
    return path


def generated_secret(folder: Path) -> str:
    path = folder / "secret_key"
    try:
        if not (secret := _read(path)):
            with file_lock(folder / "secret_key.lock"):  # Processes that start together must agree.
                secret = _read(path) or _generate(path)
    except OSError as error:
        raise SettingError(f"Cannot use {path}: {error.strerror}. Set DATA_DIR or SECRET_KEY.") from None
    return secret


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip() if path.exists() else ""


def _generate(path: Path) -> str:
    secret = secrets.token_urlsafe(48)
    draft = path.with_suffix(".new")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{secret}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    return secret


@contextlib.contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Waits until no other process holds the lock. The system releases the lock of a process that dies."""
    with path.open("ab") as file:
        locks.lock(file, locks.LOCK_EX)
        try:
            yield
        finally:
            locks.unlock(file)
