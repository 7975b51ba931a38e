"""Tries what the assistant depends on, and says in plain words what works and what to fix."""
