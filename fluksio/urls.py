"""The site's addresses."""

from django.contrib import admin
from django.urls import include, path

from fluksio.api import api

urlpatterns = [
    path("", include("ai.urls")),
    path("api/v1/", api.urls),
    path("flows/", include("fluksio.flows.urls")),
    path("accounts/", include("fluksio.accounts.urls")),
    path("admin/", admin.site.urls),
]

handler400 = "fluksio.error_views.bad_request"
handler403 = "fluksio.error_views.forbidden"
handler404 = "fluksio.error_views.not_found"
handler500 = "fluksio.error_views.server_error"
