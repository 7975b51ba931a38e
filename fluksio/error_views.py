"""Error pages that say what to do. Under /api/ they are the API's `{code, detail}`."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.functional import Promise
from django.utils.translation import gettext as _


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        detail = _("This site does not answer to that host name. Its operator can add it to ALLOWED_HOSTS.")
    else:
        detail = _("The request was malformed or too large. Go back and try again.")
    return _error(request, 400, "bad_request", _("That request cannot be served"), detail)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    reason = exception.args[0] if exception.args else None
    detail = str(reason) if isinstance(reason, str | Promise) else _("Ask a superuser for the permission.")
    return _error(request, 403, "forbidden", _("You are not allowed to do that"), detail)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if reason.startswith("Origin checking failed"):
        detail = _(
            "The form came from another address than this site's. If a proxy is in front, its operator "
            "must set BEHIND_PROXY and pass the Host header on, or set CSRF_TRUSTED_ORIGINS."
        )
    else:
        detail = _("The form has expired, or cookies are blocked. Go back, reload the page and try again.")
    return _error(request, 403, "csrf", _("That form was not accepted"), detail)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = _("Check the address. What it named may have been deleted, or may be someone else's.")
    return _error(request, 404, "not_found", _("There is nothing here"), detail)


def server_error(request: HttpRequest) -> HttpResponse:
    detail = _("Try again in a moment. If it goes on, the server's log has the cause.")
    return _error(request, 500, "internal", _("Something went wrong"), detail)


def _error(request: HttpRequest, status: int, code: str, title: str, detail: str) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse({"code": code, "detail": detail}, status=status)
    context = {"status": status, "title": title, "detail": detail}
    # Rendering with the request loads the user from the database, which may be what failed.
    page = render_to_string("fluksio/error.html", context, request if status in (403, 404) else None)
    return HttpResponse(page, status=status)
