"""The attributes of threads and turns, which the blocking and the asyncio client share."""

from ai.sdk.values import ThreadInfo, TurnInfo


class ThreadHandle:
    """`title` and `archived` are as they were when the thread was last fetched or changed."""

    def __init__(self, info: ThreadInfo) -> None:
        self._update(info)

    def _update(self, info: ThreadInfo) -> None:
        self.id, self.title, self.archived = info.id, info.title, info.archived

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.title!r}>"


class TurnHandle:
    def __init__(self, info: TurnInfo) -> None:
        self.id, self.thread_id = info.id, info.thread_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"
