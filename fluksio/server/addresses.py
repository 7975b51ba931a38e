"""The names that the site answers to, and the address to tell its operator."""

from django.conf import settings

from fluksio.config import environment

EVERY_INTERFACE = ("0.0.0.0", "::")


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
