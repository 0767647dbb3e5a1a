"""Quota by device class."""

import pytest

from devices.inventory.dra import QUOTA_SUFFIX
from devices.models import Charge, Mode
from tests.support import dra
from tests.support.dra import DRIVER, allocated, claim, result
from tests.support.teams import add_team, admit, usage_of


def allowed(fleet, whole):
    return admit(fleet, whole, kind={"kind": "ResourceClaim"})["allowed"]


def test_a_shared_claim_is_charged_once_from_review_to_deletion(fleet):
    add_team("default", {DRIVER: 3}, mode=Mode.ENFORCE)
    pending, pods = claim("both", count=2), [dra.user(name, "both") for name in "ab"]
    assert allowed(fleet, pending)
    assert not allowed(fleet, claim("more", count=2))

    fleet.put(pending)
    held = fleet.put(allocated(pending, result("n1", "a"), result("n1", "b"), to=pods), *pods)
    assert list(Charge.objects.values_list("amount", "state")) == [(2, "held")]
    fleet.delete(held)
    assert usage_of("default") == {DRIVER: 0}


def test_an_open_ended_claim_counts_at_its_most_until_it_is_allocated(fleet):
    options = [
        {"name": "big", "deviceClassName": "a.io"},
        {"name": "small", "deviceClassName": "b.io", "allocationMode": "All"},
    ]
    pending = fleet.put(claim("either", requests=[{"name": "gpu", "firstAvailable": options}]))
    add_team("default", {"a.io": 9, "b.io": 9})
    assert usage_of("default") == {"a.io": 1, "b.io": 32}
    fleet.put(allocated(pending, result("n1", "x", request="gpu/small")))
    assert usage_of("default") == {"a.io": 0, "b.io": 1}


def test_admin_access_costs_nothing(fleet):
    add_team("default", {DRIVER: 0}, mode=Mode.ENFORCE)
    monitor = claim("monitor", adminAccess=True)
    assert allowed(fleet, monitor)
    fleet.put(allocated(monitor, result("n1", "a")))
    assert usage_of("default") == {DRIVER: 0}


def test_an_extended_resource_is_no_way_round_its_classes_limit(fleet):
    add_team("default", {DRIVER: 0}, mode=Mode.ENFORCE)
    generated = claim("generated")
    generated["metadata"]["annotations"] = {
        "resource.kubernetes.io/extended-resource-claim": "true"
    }
    assert not allowed(fleet, generated)
    fleet.put(allocated(generated, result("n1", "a")))
    assert usage_of("default") == {DRIVER: 1}


@pytest.mark.parametrize("limit", [DRIVER, DRIVER + QUOTA_SUFFIX, "*" + QUOTA_SUFFIX])
@pytest.mark.parametrize("reserved", [DRIVER, DRIVER + QUOTA_SUFFIX])
def test_a_claim_draws_on_a_reservation_under_either_name(fleet, api, limit, reserved):
    add_team("default", {limit: 2}, mode=Mode.ENFORCE)
    body = {"team": "default", "key": "night", "resources": {reserved: 2}, "ttl_seconds": 60}
    assert api.post("reservations/", body).status_code == 201
    assert not allowed(fleet, claim("other"))

    own = claim("own", count=2)
    own["metadata"]["annotations"] = {"slotboard.dev/reservation": "night"}
    assert allowed(fleet, own)
    assert usage_of("default")[limit] == 2
