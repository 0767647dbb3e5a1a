import msgspec
import pytest

from devices.access import SYSTEM, Scope, Viewer
from devices.errors import NotFound
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.node_detail import node_with_hardware
from devices.fleet.queries.nodes import NODES
from devices.fleet.queries.slots import SLOTS
from devices.fleet.queries.workloads import PODS, WORKLOADS
from devices.models import Role
from devices.overview.queries.search import search
from devices.overview.queries.totals import overview
from tests.support.fleet import Fleet, pod
from tests.support.listings import LISTINGS


def everything(viewer):
    lists = [list(listing.each(viewer)) for listing in LISTINGS]
    details = [node_with_hardware(viewer, node.id) for node in NODES.each(viewer)]
    return msgspec.json.encode([lists, details, overview(viewer)]).decode()


def test_another_namespace_shows_as_occupied_and_is_never_named(busy, red):
    busy.put(pod("secret-and-broken", namespace="blue", limits={"cpu": "lots"}))

    slot = SLOTS.only(red, {"name": "gpu-2"})

    assert (slot.state, slot.holders[0].hidden, slot.holders[0].node) == ("held", True, "gpu-a")
    assert "secret-and-broken" in everything(SYSTEM)
    assert "train" in everything(red)
    assert "secret" not in everything(red)
    assert "blue" not in everything(red)


@pytest.mark.parametrize("listing", [SLOTS, DEVICES, PODS, WORKLOADS], ids=lambda each: each.noun)
def test_a_hidden_holder_cannot_be_found(busy, red, listing):
    by_pod = {"pod": "secret"} if "pod" in listing.filters.base_filters else {"q": "secret"}
    for params in (by_pod, {"namespace": "blue"}):
        assert listing.page(SYSTEM, params).results
        assert not listing.page(red, params).results
    assert search(red, {"q": "secret"}).pods == []


def test_a_role_in_one_cluster_shows_nothing_of_another(busy):
    other = Viewer(frozenset({Scope(Role.ADMINISTRATOR, Fleet("other").cluster.pk)}))

    for word in ("lab", "gpu-", "/gpu", "ipcam", "train"):
        assert word not in everything(other)
    with pytest.raises(NotFound):
        SLOTS.get(other, SLOTS.only(SYSTEM, {"name": "gpu-0"}).id)
