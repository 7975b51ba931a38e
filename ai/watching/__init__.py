"""Gets each event to each watcher once and in order: directly where it can, and else from the record."""
