"""Signals for the host. Each is sent after the commit, from a worker thread; a receiver's error is logged."""

from django.dispatch import Signal

turn_ended = Signal()
"""Arguments: `turn_id`, `thread_id`, `user_id`, `status`, `usage`."""

tool_called = Signal()
"""Arguments: `turn_id`, `call_id`, `user_id`, `name`, `arguments`, `decision`, `outcome`."""
