from django.conf.urls.i18n import i18n_patterns
from django.http import HttpResponse
from django.urls import include, path, re_path

from tests.tools.sites import depot, notes, teams

urlpatterns = [
    path("help/", include("ai.urls")),
    path("", include(([path("v1/", notes.api.urls)], "nested"))),
    path("rest/", include(teams.router.urls)),
    *i18n_patterns(path("local/", notes.translated.urls)),
    *depot.urlpatterns,
    path("sign-in/", lambda request: HttpResponse()),
    re_path(r"^v1/", lambda request: HttpResponse("secret: the catch-all page")),
]
