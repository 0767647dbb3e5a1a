"""The short cuts that keep large fleets quick change no answer."""

import hashlib

import pytest

from devices import models
from devices.access import SYSTEM
from devices.queries import filters
from devices.queries.devices import DEVICES
from devices.queries.slots import SLOTS
from devices.queries.totals import Total, overview
from devices.queries.workloads import WORKLOADS
from tests.support.fleet import GPU, pod


@pytest.mark.parametrize("few", [0, filters.FEW])
def test_rare_and_common_states_are_found_alike(fleet, monkeypatch, few):
    monkeypatch.setattr(filters, "FEW", few)
    fleet.add_node("a", {GPU: {"free": 0, "held": 0, "leaked": 1}})
    fleet.add_node("b", {GPU: {"unknown": 0}})
    fleet.run(pod("train", gpus=2), "a", devices={GPU: ["held", "leaked"]})
    fleet.silence("b")
    models.Slot.objects.filter(device__name="leaked").update(fault="leaked")

    for state in ("free", "held", "leaked", "unknown"):
        assert [each.name for each in DEVICES.each(SYSTEM, {"state": state})] == [state]
        assert [each.device for each in SLOTS.each(SYSTEM, {"state": state})] == [state]


def test_nodes_with_equal_counts_are_each_added(fleet):
    for name in "abc":
        fleet.add_node(name)
        fleet.run(pod(f"on-{name}", gpus=1), name, devices={GPU: ["gpu-0"]})
    fleet.silence("c")

    expected = Total(GPU, 12, held=3, reserved=0, free=6, stranded=2, unhealthy=0, unknown=3)
    assert expected in overview(SYSTEM).resources


def test_a_pod_too_large_for_an_index_entry_is_counted(fleet):
    noise = [hashlib.sha224(bytes([n])).hexdigest() for n in range(200)]
    wanted = {f"example.com/{name}": 1 for name in noise}
    fleet.put(
        pod("odd", limits=wanted) | {"status": {"phase": "Pending", "reason": "".join(noise)}}
    )

    [workload] = WORKLOADS.each(SYSTEM)
    assert (workload.pods, workload.requests) == (1, wanted)
