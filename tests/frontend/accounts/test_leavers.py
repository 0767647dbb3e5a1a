"""Someone whom the identity provider no longer lets in keeps nothing."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from devices.access import SYSTEM
from devices.people.services import grants, identities, tokens, users
from tests.support.api import Api


def client_of(name):
    _, secret = tokens.issue(SYSTEM, name="script", user=name)
    return Api(headers={"Authorization": f"Bearer {secret}"})


def signed_in(hours_ago):
    User.objects.update(last_login=timezone.now() - timedelta(hours=hours_ago))


@pytest.mark.parametrize("holder", [{"group": "staff"}, {"user": "ada"}])
def test_tokens_last_as_long_as_the_single_sign_on(db, holder):
    identities.recognise("https://id.example.com", "1", "ada", ["staff"])
    users.create(SYSTEM, "exporter")
    for each in (holder, {"user": "exporter"}):
        grants.create(SYSTEM, role="viewer", **each)
    ada, exporter = client_of("ada"), client_of("exporter")

    signed_in(hours_ago=11)
    assert ada.get("nodes/").status_code == 200
    signed_in(hours_ago=13)
    assert (ada.get("nodes/").status_code, exporter.get("nodes/").status_code) == (401, 200)
    assert "sign in again" in ada.get("nodes/").json()["detail"]
    signed_in(hours_ago=0)
    assert ada.get("nodes/").status_code == 200
