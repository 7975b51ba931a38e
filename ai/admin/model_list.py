"""Asks a provider for its models, so that the provider form can offer them before it is saved."""

from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_POST

from ai.admin.base import is_superuser
from ai.admin.provider_form import refuse_placeholder
from ai.models.provider import Provider, validate_address, validate_key
from ai.providers import exchange
from ai.providers.failures import hide
from ai.providers.interface import Endpoint

_MOST_MODELS = 2000
_LONGEST_NAME = 200


class _UnsavedProvider(forms.Form):
    """What the provider form holds so far. `provider` is the one that is being edited."""

    api_base = forms.CharField(max_length=500, validators=[validate_address, refuse_placeholder])
    protocol = forms.ChoiceField(choices=Provider.Protocol.choices, required=False)
    api_key = forms.CharField(required=False, validators=[validate_key])
    remove_key = forms.BooleanField(required=False)
    provider = forms.ModelChoiceField(Provider.objects.filter(embedded=False), required=False)

    @sensitive_variables()
    def endpoint(self) -> Endpoint:
        given = self.cleaned_data
        address, key, stored = given["api_base"], given["api_key"], given["provider"]
        if stored and not key and not given["remove_key"]:
            key = stored.key_for(address)
        return Endpoint(address, "", key, protocol=given["protocol"] or Provider.Protocol.CHAT)


@require_POST
@sensitive_post_parameters("api_key")
@sensitive_variables()
def list_models(request: HttpRequest) -> JsonResponse:
    if not is_superuser(request):
        raise PermissionDenied
    form = _UnsavedProvider(request.POST)
    if not form.is_valid():
        return JsonResponse({"models": [], "detail": _("Check the address and the key.")}, status=422)
    endpoint = form.endpoint()
    names = _names_in(async_to_sync(exchange.get_json)(endpoint, "/models"))
    # A server may repeat what it was sent, and the key must not come back to the page that way.
    names = [name for name in names if hide(endpoint.api_key, name) == name]
    return JsonResponse({"models": names, "detail": _in_words(len(names))})


def _names_in(document: Any) -> list[str]:
    """Most providers put the list under `data`. Together sends it bare."""
    entries = document.get("data") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        return []
    ids = (entry.get("id") for entry in entries[:_MOST_MODELS] if isinstance(entry, dict))
    return sorted({id for id in ids if isinstance(id, str) and 0 < len(id) <= _LONGEST_NAME})


def _in_words(count: int) -> str:
    if not count:
        return _("The provider listed no models. Check the address and the key, or type the name.")
    return ngettext("The provider lists %d model.", "The provider lists %d models.", count) % count
