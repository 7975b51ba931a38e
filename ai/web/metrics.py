"""This process's counters in Prometheus' text format, behind AI_METRICS_TOKEN."""

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest

from ai import conf
from ai.core.errors import NotSignedIn
from ai.engine.announcing import METRICS


@login_not_required
@transaction.non_atomic_requests  # Metrics matter most while the database is away.
@require_safe
@never_cache
@sensitive_variables()
def metrics(request: HttpRequest) -> HttpResponse:
    expected = conf.current().metrics_token
    if not expected:
        raise Http404("Set AI_METRICS_TOKEN to serve metrics.")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(given.strip(), expected):
        detail = "Send the value of AI_METRICS_TOKEN in the header 'Authorization: Bearer TOKEN'."
        refusal = {"code": NotSignedIn.code, "detail": detail}
        return JsonResponse(refusal, status=NotSignedIn.status, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(METRICS), content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [path("metrics", metrics, name="metrics")]
