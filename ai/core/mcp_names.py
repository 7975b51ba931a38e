"""What an MCP server's name, address and header may be, in a Toolbox and in the admin alike."""

import re
from urllib.parse import urlsplit

SERVER_NAME = r"\A[A-Za-z]([A-Za-z0-9_-]{0,28}[A-Za-z0-9])?\Z"
HEADER_NAME = r"\A[A-Za-z0-9_-]+\Z"


def is_header(name: str, value: str) -> bool:
    return value.isascii() and value.isprintable() and bool(re.match(HEADER_NAME, name))


def is_http_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_host and url.isprintable() and " " not in url
