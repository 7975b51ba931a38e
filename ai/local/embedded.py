"""The embedded model as `serve` sees it: something to start and to stop."""

import os
import threading
from pathlib import Path

from ai.local.sources import Store


class EmbeddedModel:
    """Runs a model in the background while no other provider is configured."""

    def __init__(self, data_dir: str | os.PathLike[str]) -> None:
        self._store = Store(Path(data_dir).resolve() / "local-model")
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Returns at once. `progress()` and the terminal tell what happens next."""
        # Imported late: the child that downloads loads this package, and has no Django settings.
        from ai.local.supervisor import Supervisor

        if self._thread is None:
            self._stopping.clear()
            supervisor = Supervisor(self._store, self._stopping)
            self._thread = threading.Thread(target=supervisor.run, name="ai-local", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(timeout=10)
            self._thread = None

    def forget(self) -> None:
        """Withdraws the provider that a killed run left behind, without waiting for it to lapse."""
        from ai.local.supervisor import withdraw_if_abandoned

        withdraw_if_abandoned(self._store)
