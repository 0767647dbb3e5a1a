"""What holds for every route, including those added later."""

import json
import re

import pytest
import yaml
from django.core.management import call_command
from django.db import OperationalError
from drf_spectacular.generators import SchemaGenerator
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.test import APIRequestFactory, force_authenticate

from controlplane.api.core import bodies
from controlplane.api.core.views import ListRoutes, Routes
from controlplane.api.urls import ROUTES, urlpatterns
from devices.access import SYSTEM
from devices.core.listing import Row
from devices.models import Role, Token
from tests.support.api import Api

LISTS = [prefix for prefix, routes in ROUTES.items() if issubclass(routes, ListRoutes)]


@pytest.fixture(scope="module")
def operations():
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    return [(verb.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for verb in paths[path]]


@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer ", "Bearer é", "Basic eDp4"])
def test_no_route_is_open(db, operations, header):
    stranger = Api(headers={"Authorization": header} if header else {})
    for verb, path in [*operations, ("GET", "schema/"), ("GET", "no-such-route/")]:
        response = stranger.generic(verb, path)
        assert response.status_code == 401, (verb, path)
        assert response.json()["code"] == "unauthenticated"
        assert response["WWW-Authenticate"] == "Bearer"
    assert stranger.get("docs/").status_code == 302


def test_the_schema_has_every_route(operations):
    actions = [getattr(pattern.callback, "actions", {}) for pattern in urlpatterns]
    assert len(operations) == sum(len(verbs.keys() - {"head"}) for verbs in actions)


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema")


def test_the_schema_is_served_as_json_and_yaml(api):
    schema = api.get("schema/").json()

    assert yaml.safe_load(api.get("schema/?format=yaml").content) == schema
    parameters = schema["paths"]["/api/v1/slots/"]["get"]["parameters"]
    assert {"cluster", "node", "resource", "device", "limit"} <= {p["name"] for p in parameters}
    assert "holders" in schema["components"]["schemas"]["Slot"]["required"]


def test_a_session_reads_but_needs_a_csrf_token_to_write(api):
    browser = Api(enforce_csrf_checks=True)
    browser.force_login(api.user)

    assert browser.get("nodes/", headers={"Accept": "text/html"}).json()["results"] == []
    refused = browser.post("jobs/x/cancel/")
    assert (refused.status_code, refused.json()["code"]) == (403, "forbidden")


def test_a_revoked_token_does_not_fall_back_on_the_session(api):
    api.force_login(api.user)
    Token.objects.all().delete()

    assert api.get("nodes/").status_code == 401


@pytest.mark.parametrize("prefix", LISTS)
@pytest.mark.slow
def test_no_parameter_breaks_a_list(api, api_as, prefix):
    names = [*ROUTES[prefix].listing.filters.base_filters, "limit", "cursor"]
    for client in (api, api_as(Role.VIEWER)):
        for name in names:
            for value in ("\0", "9" * 30, "x" * 5000, "-1", "'%_\\\"", "é", "true"):
                response = client.get(f"{prefix}/", {name: value})
                assert response.status_code in (200, 400), (name, value)


def test_a_missing_object_is_a_404_on_every_route(api, operations):
    for verb, path in operations:
        if verb == "GET" and "/x/" in path:
            response = api.get(path)
            assert (response.status_code, response.json()["code"]) == (404, "not_found"), path


def test_a_route_without_a_dry_run_refuses_one_instead_of_acting(api, fleet):
    refused = api.delete("clusters/lab/?dry_run=true")

    assert (refused.status_code, list(refused.json()["fields"])) == (400, ["dry_run"])
    assert api.get("clusters/lab/").status_code == 200
    assert api.delete("clusters/lab/?dry_run=false").status_code == 204


def test_a_misspelt_field_changes_nothing_but_an_object_can_be_sent_back_whole(api, fleet):
    assert api.patch("clusters/lab/", {"pause": True}).status_code == 400
    assert api.post("teams/", {"name": "vision", "limit": {"a.io/gpu": 1}}).status_code == 400

    team = api.post("teams/", {"name": "vision"}).json()
    assert api.put("teams/vision/", team | {"mode": "warn"}).json()["mode"] == "warn"


def test_a_wrong_method_is_an_error_like_any_other(api):
    assert api.delete("slots/").json()["code"] == "method_not_allowed"


class Thing(Row, frozen=True):
    expected: str | None
    version: int


class Part(serializers.Serializer):
    size = serializers.IntegerField()


class Shape(serializers.Serializer):
    a = serializers.JSONField(required=False)
    parts = serializers.DictField(child=Part(), required=False)
    error = serializers.ChoiceField(["database", "bug"], required=False)


class Things(Routes):
    version_field = "version"

    def create(self, request):
        if error := self.body(Shape).get("error"):
            raise {"database": OperationalError, "bug": KeyError}[error]("private")
        return Response(Thing(self.expected_version(), 7))


def send(body, content_type="application/json", **headers):
    request = APIRequestFactory().post("/", body, content_type=content_type, headers=headers)
    force_authenticate(request, token=SYSTEM)
    response = Things.as_view({"post": "create"})(request).render()
    return response, json.loads(response.content)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "cannot be read"),
        (b'{"a": "\xff"}', 400, "cannot be read"),
        (rb'{"a": "\ud800"}', 400, "cannot be read"),
        (b'{"a": 1e999}', 400, "cannot be read"),
        (b"[]", 400, "JSON object"),
        (rb'{"a": [{"\u0000": 1}]}', 400, "NUL"),
        (b'{"a":' * 65 + b"1" + b"}" * 65, 400, "nested"),
        (b"[" * 100_000, 400, "nested"),
        (b" " * (bodies.MAX_BYTES + 1), 413, "2 MiB"),
        (b'{"parts": {"a": {"size": "big"}}}', 400, "parts.a.size: A valid integer"),
        (b'{"prats": {}}', 400, "prats: There is no such field"),
        (b'{"error": "database"}', 503, "Try again"),
        (b'{"error": "bug"}', 500, "its log"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(body, status, words):
    response, error = send(body)

    assert response.status_code == status
    assert words in error["detail"]
    assert "private" not in error["detail"]


def test_a_body_may_have_a_byte_order_mark_and_reach_the_depth_limit():
    assert send(b"\xef\xbb\xbf" + b'{"a":' * 64 + b"1" + b"}" * 64)[0].status_code == 200


def test_a_form_body_is_refused():
    response, error = send(b"a=1", "application/x-www-form-urlencoded")

    assert (response.status_code, error["code"]) == (415, "unsupported_media_type")


@pytest.mark.parametrize(
    ("header", "expected"), [('"6"', "6"), ('W/"6"', "6"), ("6", "6"), ("*", None)]
)
def test_versions_travel_as_etags(header, expected):
    response, thing = send(b"{}", **{"If-Match": header})

    assert (response["ETag"], thing["expected"]) == ('"7"', expected)


def test_an_error_lists_the_first_faults_and_counts_the_rest(api):
    refused = api.post("teams/", {"name": "ml", "namespaces": [{}] * 500})

    assert refused.json()["detail"].endswith("And 980 more.")
    assert len(refused.content) < 5000
