"""The chat page."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path


@login_required
def chat(request: HttpRequest) -> HttpResponse:
    return render(request, "ai/base.html")


urlpatterns = [path("", chat, name="chat")]
