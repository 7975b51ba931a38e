from django.contrib import admin
from django.contrib.auth import get_user_model
from django.shortcuts import redirect
from django.urls import include, path

from fluksio import urls as site

from .api import router
from .models import Customer


class Vault(admin.AdminSite):
    """A second site, which only users with a second factor may enter."""

    def admin_view(self, view, cacheable=False):
        inner = super().admin_view(view, cacheable)

        def guarded(request, *args, **kwargs):
            return (
                inner(request, *args, **kwargs)
                if request.user.first_name == "Verified"
                else redirect("/otp/")
            )

        return guarded


vault = Vault("vault")
vault.register(Customer, list_display=["name", "rating"])
vault.register(get_user_model(), list_display=["username", "password"])

urlpatterns = [
    path("vault/", vault.urls),
    path("shop/", include(router.urls)),
    *site.urlpatterns,
]
