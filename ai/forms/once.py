"""A form that arrives again with the same key and fields is not handled again. It gets the first answer."""

import base64
import json
import time
from datetime import timedelta
from http.cookies import SimpleCookie

from cryptography.fernet import Fernet
from django.contrib import messages
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables
from pydantic import BaseModel

from ai.models import db
from ai.models.credentials import FormKey

KEY_FIELD = "form_key"
REMEMBERED = timedelta(days=1)
REPLAYED_SECONDS = 60  # Later, what the first answer said may no longer be true.
PATIENCE_SECONDS = 60
# A form that changed something answers with a redirect, or with a page that has one of these.
_DONE_MARKS = (b" data-shown-once", b'id="django-admin-popup-response-constants"')


def user_id(request: HttpRequest) -> str:
    return str(request.user.pk) if request.user.is_authenticated else ""


class _Answer(BaseModel):
    given: float
    location: str
    page: str  # Empty for a redirect.
    cookies: list[str]
    browser: list[str]  # Its CSRF secret before and after, since signing in changes that.


class Submission:
    @sensitive_variables()
    def __init__(self, request: HttpRequest) -> None:
        self._request = request
        self._browser = request.META.get("CSRF_COOKIE", "")
        self._is_first = False
        self._cookies: list[str] = []
        fields = [field for field in request.POST.lists() if field[0] != "csrfmiddlewaretoken"]
        files = [(file.name, file.size) for _name, each in request.FILES.lists() for file in each]
        sent = json.dumps([request.get_full_path(), fields, files])
        derived = salted_hmac("ai.forms", sent, algorithm="sha512").digest()
        self._digest, self._cipher = derived[:32].hex(), Fernet(base64.urlsafe_b64encode(derived[32:]))
        self._row = FormKey.objects.filter(pk=self._digest)

    def begin(self) -> HttpResponse | None:
        """None if the view is to handle the form. A repeat waits here until the first has been answered."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < give_up:
            if (first := self._row.first()) is None and self._claim():
                return None
            if first and first.answer:
                return self._repeat(first)
            db.release_pooled()
            time.sleep(0.05)
        notice = _("This form was sent before, and has had no answer yet. Check whether it took effect.")
        page = self._request.headers.get("Referer", "")
        is_ours = url_has_allowed_host_and_scheme(page, self._request.get_host())
        return self._turn_away(page if is_ours else "/", notice)

    @sensitive_variables()
    def end(self, response: HttpResponse) -> None:
        for cookie in self._cookies:
            response.cookies.update(SimpleCookie(cookie))
        if not self._is_first:
            return
        is_redirect = response.status_code in (302, 303)
        page = b"" if is_redirect or response.streaming else response.content
        # A redirect of someone who is not signed in leads to the sign-in page, and nothing was done.
        if not user_id(self._request) or not (is_redirect or any(mark in page for mark in _DONE_MARKS)):
            self.forget()
            return
        answer = _Answer(
            given=time.time(),
            location=response.get("Location", self._request.get_full_path()),
            page=page.decode(response.charset),
            cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            browser=[self._browser, self._request.META.get("CSRF_COOKIE", "")],
        )
        self._row.update(answer=self._cipher.encrypt(answer.model_dump_json().encode()).decode())

    def forget(self) -> None:
        """The form changed nothing, so it may be sent again."""
        if self._is_first:
            self._row.delete()

    def _claim(self) -> bool:
        FormKey.objects.filter(created__lt=timezone.now() - REMEMBERED).delete()
        try:
            with transaction.atomic():
                FormKey.objects.create(digest=self._digest, sender=user_id(self._request))
        except IntegrityError:
            return False
        self._is_first = True
        return True

    @sensitive_variables()
    def _repeat(self, first: FormKey) -> HttpResponse:
        answer = _Answer.model_validate_json(self._cipher.decrypt(first.answer))
        if not self._may_replay(first, answer):
            return self._turn_away(answer.location, _("This form was sent before, so it was not sent again."))
        self._cookies = answer.cookies  # They are set last, or the session middleware would overwrite them.
        response = HttpResponse(answer.page) if answer.page else HttpResponseRedirect(answer.location)
        add_never_cache_headers(response)
        return response

    def _may_replay(self, first: FormKey, answer: _Answer) -> bool:
        if time.time() - answer.given > REPLAYED_SECONDS or self._browser not in filter(None, answer.browser):
            return False
        if not answer.page:
            return True
        # The page shows a secret, which a later form may have revoked.
        later = FormKey.objects.filter(sender=first.sender, created__gt=first.created).exclude(answer="")
        return first.sender == user_id(self._request) and not later.exists()

    def _turn_away(self, location: str, notice: str) -> HttpResponse:
        messages.warning(self._request, notice, fail_silently=True)
        return HttpResponseRedirect(location)
