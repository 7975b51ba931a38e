"""Reads a file into rows with prompts. `rows.read` is the entry point."""
