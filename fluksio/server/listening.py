"""Opens the listening socket, and raises the limit on open files."""

import contextlib
import errno
import socket
import sys

from django.core.management import CommandError

BACKLOG = 4096
OPEN_FILES = 65_536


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
