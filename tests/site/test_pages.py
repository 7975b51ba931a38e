"""What every page has: a strict policy, a language, and errors that say what to do."""

import re

import pytest
from django.test import Client

from fluksio.error_views import server_error

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("path", ["/", "/flows/", "/accounts/invite/", "/admin/", "/nowhere/"])
def test_a_page_allows_no_inline_code_and_no_other_host(boss, signed_in, path):
    policy = signed_in(boss).get(path)["Content-Security-Policy"]
    assert "script-src 'self'" in policy
    assert not re.search(r"unsafe|\*|https?:(?!//testserver)", policy)


def test_a_page_follows_the_browsers_language_and_its_direction(client):
    page = client.get("/accounts/login/", headers={"Accept-Language": "ar"})
    assert '<html lang="ar" dir="rtl">' in page.text
    assert page["Content-Language"] == "ar" and "Accept-Language" in page["Vary"]
    assert '<html lang="en" dir="ltr">' in client.get("/accounts/login/").text


def test_a_missing_page_is_html_and_a_missing_route_is_the_apis_json(client):
    assert "There is nothing here" in client.get("/nowhere/").text
    missing = client.get("/api/v1/nowhere")
    assert (missing.status_code, missing.json()["code"]) == (404, "not_found")


def test_an_unknown_host_is_told_of_allowed_hosts(client):
    refused = client.get("/accounts/login/", headers={"Host": "elsewhere.test"})
    assert refused.status_code == 400 and "ALLOWED_HOSTS" in refused.text


def test_a_refused_form_says_why():
    client = Client(enforce_csrf_checks=True)
    assert "reload the page" in client.post("/accounts/login/").text
    assert "BEHIND_PROXY" in client.post("/accounts/login/", headers={"Origin": "https://testserver"}).text


def test_the_page_for_a_crash_needs_no_database(rf, django_assert_num_queries):
    with django_assert_num_queries(0):
        page = server_error(rf.get("/"))
    assert page.status_code == 500 and "Something went wrong" in page.text
