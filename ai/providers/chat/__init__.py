"""The adapter for Chat Completions: `request` writes its JSON, and `reader` reads it."""
