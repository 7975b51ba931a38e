"""The base of the forms that accept a key but never show one again."""

from typing import ClassVar

from django import forms
from django.utils.translation import gettext_lazy as _

from ai.models.provider import validate_key


def key_field() -> forms.CharField:
    return forms.CharField(
        label=_("Key"),
        required=False,
        validators=[validate_key],
        # "new-password" keeps the browser from filling in the superuser's own password.
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password", "class": "vTextField"}),
        help_text=_("Leave it empty for a server that needs none."),
    )


class KeyForm(forms.ModelForm):  # type: ignore[type-arg]
    key_name: ClassVar[str]  # The name under which a subclass has its `key_field()`.

    remove_key = forms.BooleanField(label=_("Remove the stored key"), required=False)

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get(self.key_name) and self.cleaned_data.get("remove_key"):
            self.add_error("remove_key", _("Enter a new key or remove the stored one, not both."))

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and self.errors and self.cleaned_data.get(self.key_name):
            # The form is shown again with an empty key field, so a second save would silently lose the key.
            self.add_error(self.key_name, _("Enter the key again: it is never sent back to the browser."))
