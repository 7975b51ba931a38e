from django.contrib.auth.views import LoginView
from django.urls import include, path

from helpdesk import api, views

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="helpdesk/sign_in.html"), name="sign-in"),
    path("tickets/<int:pk>/", views.ticket),
    path("api/", include(api.router.urls)),
    path("reports/", api.reports.urls),
]
