"""What the assistant can offer, and the superusers' default provider."""

from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_variables
from ninja import Router
from pydantic import BaseModel, Field

from ai import embedded, rest
from ai.core.errors import Invalid, NotAllowed, NotFound
from ai.models import Provider, choices
from ai.models.credentials import User
from ai.models.provider import validate_address, validate_key
from ai.web.api.shapes import Body

router = Router(tags=["Assistant: set-up"])


class _Superusers(rest.TokenOrSession):
    """This is authentication, and not a check in the view, so that others are refused before parsing."""

    def __call__(self, request: HttpRequest) -> User:
        user = super().__call__(request)
        if not getattr(user, "is_superuser", False):
            raise NotAllowed("Only superusers may see or change the provider.")
        return user


_superusers = _Superusers()


class Status(BaseModel):
    available: bool
    model: str | None


class Setup(Status):
    notice: str
    local: dict[str, Any] | None = Field(description="The embedded model's progress, while it is in use.")


class Model(BaseModel):
    id: str
    provider: str
    notice: str


class Models(BaseModel):
    data: list[Model]


class NewConfig(Body):
    api_base: str = Field(max_length=500)
    api_key: str | None = Field(
        None, repr=False, description="Left out, the stored key stays with its address."
    )
    model: str = Field(max_length=200)
    protocol: Literal["chat", "responses", "messages"] = "chat"


class Config(BaseModel):
    api_base: str
    model: str
    protocol: str
    api_key_set: bool
    api_key_masked: str | None


def setup_state() -> dict[str, Any]:
    first = next(iter(choices()), None)
    return {
        "available": first is not None,
        "model": first and first.id,
        "notice": first.provider.notice if first else "",
        "local": embedded.progress(),
    }


def model_rows() -> list[dict[str, str]]:
    return [
        {"id": each.id, "provider": each.provider.name, "notice": each.provider.notice} for each in choices()
    ]


@router.get("/status", response=Status)
def get_status(request: HttpRequest) -> Any:
    return setup_state()


@router.get("/setup", response=Setup)
def get_setup(request: HttpRequest) -> Any:
    return setup_state()


@router.get("/models", response=Models)
def list_models(request: HttpRequest) -> Any:
    return {"data": model_rows()}


@router.get("/config", response=Config, auth=_superusers)
def get_config(request: HttpRequest) -> Any:
    provider = Provider.objects.default()
    if provider is None:
        raise NotFound("No provider is set up yet. PUT one here, or add one in the admin.")
    return _config_out(provider)


@router.put("/config", response=Config, auth=_superusers)
@sensitive_variables()
def put_config(request: HttpRequest, config: NewConfig) -> Any:
    """Sets the default provider. It is not contacted."""
    address, key, model = config.api_base.strip(), (config.api_key or "").strip(), config.model.strip()
    _check("api_base", validate_address, address)
    _check("api_key", validate_key, key)
    if not model:
        raise Invalid("model: Name the model to use.")
    with transaction.atomic():
        provider = Provider.objects.default() or Provider(name="Default")
        provider.api_base, provider.model, provider.enabled, provider.is_default = address, model, True, True
        provider.protocol = config.protocol
        if key:
            provider.api_key = key
        provider.save()
    return _config_out(provider)


@router.delete("/config", response={204: None}, auth=_superusers)
def delete_config(request: HttpRequest) -> HttpResponse:
    if provider := Provider.objects.default():
        provider.delete()
    return HttpResponse(status=204)


@sensitive_variables()
def _check(field: str, validate: Any, value: str) -> None:
    try:
        validate(value)
    except ValidationError as error:
        raise Invalid(f"{field}: {error.messages[0]}") from None


def _config_out(provider: Provider) -> dict[str, Any]:
    masked = provider.masked_key
    return {
        "api_base": provider.api_base,
        "model": provider.model,
        "protocol": provider.protocol,
        "api_key_set": bool(masked),
        "api_key_masked": masked,
    }
