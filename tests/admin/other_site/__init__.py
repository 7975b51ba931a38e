"""A site whose users have a UUID key, sign in by e-mail and have no groups."""
