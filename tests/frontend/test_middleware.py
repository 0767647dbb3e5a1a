import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from devices.models import Role
from tests.support.site import make_user

OPEN = ("/sign-in/", "/sign-out/")


def page_paths(resolver, prefix="/"):
    for entry in resolver.url_patterns:
        route = prefix + re.sub("<[^>]+>", "1", str(entry.pattern))
        if not isinstance(entry, URLResolver):
            yield route
        elif not route.startswith("/api/"):
            yield from page_paths(entry, route)


@pytest.fixture
def signed_in(client, db):
    client.force_login(make_user("ada", Role.VIEWER))
    return client


def test_every_page_needs_signing_in(client, db):
    paths = [path for path in page_paths(get_resolver()) if not path.startswith(OPEN)]
    assert "/nodes/" in paths
    for path in paths:
        for response in (client.get(path), client.post(path)):
            assert response.status_code == 401 or response.url.startswith("/sign-in/?next="), path


def test_htmx_is_told_to_reload_when_signed_out(client, db):
    assert client.get("/nodes/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


@pytest.mark.parametrize("path", ["/", "/sign-in/", "/nowhere/"])
def test_pages_forbid_inline_code_and_framing(signed_in, path):
    policy = signed_in.get(path)["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_forms_need_their_csrf_token(db):
    client = Client(enforce_csrf_checks=True)
    client.force_login(make_user("boss", Role.ADMINISTRATOR))
    assert client.post("/users/-/new/", {"name": "ada"}).status_code == 403
    assert client.post("/api/v1/users/", {"name": "ada"}, "application/json").status_code == 403
    token = client.get("/users/-/new/").context["csrf_token"]
    fields = {"name": "ada", "csrfmiddlewaretoken": token}
    foreign = {"Origin": "https://example.com"}
    assert client.post("/users/-/new/", fields, headers=foreign).status_code == 403
    assert client.post("/users/-/new/", fields).status_code == 302


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/users/", 403, "needs the administrator role"),
        ("/devices/none/", 404, "no such device"),
        ("/nodes/?q=%00", 400, "NUL"),
        ("/devices/a%00/", 400, "NUL"),
    ],
)
def test_refusals_become_error_pages(signed_in, path, status, words):
    response = signed_in.get(path)
    assert response.status_code == status
    assert words in response.text
