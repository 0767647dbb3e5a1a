"""The short cuts that keep large fleets quick change no answer."""

import hashlib

import pytest

from devices import models
from devices.access import SYSTEM
from devices.core import filters
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.slots import SLOTS
from devices.fleet.queries.totals import Total
from devices.fleet.queries.workloads import WORKLOADS
from devices.overview.queries.totals import overview
from tests.support.fleet import GPU, pod


@pytest.fixture(params=[0, filters.FEW], ids=["common", "rare"])
def any_rarity(request, monkeypatch):
    monkeypatch.setattr(filters, "FEW", request.param)


def test_rare_and_common_states_are_found_alike(fleet, any_rarity):
    fleet.add_node("a", {GPU: {"free": 0, "held": 0, "leaked": 1}})
    fleet.add_node("b", {GPU: {"unknown": 0}})
    fleet.run(pod("train", gpus=2), "a", devices={GPU: ["held", "leaked"]})
    fleet.silence("b")
    models.Slot.objects.filter(device__name="leaked").update(fault="leaked")

    for state in ("free", "held", "leaked", "unknown"):
        assert [each.name for each in DEVICES.each(SYSTEM, {"state": state})] == [state]
        assert [each.device for each in SLOTS.each(SYSTEM, {"state": state})] == [state]


def test_slots_are_found_by_their_device(fleet, any_rarity):
    resources = ["a.example/nic", GPU, "z.example/fpga"]
    fleet.add_node("a", {name: {f"{name[0]}-{n}": 0 for n in (2, 10)} for name in resources})

    for name in resources:
        for params in ({"resource": name}, {"q": name}):
            found = [each.device for each in SLOTS.each(SYSTEM, params)]
            assert found == [f"{name[0]}-2", f"{name[0]}-10"]


def test_pods_are_found_by_what_they_ask_for_or_hold(fleet, any_rarity):
    fleet.add_node("a")
    fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})
    fleet.run(pod("pinned"), "a", cpus=[2, 3])
    fleet.run(pod("web"), "a")
    fleet.put(pod("waiting", gpus=1))

    def found(**params):
        return [each.name for each in WORKLOADS.each(SYSTEM, params)]

    assert found(devices="true") == ["pinned", "train", "waiting"]
    assert found(devices="false") == ["web"]
    assert found(resource=GPU) == ["train", "waiting"]


def test_nodes_with_equal_counts_are_each_added(fleet):
    for name in "abc":
        fleet.add_node(name)
        fleet.run(pod(f"on-{name}", gpus=1), name, devices={GPU: ["gpu-0"]})
    fleet.silence("c")

    expected = Total(
        GPU,
        12,
        held=3,
        reserved=0,
        free=6,
        stranded=0,
        unhealthy=0,
        unknown=3,
        by_node=True,
        gpu=True,
    )
    assert expected in overview(SYSTEM).resources


def test_a_pod_too_large_for_an_index_entry_is_counted(fleet):
    noise = [hashlib.sha224(bytes([n])).hexdigest() for n in range(200)]
    wanted = {f"example.com/{name}": 1 for name in noise}
    fleet.put(
        pod("odd", limits=wanted) | {"status": {"phase": "Pending", "reason": "".join(noise)}}
    )

    [workload] = WORKLOADS.each(SYSTEM)
    assert (workload.pods, workload.requests) == (1, wanted)
