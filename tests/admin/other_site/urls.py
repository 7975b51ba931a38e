from django.contrib import admin
from django.urls import include, path

from tests.admin.other_site.models import Member

admin.site.register(Member)
urlpatterns = [path("staff/", admin.site.urls), path("help/", include("ai.urls"))]
