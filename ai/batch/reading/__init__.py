"""From a file as someone saved it to rows with prompts. `rows.read` is the way in."""
