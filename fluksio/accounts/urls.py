from django.contrib.auth.views import LogoutView
from django.urls import path

from fluksio.accounts import views

app_name = "accounts"
urlpatterns = [
    path("login/", views.from_any_of_our_pages(views.SignIn.as_view()), name="login"),
    path("logout/", views.from_any_of_our_pages(LogoutView.as_view()), name="logout"),
    path("password/", views.ChangePassword.as_view(), name="password"),
    path("welcome/", views.welcome, name="welcome"),
    path("invite/", views.invite, name="invite"),
    path("reset/<int:user_id>/", views.reset, name="reset"),
]
