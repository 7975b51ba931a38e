"""Checks and runs flow documents, without Django.

zen-engine cannot limit its time or memory, so the server never calls it directly. `pool` hands each job to a
flow worker, a child process whose time and memory are capped.
"""
