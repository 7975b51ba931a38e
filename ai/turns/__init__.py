"""The one service behind every door: start, stop, approve and watch turns."""

from ai.turns.admission import Question, Unattended
from ai.turns.runtime import begin, shutdown
from ai.turns.service import decide, delete_thread, retry, start, stop, wait
from ai.turns.undoing import undo

__all__ = [
    "Question",
    "Unattended",
    "begin",
    "decide",
    "delete_thread",
    "retry",
    "shutdown",
    "start",
    "stop",
    "undo",
    "wait",
]
