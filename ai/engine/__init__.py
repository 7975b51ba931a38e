"""Runs turns. Every door calls `service`.

A turn goes through `admission`, is launched by the `worker`, and loops in `agent`: `prompt` builds the
prompt, `asking` sends it, `calling` runs the tools, `record` writes each step, and `watching` passes the
events on.
"""
