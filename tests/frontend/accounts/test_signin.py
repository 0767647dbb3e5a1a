from datetime import datetime, timedelta

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from devices.access import SYSTEM, viewer_for
from devices.models import AuditEntry, Role, SignInAttempt
from devices.people.services import attempts, users
from frontend.accounts import links
from tests.support.site import make_user

PASSWORD = "correct horse battery"


@pytest.fixture
def ada(db):
    return make_user("ada", Role.VIEWER, password=PASSWORD)


def attempt(name="ada", password=PASSWORD, address="192.0.2.1", client=None, **more):
    fields = {"username": name, "password": password, **more}
    return (client or Client()).post("/sign-in/", fields, REMOTE_ADDR=address)


def signed_in(client):
    return client.get("/account/").status_code == 200


def set_password(client, new, **more):
    return client.post("/account/password/", {"password": new, "again": new, **more})


def test_signing_in_and_out(client, ada):
    assert attempt(" Ada ", client=client, next="/nodes/").url == "/nodes/"
    assert signed_in(client)
    assert AuditEntry.objects.get().after == {"method": "password", "address": "192.0.2.1"}
    assert client.get("/sign-out/").status_code == 405
    client.post("/sign-out/")
    assert not Session.objects.exists()
    assert not signed_in(client)


def test_it_returns_only_to_this_site(ada):
    assert attempt(next="https://example.com/").url == "/"


def test_what_the_database_holds_opens_no_session(client, ada):
    attempt(client=client)
    client.cookies["slotboard_session"] = Session.objects.get().pk
    assert not signed_in(client)


def test_wrong_names_and_passwords_look_alike(ada):
    for response in (attempt(password="no"), attempt(name=PASSWORD)):
        assert "The name or the password is wrong." in response.text
    assert "horse" not in str(SignInAttempt.objects.values())
    assert attempt(name="a\0").status_code == attempt(name="").status_code == 200


def test_guessing_is_throttled_without_locking_the_user_out_elsewhere(ada):
    assert {attempt(password="no").status_code for _ in range(5)} == {200}
    assert attempt().status_code == attempt(name="ADA").status_code == 429
    assert attempt(address="192.0.2.2").status_code == 302
    SignInAttempt.objects.update(at=timezone.now() - attempts.WINDOW)
    assert attempt().status_code == 302


def test_guessing_across_names_or_addresses_is_throttled_too(ada):
    for number in range(50):
        attempts.begin(f"name-{number}", "192.0.2.1")
    assert [attempt(password="no").status_code for _ in range(3)] == [200, 200, 429]
    assert attempt(address="192.0.2.2").status_code == 302
    for number in range(48):  # with the two above, 50
        attempts.begin("ada", f"198.51.100.{number}")
    assert attempt(address="192.0.2.2").status_code == 429


def test_strangers_at_a_shared_address_lock_nobody_else_out(ada):
    for number in range(60):
        attempt(f"name-{number}", "no")
    assert attempt(password="a typo").status_code == 200
    assert attempt().status_code == 302


def test_strangers_cannot_lock_a_user_out_of_their_own_browser(client, ada):
    make_user("eve", Role.VIEWER, password=PASSWORD)
    eves = Client()
    for name, browser in (("ada", client), ("eve", eves)):
        attempt(name, client=browser)
        browser.post("/sign-out/")
    for number in range(50):
        attempt(password="no", address=f"192.0.2.{1 + number // 5}")
    assert attempt().status_code == attempt(client=eves).status_code == 429
    assert attempt(client=client).status_code == 302
    assert [attempt(password="no", client=client).status_code for _ in range(6)][-2:] == [200, 429]


def test_a_new_link_cancels_that_users_earlier_ones(ada):
    others = links.sign_in_path(make_user("boss", Role.ADMINISTRATOR))
    earlier, newer = links.sign_in_path(ada), links.sign_in_path(ada)
    assert [Client().get(link).status_code for link in (earlier, newer, others)] == [403, 302, 302]


def test_the_first_link_works_once_and_ends_with_a_password(client, db):
    link = links.first_sign_in_path()
    assert client.head(link).status_code == 405
    assert client.get(link).url == "/"
    assert viewer_for(User.objects.get()).can(Role.ADMINISTRATOR)
    assert Client().get(link).status_code == 403
    assert client.get(link).url == "/"  # Its own user is merely sent on.
    assert links.first_sign_in_path() != "/sign-in/"
    set_password(client, PASSWORD)
    assert links.first_sign_in_path() == "/sign-in/"
    assert attempt("admin").status_code == 302


def test_a_deleted_first_administrator_does_not_come_back(db):
    links.first_sign_in_path()
    make_user("boss", Role.ADMINISTRATOR)
    users.delete(SYSTEM, "admin")
    assert links.first_sign_in_path() == "/sign-in/"


def test_links_are_bound_to_their_user_and_their_day(client, ada, monkeypatch):
    link, other = links.sign_in_path(ada), make_user("boss", Role.ADMINISTRATOR)
    for user_id in (other.pk, 10**30):
        assert client.get(link.replace(f"/{ada.pk}/", f"/{user_id}/")).status_code == 403
    later = datetime.now() + timedelta(hours=25)  # noqa: DTZ005 - Django's own clock is naive
    monkeypatch.setattr(links._Signatures, "_now", lambda _: later)
    assert client.get(link).status_code == 403


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(client, ada):
    elsewhere = Client()
    for each in (client, elsewhere):
        attempt(client=each)
    assert "not your password" in set_password(client, "a new long one", current="no").text
    assert "too common" in set_password(client, "password1", current=PASSWORD).text
    assert "differ" in set_password(client, "a new long one", current=PASSWORD, again="x").text
    assert set_password(client, "a new long one", current=PASSWORD).status_code == 302
    assert (signed_in(client), signed_in(elsewhere)) == (True, False)


def test_a_link_replaces_a_forgotten_password(client, ada):
    client.get(links.sign_in_path(ada))
    set_password(client, "a new long one")
    assert attempt(password="a new long one").status_code == 302


def test_reactivating_revives_nothing(client, ada):
    attempt(client=client)
    link = links.sign_in_path(ada)
    users.set_active(SYSTEM, "ada", False)
    users.set_active(SYSTEM, "ada", True)
    assert not signed_in(client)
    assert (attempt().status_code, client.get(link).status_code) == (200, 403)
