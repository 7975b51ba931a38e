"""Checks and runs flow documents, with no Django.

zen-engine has no limits of its own, so the server only ever calls `pool`, which hands each job to a
`worker` process with capped time and memory.
"""
