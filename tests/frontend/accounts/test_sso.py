from datetime import timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed

from devices.access import SYSTEM, Scope, viewer_for
from devices.errors import Conflict
from devices.models import AuditEntry, Membership, Role
from devices.people.services import grants, users
from devices.teams.services import edits as teams
from frontend.accounts import links, sso
from tests.support.browser import screenshot
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, PASSWORD, IdentityProvider
from tests.support.processes import free_port
from tests.support.site import make_user

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory):
    provider = IdentityProvider(tmp_path_factory.mktemp("provider"))
    yield provider
    provider.process.kill()


@pytest.fixture
def provider(running_provider, site, settings):
    settings.OIDC_ISSUER = running_provider.issuer
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
    sso._client.cache_clear()
    grants.create(SYSTEM, group="staff", role="viewer")
    running_provider.says(preferred_username="Ada", groups=["staff"])
    return running_provider


@pytest.fixture
def web(site):
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False, timeout=60) as web:
        yield web


def sign_in(web, destination="/account/"):
    web.cookies.clear()
    form = web.get("/sign-in/sso/", params={"next": destination})
    return web.post(form.url, data={"username": "someone", "password": PASSWORD})


def signed_in(web):
    return web.get("/account/").url.path == "/account/"


def ada():
    return viewer_for(User.objects.get(username="ada"))


def test_groups_become_roles_and_teams(provider, web, fleet):
    team = teams.create(SYSTEM, teams.Draft("vision", namespaces=[("lab", "training")]))
    grants.create(SYSTEM, group="/ml/Vision Lab", role="operator", team="vision")
    grants.create(SYSTEM, group="others", role="administrator")
    provider.says(preferred_username="Ada", groups=["staff", "/ml/Vision Lab", 7, "a\0b"])

    assert sign_in(web).url.path == "/account/"

    assert ada().scopes == {Scope(Role.VIEWER), Scope(Role.OPERATOR, fleet.cluster.pk, "training")}
    assert ada().teams == {(team.pk, Role.OPERATOR)}
    assert AuditEntry.objects.get(action="user.sign_in").after["method"] == "sso"
    assert Session.objects.get().expire_date <= timezone.now() + sso.SINGLE_SIGN_ON_LASTS
    with pytest.raises(Conflict):
        users.set_password(ada(), User.objects.get(username="ada"), "a way round the provider")
    with pytest.raises(Conflict):
        users.allow_link(SYSTEM, "ada")


def test_leaving_a_group_takes_its_role_and_closes_sockets(provider, web, site):
    sign_in(web)
    with site.socket("/api/v1/watch/slots/", session=web.cookies["slotboard_session"]) as socket:
        socket.recv(30)
        provider.says(preferred_username="renamed", groups=[])
        refused = sign_in(web)
        with pytest.raises(ConnectionClosed):
            socket.recv(30)
    assert (refused.status_code, signed_in(web)) == (403, False)
    assert "ada has no role yet" in refused.text
    assert not ada().scopes


def test_a_token_without_groups_is_named_as_the_cause(provider, web):
    provider.says(preferred_username="ada", _claim_names={"groups": "src1"})
    assert "is in too many groups: Entra ID lists at most 200" in sign_in(web).text
    provider.says(preferred_username="ada")
    assert "token has no `groups` claim, so no group" in sign_in(web).text


def test_memberships_lapse_without_a_sign_in(provider, web):
    sign_in(web)
    assert ada().scopes
    Membership.objects.update(confirmed_at=timezone.now() - timedelta(days=31))
    assert not ada().scopes


def test_the_admin_group_needs_no_grant_and_no_first_link(provider, web, settings):
    settings.OIDC_ADMIN_GROUP = "platform"
    provider.says(preferred_username="ada", groups="platform")
    assert sign_in(web, "/users/").status_code == 200
    assert links.first_sign_in_path() == "/sign-in/"


def test_groups_can_be_nested_or_only_in_userinfo(provider, web, settings):
    settings.OIDC_GROUPS_CLAIM = "realm_access.roles"
    provider.says(email="ada@example.com", userinfo={"realm_access": {"roles": ["staff"]}})
    assert "ada@example.com" in sign_in(web).text
    assert signed_in(web)


@pytest.mark.parametrize("name", ["boss", "admin", "bootstrap"])
def test_a_name_never_leads_to_anothers_account(provider, web, name):
    make_user("boss", Role.ADMINISTRATOR)
    provider.says(preferred_username=name, groups=["staff"])
    assert sign_in(web, "/users/").status_code == 403
    assert Membership.objects.get().user.username.startswith(f"{name}-")


def test_a_deactivated_user_stays_out(provider, web):
    sign_in(web)
    users.set_active(SYSTEM, "ada", False)
    assert not signed_in(web)
    assert "deactivated" in sign_in(web).text
    assert not signed_in(web)


@pytest.mark.parametrize(
    "claim", [{"iss": "https://example.com"}, {"aud": "other"}, {"nonce": "old"}, {"exp": 1}]
)
def test_an_id_token_meant_otherwise_is_refused(provider, web, claim):
    provider.says(groups=["staff"], **claim)
    assert sign_in(web).status_code == 403
    assert not User.objects.exists()


def test_an_id_token_needs_the_providers_signature(provider, web):
    sign_in(web)
    client = sso._client(provider.issuer, CLIENT_ID, CLIENT_SECRET, "profile email")
    (key,) = client.server_metadata["jwks"]["keys"]
    key["n"] = key["n"][:50] + key["n"][50:100][::-1] + key["n"][100:]
    assert sign_in(web).status_code == 403


@pytest.mark.parametrize("query", ["", "code=x&state=y", "error=denied&error_description=Call+us"])
def test_a_callback_that_nobody_asked_for_is_refused(provider, web, query):
    response = web.get(f"/sign-in/sso/callback/?{query}")
    assert response.status_code == 403
    assert "Call us" not in response.text


def test_it_returns_only_to_this_site(provider, web, site):
    assert sign_in(web, f"//localhost:{site.port}/account/").url == f"{site.url}/"


def test_a_wrong_secret_and_a_provider_that_is_down_are_errors(provider, web, settings, caplog):
    settings.OIDC_CLIENT_SECRET = "mistyped"
    assert sign_in(web).status_code == 403
    assert "invalid_client" in caplog.text
    assert "mistyped" not in caplog.text
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert web.get("/sign-in/sso/").status_code == 503


def test_in_a_browser(provider, site, page):
    page.goto(f"{site.url}/account/")
    screenshot(page, "sign-in-sso")
    page.get_by_role("link", name="single sign-on").click()
    page.locator("[name=username]").fill("someone")
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_role("button").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("ada")
    expect(page.get_by_role("cell", name="group staff")).to_be_visible()
