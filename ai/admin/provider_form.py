"""The provider form, and its presets."""

from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from ai.admin.key_form import KeyForm, key_field
from ai.models.provider import Provider


class Preset(NamedTuple):
    name: str
    address: str
    protocol: str = Provider.Protocol.CHAT
    context_tokens: int | None = None


AZURE_PLACEHOLDER = "YOUR-RESOURCE"

# The addresses of common providers, from their documentation.
PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1", Provider.Protocol.RESPONSES),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", Provider.Protocol.MESSAGES),
    "gemini": Preset("Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "azure": Preset(
        "Azure OpenAI", f"https://{AZURE_PLACEHOLDER}.openai.azure.com/openai/v1", Provider.Protocol.RESPONSES
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1"),
    "mistral": Preset("Mistral", "https://api.mistral.ai/v1"),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com"),
    "xai": Preset("xAI", "https://api.x.ai/v1"),
    "together": Preset("Together", "https://api.together.ai/v1"),
    # Ollama silently cuts a prompt that is too long, so its context size cannot be learned from errors.
    "ollama": Preset("Ollama", "http://localhost:11434/v1", context_tokens=4096),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1"),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1"),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1"),
    "litellm": Preset("LiteLLM", "http://localhost:4000/v1"),
}


def refuse_placeholder(address: str) -> None:
    if AZURE_PLACEHOLDER in address:
        message = _("Replace %(word)s with the name of your Azure resource.")
        raise ValidationError(message, params={"word": AZURE_PLACEHOLDER})


class _PresetSelect(forms.Select):
    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        if preset := PRESETS.get(value):
            option["attrs"] |= {
                "data-address": preset.address,
                "data-protocol": preset.protocol,
                "data-context": preset.context_tokens or "",
            }
        return option


class ProviderForm(KeyForm):
    key_name = "api_key"

    preset = forms.ChoiceField(
        label=_("Preset"),
        choices=[("", _("Other")), *((key, preset.name) for key, preset in PRESETS.items())],
        required=False,
        widget=_PresetSelect,
        help_text=_("Fills in the address and the protocol."),
    )
    protocol = forms.ChoiceField(
        label=_("Protocol"),
        choices=[("", _("As the preset says")), *Provider.Protocol.choices],
        required=False,
        help_text=_("Without a preset it is Chat Completions, which most servers speak."),
    )
    api_key = key_field()

    class Media:
        js = ("ai/admin/provider.js",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.sealed_key:
            self.fields["api_key"].help_text = _(
                "Leave it empty to keep the stored key. "
                "That is dropped if the address moves to another scheme, host or port."
            )
        known = (key for key, preset in PRESETS.items() if preset.address == self.instance.api_base)
        self.initial.setdefault("preset", next(known, ""))
        if self.is_bound and (preset := PRESETS.get(self.data.get("preset", ""))):
            self._fill_from(preset)

    def _fill_from(self, preset: Preset) -> None:
        """provider.js fills these fields from the preset. This does the same without JavaScript."""
        data = self.data = self.data.copy()  # type: ignore[attr-defined]
        values = {"name": preset.name, "api_base": preset.address}
        if not data.get("api_base") and preset.address != self.instance.api_base:
            values["context_tokens"] = str(preset.context_tokens or "")
            if self.instance.pk and data.get("protocol", self.instance.protocol) == self.instance.protocol:
                data["protocol"] = ""  # It was the protocol of the old address.
        if "protocol" in data or not self.instance.pk:
            values["protocol"] = preset.protocol
        for name, value in values.items():
            data[name] = data.get(name) or value

    def clean_api_base(self) -> str:
        address: str = self.cleaned_data["api_base"]
        refuse_placeholder(address)
        return address

    def save(self, commit: bool = True) -> Provider:
        if self.cleaned_data.get("api_key") or self.cleaned_data.get("remove_key"):
            self.instance.api_key = self.cleaned_data["api_key"]
        provider: Provider = super().save(commit)
        return provider
