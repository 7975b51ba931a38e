"""Searching a user's chats. docs/search.md explains how the index works."""
