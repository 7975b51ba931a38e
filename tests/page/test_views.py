"""The HTML that the server sends: who gets it, what it costs, and that all of it can be translated."""

import re
from html.parser import HTMLParser

import pytest
from django.contrib.auth.models import AnonymousUser, Group
from django.db import connection
from django.template import RequestContext, Template, TemplateSyntaxError
from django.test.utils import CaptureQueriesContext
from django.utils import translation

from ai.core.parts import TextPart
from ai.models import Message, Thread, Turn

pytestmark = pytest.mark.django_db


@pytest.fixture
def person(client, django_user_model):
    person = django_user_model.objects.create_user("ada")
    client.force_login(person)
    return person


def thread_of(owner, turns):
    thread, parent = Thread.objects.create(owner=owner, title="1", turn_count=turns), None
    for number in range(1, turns + 1):
        fields = {"status": "completed", "ended": thread.created, "parent": parent}
        parent = Turn.objects.create(thread=thread, user=owner, number=number, **fields)
        for role in ("user", "assistant"):
            Message.of(parent.pk, role, [TextPart("</script>")]).save()
    return thread


def render_tag(rf, user, arguments="", **context):
    request = rf.get("/")
    request.user = user
    return Template(f"{{% load ai %}}{{% ai_panel {arguments} %}}").render(RequestContext(request, context))


def test_a_stranger_is_sent_to_the_sites_login_page_and_gets_no_panel(client, rf, settings):
    settings.LOGIN_URL = "/enter/"
    assert client.get("/?thread=1").url == "/enter/?next=/%3Fthread%3D1"
    assert client.get("/panel/").status_code == 401
    assert render_tag(rf, AnonymousUser()).strip() == ""


def test_someone_elses_thread_looks_like_a_missing_one(client, person, django_user_model):
    theirs = thread_of(django_user_model.objects.create_user("bob"), 1)
    for thread in (theirs.pk, "missing", "%00"):
        response = client.get(f"/?thread={thread}")
        assert (response.status_code, response.context["state"]["turns"]) == (404, None)
        assert client.get(f"/panel/?thread={thread}").context["state"]["turns"] is None


def test_the_page_takes_the_same_few_queries_however_much_is_stored(client, person):
    counts = []
    for size in (1, 60):
        for _ in range(size):
            thread_of(person, 0)
        thread = thread_of(person, size)
        with CaptureQueriesContext(connection) as queries:
            client.get(f"/?thread={thread.pk}")
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 12


def test_stored_text_cannot_close_the_script_that_carries_it(client, person):
    html = client.get(f"/?thread={thread_of(person, 1).pk}&about=</script>").text
    assert html.count("</script>") == html.count("<script")


def test_the_tag_takes_text_or_an_object_and_names_a_wrong_argument(rf, person):
    group = Group.objects.create(name='"Night" shift')
    assert 'data-context="ticket 7"' in render_tag(rf, person, 'context="ticket 7"')
    described = f'data-context="group {group.pk}: &quot;Night&quot; shift"'
    assert described in render_tag(rf, person, "context=group", group=group)
    assert 'data-context=""' in render_tag(rf, person, "context=undefined")
    with pytest.raises(TemplateSyntaxError, match="not contxt"):
        render_tag(rf, person, "contxt=1")


def test_the_chat_page_gets_no_panel_from_a_base_template_that_holds_the_tag(client, person):
    request = client.get("/").wsgi_request
    assert Template("{% load ai %}{% ai_panel %}").render(RequestContext(request)).strip() == ""


class Words(HTMLParser):
    """All that a person can read or hear in some HTML."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(re.sub(r"<script.*?</script>", "", html, flags=re.DOTALL))

    def handle_starttag(self, tag, attrs):
        self.found += [value for name, value in attrs if name in ("aria-label", "title", "placeholder")]

    def handle_data(self, data):
        self.found += data.split()


def test_every_word_goes_through_translation(client, person, rf, settings, monkeypatch):
    settings.AI_BASE_TEMPLATE = "ai/base.html"
    monkeypatch.setattr(translation._trans, "gettext", lambda message: "§")
    for html in (client.get("/").text, client.get("/panel/").text, render_tag(rf, person)):
        assert set(Words(html).found) == {"§"}
