from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.templatetags.static import static
from django.urls import include, path

from fluksio.api import api


def favicon(request: HttpRequest) -> HttpResponse:
    """Serves pages that declare no icon, such as the admin's."""
    return redirect(static("ai/icon.svg"))


urlpatterns = [
    path("", include("ai.urls")),
    path("api/v1/", api.urls),
    path("mcp", include("ai.mcp")),
    path("flows/", include("fluksio.flows.urls")),
    path("accounts/", include("fluksio.accounts.urls")),
    path("admin/", admin.site.urls),
    path("favicon.ico", favicon),
]

handler400 = "fluksio.error_views.bad_request"
handler403 = "fluksio.error_views.forbidden"
handler404 = "fluksio.error_views.not_found"
handler500 = "fluksio.error_views.server_error"
