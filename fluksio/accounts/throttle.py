"""Throttled sign-in: what django-axes needs beyond its settings."""

from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

FAILURES_PER_ADDRESS = 50


class Handler(AxesDatabaseHandler):
    """Axes counts by name and address together. This also stops one address that tries many names."""

    def is_locked(self, request: Any, credentials: dict[str, Any] | None = None) -> bool:
        since = timezone.now() - settings.AXES_COOLOFF_TIME
        attempts = AccessAttempt.objects.filter(ip_address=request.axes_ip_address, attempt_time__gte=since)
        if (attempts.aggregate(total=Sum("failures_since_start"))["total"] or 0) >= FAILURES_PER_ADDRESS:
            request.axes_locked_out = True
            return True
        return bool(super().is_locked(request, credentials))


def locked_out(request: HttpRequest, *details: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    response = render(request, "accounts/locked_out.html", {"minutes": seconds // 60}, status=429)
    response["Retry-After"] = str(seconds)
    return response
