"""The background thread that downloads, starts, restarts and stops the embedded model."""

import logging
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from django.core.files import locks
from django.db import InterfaceError, OperationalError, connections
from django.views.decorators.debug import sensitive_variables

from ai import conf, embedded
from fluksio.local_model import status
from fluksio.local_model.catalog import HubModel, LocalModel, Store, candidates
from fluksio.local_model.children import exit_reason
from fluksio.local_model.errors import CannotFetch, LocalModelError
from fluksio.local_model.fetching import fetch
from fluksio.local_model.server import ModelServer, check_runtime, serving

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_PAUSE_SECONDS = 0.1
_CHECK_SECONDS = 2.0
_LAST_ANSWERS_SECONDS = 120
_MOST_CRASHES = 3  # Give up after this many crashes in a row. A run of _STEADY_SECONDS resets the count.
_STEADY_SECONDS = 600
# Without a cap, a small model may repeat itself until its context is full.
_ANSWER_TOKENS = 1_024
_SMALL_ANSWER_TOKENS = 512
_NOTICE_LENGTH = 500
_PROVIDER_ADVICE = (
    "To chat, a superuser adds a provider in the admin under Assistant, Providers, "
    "or sets AI_API_BASE, AI_API_KEY and AI_MODEL and starts the site again."
)


class _Stopped(Exception):
    """The site is shutting down."""


class _Replaced(Exception):
    """A superuser has configured another provider."""


class EmbeddedModel:
    """Runs a model in the background while no other provider is configured."""

    def __init__(self, data_dir: str | Path) -> None:
        self._store = Store(Path(data_dir).resolve() / "local-model")
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._next_check = 0.0

    def start(self) -> None:
        """Returns at once. Progress appears on the chat page and in the terminal."""
        if self._thread is None:
            self._stopping.clear()
            self._thread = threading.Thread(target=self._run, name="ai-local", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(timeout=10)
            self._thread = None

    def withdraw_stale_provider(self) -> None:
        """Removes the provider that a killed process left behind, without waiting for its lease to end."""
        if self._store.lock.exists():
            with _try_lock(self._store) as has_lock:
                if has_lock:
                    embedded.withdraw()

    def _run(self) -> None:
        try:
            self.withdraw_stale_provider()
            if embedded.is_wanted():
                self._run_or_stand_by()
        except _Stopped:
            status.clear()
        except OSError as error:
            status.report("failed", f"{error.filename} cannot be used: {error.strerror}. {_PROVIDER_ADVICE}")
        except Exception:
            logger.exception("The embedded model failed.")
            status.report("failed", f"The model failed, and the server's log says why. {_PROVIDER_ADVICE}")
        finally:
            connections.close_all()

    def _run_or_stand_by(self) -> None:
        """Of the processes that share a data folder, one runs the model. The others wait for its lock."""
        self._store.root.mkdir(parents=True, exist_ok=True)
        while True:
            with _try_lock(self._store) as has_lock:
                if has_lock and _unless_database_down(embedded.is_wanted):
                    self._provide_until_replaced()
            self._sleep(_CHECK_SECONDS)

    def _provide_until_replaced(self) -> None:
        try:
            status.report("failed", f"{self._try_each_model()} {_PROVIDER_ADVICE}")
            while True:
                self._pause()
        except _Replaced:
            status.clear()
            status.say("Not needed, since another provider is configured.")

    def _try_each_model(self) -> str:
        """Returns only if no model will run. The result says why."""
        try:
            models = candidates(str(conf.current().local_model), self._store)
            check_runtime(self._store, self._pause)
        except LocalModelError as error:
            return str(error)
        self._store.remove_earlier_runtime()
        reasons: list[str] = []
        can_fetch = True
        for model in models:
            if can_fetch or self._store.weights(model):
                try:
                    self._provide(model, fallback_reason=reasons[0] if reasons else "")
                except LocalModelError as error:
                    reasons.append(str(error))
                    can_fetch = not isinstance(error, CannotFetch)
        return " ".join(dict.fromkeys(reasons))

    def _provide(self, model: LocalModel, fallback_reason: str) -> None:
        if preface := _preface(fallback_reason):
            status.say(preface.strip())
        if isinstance(model, HubModel) and not self._store.weights(model):
            status.report("downloading", f"Looking for {model.name}.", preface=preface)
            fetch(self._store, model, self._pause, preface)
        crashes = 0
        while crashes < _MOST_CRASHES:
            began = time.monotonic()
            self._serve(model, fallback_reason)
            crashes = 1 if time.monotonic() - began > _STEADY_SECONDS else crashes + 1
        log = self._store.log
        raise LocalModelError(f"{model.name} stopped {_MOST_CRASHES} times: {exit_reason(log)}. See {log}.")

    def _serve(self, model: LocalModel, fallback_reason: str) -> None:
        """Returns when the model's server has died."""
        status.report("starting", f"Starting {model.name}.", preface=_preface(fallback_reason))
        with serving(self._store, model, self._pause) as server:
            try:
                self._keep_offering(model, server, fallback_reason)
            except _Replaced:
                self._let_answers_finish(model)
                raise
            finally:
                _unless_database_down(embedded.withdraw)

    def _keep_offering(self, model: LocalModel, server: ModelServer, fallback_reason: str) -> None:
        is_cold = True
        while server.process.poll() is None:
            if _unless_database_down(lambda: _offer(model, server, fallback_reason)) and is_cold:
                is_cold = False
                threading.Thread(target=_warm_up, name="ai-warm-up", daemon=True).start()
            status.report("ready", f"{model.name} is ready.", preface=_preface(fallback_reason))
            renewal = time.monotonic() + _CHECK_SECONDS
            while server.process.poll() is None and time.monotonic() < renewal:
                self._pause()

    def _let_answers_finish(self, model: LocalModel) -> None:
        _unless_database_down(embedded.withdraw)
        deadline = time.monotonic() + _LAST_ANSWERS_SECONDS
        while time.monotonic() < deadline and _unless_database_down(
            lambda: embedded.is_answering(model.name)
        ):
            self._sleep(_CHECK_SECONDS)

    def _pause(self) -> None:
        """Waits briefly. Raises if the site is stopping or another provider has been configured."""
        self._sleep(_PAUSE_SECONDS)
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            if _unless_database_down(embedded.is_wanted) is False:
                raise _Replaced

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise _Stopped


@sensitive_variables()
def _offer(model: LocalModel, server: ModelServer, fallback_reason: str) -> bool:
    """Registers the server as the provider, or renews its lease. Returns True if the provider is new."""
    return embedded.offer(
        model.name,
        api_base=server.api_base,
        api_key=server.key,
        context_tokens=server.context_tokens,
        max_output_tokens=_SMALL_ANSWER_TOKENS if model.is_small else _ANSWER_TOKENS,
        with_tools=not model.is_small,
        notice=_small_notice(model, fallback_reason) if model.is_small else "",
    )


def _small_notice(model: LocalModel, fallback_reason: str) -> str:
    limits = f"is very small, and often wrong. It cannot see {conf.current().data_name}."
    if not fallback_reason:
        return f"{model.name} {limits}"
    ending = f"{model.name} stands in for the default model. It {limits}"
    return f"{textwrap.shorten(fallback_reason, max(_NOTICE_LENGTH - len(ending) - 1, 10))} {ending}"


def _warm_up() -> None:
    """Runs once for each start of the model's server, on a thread that nothing waits for."""
    try:
        embedded.warm_up()
    except Exception as error:  # The first question will meet the same error and show it to the user.
        logger.info("The embedded model did not read its prompt ahead: %s", type(error).__name__)
    finally:
        connections.close_all()


def _preface(fallback_reason: str) -> str:
    return f"{fallback_reason} Falling back to the small model. " if fallback_reason else ""


@contextmanager
def _try_lock(store: Store) -> Iterator[bool]:
    """Yields whether the lock was free. The system releases it even if this process is killed."""
    with store.lock.open("ab") as file:
        yield locks.lock(file, locks.LOCK_EX | locks.LOCK_NB)


def _unless_database_down(work: Callable[[], _Result]) -> _Result | None:
    """Returns None if the database is down. Callers repeat the work at their next check."""
    with suppress(OperationalError, InterfaceError):
        return work()
    connections.close_all()
    return None
