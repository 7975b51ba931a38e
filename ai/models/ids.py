import secrets

ID_LENGTH = 24


def new_id() -> str:
    """An opaque, unguessable id. Text rather than a UUID, so that a malformed one is simply not found."""
    return secrets.token_hex(ID_LENGTH // 2)
