from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from controlplane.tasks.pruning import prune
from devices.access import SYSTEM, Scope, viewer_for_token
from devices.models import AuditEntry, Cluster, Role, RoleGrant, Token
from devices.teams.services import edits as teams
from tests.support.api import Api
from tests.support.site import make_user


@pytest.fixture
def lab(db):
    return Cluster.objects.create(name="lab")


def token_for(api, user, **fields):
    response = api.post("tokens/", {"name": "ci", "user": user, **fields})
    assert response.status_code == 201, response.content
    return response.json()


def using(token):
    return Api(headers={"Authorization": f"Bearer {token['secret']}"})


def test_a_users_life_is_audited_without_secrets(api, lab):
    assert api.post("users/", {"name": " Ada@example.com "}).json()["name"] == "ada@example.com"
    wanted = {"user": "ada@example.com", "role": "operator", "cluster": "lab", "namespace": "ml"}
    grant = api.post("grants/", wanted).json()
    assert api.post("grants/", grant).json() == grant
    assert api.get("users/ada@example.com/").json()["grants"] == [grant]
    token = token_for(api, "ada@example.com")
    assert viewer_for_token(token["secret"]).scopes == {Scope(Role.OPERATOR, lab.pk, "ml")}
    link = api.post("users/ada@example.com/sign-in-link/").json()["url"]
    assert Client().get(link).status_code == 302

    assert api.delete(f"grants/{grant['id']}/").status_code == 204
    assert api.delete(f"tokens/{token['id']}/").status_code == 204
    assert using(token).get("nodes/").status_code == 401
    assert api.patch("users/ada@example.com/", {"active": False}).json()["active"] is False
    assert api.delete("users/ada@example.com/").status_code == 204

    assert list(AuditEntry.objects.order_by("pk").values_list("action", flat=True)) == [
        *("user.create", "grant.create", "token.create", "user.link", "user.sign_in"),
        *("grant.delete", "token.revoke", "user.deactivate", "user.delete"),
    ]
    stored = str(list(AuditEntry.objects.values()))
    assert token["secret"] not in stored
    assert link.split("/")[-2] not in stored


def test_a_secret_is_neither_stored_nor_listed(api):
    secret = token_for(api, "")["secret"].removeprefix("slotboard_")
    assert secret not in str(list(Token.objects.values())) + api.get("tokens/").text


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("users/", {"name": "a/b"}, "name"),
        ("users/", {"name": "-"}, "name"),
        ("users/", {"name": "bootstrap"}, "name"),
        ("users/", {"name": "a" * 151}, "name"),
        ("grants/", {}, "user"),
        ("grants/", {"user": "nobody"}, "user"),
        ("grants/", {"group": ["a"]}, "group"),
        ("grants/", {"group": "g" * 256}, "group"),
        ("grants/", {"group": "g", "role": "root"}, "role"),
        ("grants/", {"group": "g", "cluster": "none"}, "cluster"),
        ("grants/", {"group": "g", "namespace": "ml"}, "cluster"),
        ("grants/", {"group": "g", "cluster": "lab", "namespace": "M L"}, "namespace"),
        ("grants/", {"group": "g", "team": "none"}, "team"),
        ("grants/", {"group": "g", "team": "t", "cluster": "lab"}, "team"),
        ("grants/", {"group": "g", "clusters": "lab"}, "clusters"),
        ("tokens/", {"name": "a", "read_only": True}, "read_only"),
        ("tokens/", {"name": "a" * 101}, "name"),
        ("tokens/", {"name": "a", "expires_in_days": 0}, "expires_in_days"),
        ("tokens/", {"name": "a", "expires_in_days": 10**30}, "expires_in_days"),
    ],
)
def test_bad_input_names_its_field(api, lab, path, body, field):
    response = api.post(path, ({"role": "viewer"} if path == "grants/" else {}) | body)
    assert response.status_code == 400
    assert list(response.json()["fields"]) == [field]


def test_others_see_only_themselves_and_change_nothing(api, api_as, lab):
    local, boss = api_as(Role.ADMINISTRATOR, lab), api.user.username
    assert [user["name"] for user in local.results("users/")] == [local.user.username]
    for kind in ("grants", "tokens"):
        assert {row["user"] for row in local.results(f"{kind}/")} == {local.user.username}
    refused = [
        local.post("users/", {"name": "new"}),
        local.patch(f"users/{boss}/", {"active": False}),
        local.delete(f"users/{boss}/"),
        local.post(f"users/{boss}/sign-in-link/"),
        local.post("grants/", {"user": local.user.username, "role": "administrator"}),
        local.delete(f"grants/{api.user.grants.get().pk}/"),
        local.post("tokens/", {"name": "longer-lived"}),
    ]
    assert {response.status_code for response in refused} == {403}
    assert local.delete(f"tokens/{api.user.tokens.get().pk}/").status_code == 404


def test_administrators_cannot_lock_themselves_out(api):
    me = api.user.username
    for response in (
        api.delete(f"grants/{api.user.grants.get().pk}/"),
        api.patch(f"users/{me}/", {"active": False}),
        api.delete(f"users/{me}/"),
    ):
        assert (response.status_code, response.json()["code"]) == (409, "lockout")
    assert api.post("users/", {"name": "still-in-charge"}).status_code == 201


def test_a_token_has_only_what_both_it_and_its_user_allow(api, lab):
    edge = Cluster.objects.create(name="edge")
    team = teams.create(SYSTEM, teams.Draft("vision", namespaces=[("lab", "ml")]))
    ada = make_user("ada", Role.ADMINISTRATOR, team=team)
    RoleGrant.objects.create(user=ada, role=Role.VIEWER, cluster=edge)

    def viewer(user="ada", **limits):
        return viewer_for_token(token_for(api, user, **limits)["secret"])

    capped = viewer(role="operator")
    assert capped.scopes == {Scope(Role.OPERATOR, lab.pk, "ml"), Scope(Role.VIEWER, edge.pk)}
    assert capped.teams == {(team.pk, Role.OPERATOR)}
    assert viewer(cluster="lab").scopes == {Scope(Role.ADMINISTRATOR, lab.pk, "ml")}
    assert not viewer(cluster="lab").teams
    assert not viewer(cluster="lab", namespace="other").scopes
    assert viewer(cluster="edge", namespace="a").scopes == {Scope(Role.VIEWER, edge.pk, "a")}
    assert viewer("", cluster="lab").scopes == {Scope(Role.ADMINISTRATOR, lab.pk)}


def test_a_narrowed_token_has_no_say_over_its_account(api):
    token = token_for(api, "", role="viewer")
    assert using(token).post("tokens/", {"name": "wider"}).status_code == 403
    assert using(token).results("tokens/") == []


def test_tokens_expire_and_are_forgotten_later(api):
    token, lasting = token_for(api, ""), token_for(api, "", expires_in_days=None)
    row = Token.objects.filter(pk=token["id"])
    assert round((row.get().expires_at - timezone.now()) / timedelta(1)) == 90
    row.update(expires_at=timezone.now())
    prune()
    assert using(token).get("nodes/").status_code == 401
    assert api.get(f"tokens/{token['id']}/").json()["expired"]
    row.update(expires_at=timezone.now() - timedelta(31))
    prune()
    assert not row.exists()
    assert using(lasting).get("nodes/").status_code == 200


def test_the_bootstrap_token_must_name_a_user(db, settings):
    settings.BOOTSTRAP_TOKEN = "b" * 32
    bootstrap = using({"secret": settings.BOOTSTRAP_TOKEN})
    assert list(bootstrap.post("tokens/", {"name": "ci"}).json()["fields"]) == ["user"]
    bootstrap.post("users/", {"name": "ci"})
    assert token_for(bootstrap, "ci")["user"] == "ci"
