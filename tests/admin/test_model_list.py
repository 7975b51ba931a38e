import logging

import pytest
from django.test import Client

from ai.admin.provider_form import AZURE_PLACEHOLDER
from ai.models import Provider

KEY = "sk-test-abcdef123456"
MODELS = "/admin/ai/provider/models/"


@pytest.mark.parametrize(
    ("document", "models"),
    [
        ({"data": [{"id": "b"}, {"id": "a"}, {"id": "a"}]}, ["a", "b"]),
        ([{"id": "a"}, {"id": 1}, {"id": ""}, {"id": "x" * 201}, "b"], ["a"]),
        ({"data": [{"id": "a"}, {"id": f"you sent {KEY}"}]}, ["a"]),
        ({"data": "none"}, []),
    ],
)
def test_the_listed_models_are_offered(superuser, serving, document, models):
    serving.documents["/v1/models"] = document
    answer = superuser.post(MODELS, {"api_base": serving.url, "api_key": KEY, "protocol": "messages"})
    assert answer.json()["models"] == models and serving.gets[0]["x-api-key"] == KEY


def test_a_refusal_gives_no_models_and_never_the_key(superuser, serving, caplog):
    caplog.set_level(logging.DEBUG)
    answer = superuser.post(MODELS, {"api_base": serving.url, "api_key": KEY})
    assert "type the name" in answer.json()["detail"] and KEY not in answer.text + caplog.text


@pytest.mark.parametrize(
    ("stored_for", "fields", "sent"),
    [
        ("{url}/other", {}, f"Bearer {KEY}"),
        ("{url}", {"api_key": "new"}, "Bearer new"),
        ("{url}", {"remove_key": "on"}, None),
        ("https://one.example/v1", {}, None),
        ("http://127.0.0.1:1/v1", {}, None),
    ],
)
def test_the_stored_key_goes_only_to_its_own_server(superuser, serving, stored_for, fields, sent):
    stored = Provider.objects.create(
        name="Main", api_base=stored_for.format(url=serving.url), model="m", api_key=KEY
    )
    superuser.post(MODELS, {"api_base": serving.url, "provider": stored.pk, **fields})
    assert [headers["authorization"] for headers in serving.gets] == [sent]


def test_a_question_that_the_form_would_refuse_goes_nowhere(superuser, serving):
    for fields in [
        {"api_base": serving.url.removeprefix("http://")},
        {"api_base": f"{serving.url}/{AZURE_PLACEHOLDER}"},
        {"api_key": f"{KEY}é"},
        {"protocol": "other"},
        {"provider": "x"},
    ]:
        answer = superuser.post(MODELS, {"api_base": serving.url} | fields)
        assert answer.status_code == 422 and KEY not in answer.text
    assert not serving.gets


def test_only_a_superusers_post_with_a_csrf_token_asks(superuser, mighty_staff, serving):
    question, tokenless = {"api_base": serving.url}, Client(enforce_csrf_checks=True)
    tokenless.force_login(superuser.user)
    answers = [client.post(MODELS, question) for client in (Client(), mighty_staff, tokenless)]
    assert [answer.status_code for answer in answers] == [302, 403, 403]
    assert superuser.get(MODELS, question).status_code == 405 and not serving.gets
