import secrets

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import include, path
from django.utils.functional import SimpleLazyObject
from django.views.static import serve

from ai import embedded
from fluksio import urls as site


def page(request, name):
    nonce = secrets.token_urlsafe()
    request.csp_nonce = SimpleLazyObject(lambda: nonce)
    response = render(request, "host.html", {"name": name})
    response["Content-Security-Policy"] = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src 'self'; require-trusted-types-for 'script'"
    )
    return response


def report_progress(request, state):
    """Stands in for a download, which reports from inside the server's process."""
    embedded.report(state, "Fetching the model.", 250_000_000, 1_000_000_000)
    return HttpResponse()


urlpatterns = [
    path("pages/<name>/", page),
    path("progress/<state>/", report_progress),
    path("static/<path:path>", serve, {"document_root": settings.STATIC_ROOT}),
    path("help/assistant/", include("ai.urls")),
    *(pattern for pattern in site.urlpatterns if getattr(pattern, "app_name", None) != "ai"),
]
