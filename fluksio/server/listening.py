"""Where the site listens: the socket, the names that it answers to, and the address to tell its operator."""

import contextlib
import errno
import socket
import sys

from django.conf import settings
from django.core.management import CommandError

from fluksio.config import environment

BACKLOG = 4096
OPEN_FILES = 65_536
EVERY_INTERFACE = ("0.0.0.0", "::")


def bind(host: str, port: int) -> socket.socket:
    """`serve` calls this first, so that a port in use is reported before anything is migrated."""
    if not 0 <= port <= 65_535:
        raise CommandError(f"There is no port {port}. Choose one from 1 to 65535.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda entry: entry[0])  # Prefer IPv4 if the name has both.
        both = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        raise CommandError(_explain(error, host, port)) from None
    # Accepted connections inherit this option. Without it, a piece can wait 40 ms for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _explain(error: Exception, host: str, port: int) -> str:
    match getattr(error, "errno", None):
        case errno.EADDRINUSE:
            return (
                f"Port {port} is in use on {host}. Stop the program that has it, or choose another: "
                f'add --port {port + 1}, or run make run ARGS="--port {port + 1}".'
            )
        case errno.EACCES:
            return f"This user may not listen on port {port}. Choose one above 1023 with --port."
        case _:
            return f"Cannot listen on {host} ({error}). Give --host an address of this machine."


def raise_open_file_limit() -> None:
    """Each chat holds two sockets, and the usual limit is 1,024 files, or 256 on macOS."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    for limit in (wanted, 10_240):  # macOS may refuse more than 10,240, whatever the hard limit says.
        if soft != resource.RLIM_INFINITY and soft < limit:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                return


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def allow(host: str) -> None:
    """Adds the address that the site listens on to ALLOWED_HOSTS, unless it is a wildcard."""
    if host not in EVERY_INTERFACE and _in_url(host) not in settings.ALLOWED_HOSTS:
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, _in_url(host)]


def site_url(host: str, port: int) -> str:
    names = [name.lstrip(".") for name in environment.items("ALLOWED_HOSTS") if name != "*"]
    if settings.BEHIND_PROXY and names:
        origins = [origin for origin in settings.CSRF_TRUSTED_ORIGINS if f"//{names[0]}:" in origin]
        return origins[0] if origins else f"https://{names[0]}"
    if host in EVERY_INTERFACE:
        return f"http://{names[0] if names else '127.0.0.1'}:{port}"
    return f"http://{_in_url(host)}:{port}"


def advice(host: str) -> str | None:
    if (host in EVERY_INTERFACE or settings.BEHIND_PROXY) and not environment.items("ALLOWED_HOSTS"):
        return "Other machines are refused until ALLOWED_HOSTS has the name or address that they will use."
    return None
