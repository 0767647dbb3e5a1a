import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from devices.access import SYSTEM, viewer_for_token
from devices.models import Role, RoleGrant, Token
from devices.people.services import grants, users
from tests.support.browser import screenshot
from tests.support.site import make_token, make_user


def test_only_administrators_of_everything_manage_others(client, fleet):
    boss = make_user("boss", Role.ADMINISTRATOR)
    make_token(boss)
    client.force_login(make_user("local", Role.ADMINISTRATOR, cluster=fleet.cluster))
    for path in ("", "boss/", "-/new/", "-/grants/new/", "local/grants/new/"):
        assert client.get(f"/users/{path}").status_code == 403
    fields = {"name": "mine", "role": "administrator"}
    for path in ("deactivate", "delete", "link", "tokens/new", "grants/new"):
        assert client.post(f"/users/boss/{path}/", fields).status_code == 403
    for path in (f"grants/{boss.grants.get().pk}", f"tokens/{Token.objects.get().pk}"):
        assert client.post(f"/users/-/{path}/revoke/").status_code == 404
    assert 'href="/users/"' not in client.get("/account/").text


def test_a_token_is_shown_once_and_can_be_revoked(client, db):
    client.force_login(make_user("ada", Role.OPERATOR))
    shown = client.post("/users/ada/tokens/new/", {"name": "<ci>", "role": "viewer"})
    secret = shown.context["secret"]
    assert "no-store" in shown["Cache-Control"]
    assert not viewer_for_token(secret).can(Role.OPERATOR)
    account = client.get("/account/").text
    assert "&lt;ci&gt;" in account
    assert secret not in account
    assert client.post(f"/users/-/tokens/{Token.objects.get().pk}/revoke/").url == "/account/"
    assert viewer_for_token(secret) is None


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("-/new/", {"name": "BOSS"}, "already a user boss"),
        ("-/grants/new/", {"group": "g", "role": "viewer", "namespace": "a"}, "Name the"),
    ],
)
def test_refusals_appear_on_the_form(client, db, path, fields, message):
    client.force_login(make_user("boss", Role.ADMINISTRATOR))
    response = client.post(f"/users/{path}", fields)
    assert response.status_code == 200
    assert message in response.text


def test_an_administrator_lets_someone_in_and_shuts_them_out(site, fleet, new_page):
    boss, guest = new_page(), new_page()
    boss.on("dialog", lambda question: question.accept())
    site.sign_in(boss, make_user("boss", Role.ADMINISTRATOR))
    boss.goto(f"{site.url}/users/")
    users.create(SYSTEM, "exporter")
    grants.create(SYSTEM, group="platform", role="operator")
    expect(boss.get_by_role("cell", name="platform")).to_be_visible()
    screenshot(boss, "users")

    boss.get_by_role("link", name="Add a user").click()
    boss.get_by_label("Name").fill("Ada")
    boss.get_by_role("button", name="Add a user").click()
    boss.get_by_role("link", name="Grant a role").click()
    boss.get_by_label("Cluster", exact=True).select_option("lab")
    boss.get_by_label("Namespace").fill("vision")
    screenshot(boss, "users-grant")
    boss.get_by_role("button", name="Grant a role").click()
    expect(boss.get_by_role("cell", name="lab/vision")).to_be_visible()
    boss.get_by_role("button", name="Create a sign-in link").click()
    guest.goto(boss.locator("#secret code").inner_text())
    expect(guest.locator("#live-status")).to_have_text("Live")
    screenshot(boss, "users-link")

    boss.get_by_role("link", name="Done").click()
    make_token(User.objects.get(username="ada"))
    boss.reload()
    screenshot(boss, "users-one")
    boss.get_by_role("button", name="Deactivate").click()
    expect(guest.get_by_role("heading", name="Sign in")).to_be_visible()
    boss.get_by_role("button", name="Delete").click()
    expect(boss.get_by_text("The user ada is deleted.")).to_be_visible()
    assert not RoleGrant.objects.filter(namespace="vision").exists()
