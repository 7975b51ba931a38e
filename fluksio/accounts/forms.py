"""Forms for signing in, inviting and choosing a password."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.utils.translation import gettext_lazy as _

from fluksio.accounts.models import User

PASSWORD_HELP = _("At least 8 characters, and not a common password.")
AGAIN = _("The same again")


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": _("That name and password do not match. Capital letters count in both."),
    }


class SetupForm(auth_forms.UserCreationForm):  # type: ignore[type-arg]
    """Creates the first superuser."""

    class Meta:
        model = User
        fields = ["username"]
        field_classes = {"username": auth_forms.UsernameField}
        help_texts = {"username": ""}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, instance=User(is_staff=True, is_superuser=True), **kwargs)
        _shorten_help(self.fields["password1"], self.fields["password2"])


class NewPasswordForm(auth_forms.SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _shorten_help(self.fields["new_password1"], self.fields["new_password2"])


class ChangePasswordForm(NewPasswordForm, auth_forms.PasswordChangeForm):
    pass


def _shorten_help(password: forms.Field, again: forms.Field) -> None:
    """Replaces Django's list of every password rule. If a rule is broken, the error names it."""
    password.help_text, again.help_text, again.label = PASSWORD_HELP, "", AGAIN


class InvitationForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username", "groups", "is_superuser"]
        field_classes = {"username": auth_forms.UsernameField}
        widgets = {"groups": forms.CheckboxSelectMultiple, "username": forms.TextInput({"autofocus": True})}
        labels = {"is_superuser": _("Superuser")}
        help_texts = {
            "username": _("The name that they will sign in with."),
            "groups": _("Flow editors may change flows. Everyone can chat, and read and run them."),
            "is_superuser": _("May do everything, including choosing the model and inviting others."),
        }

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError(_("That name is taken."), code="unique")
        return name

    def save(self, commit: bool = True) -> User:
        user: User = self.instance
        user.is_staff = user.is_superuser
        user.set_unusable_password()
        super().save(commit)
        return user
