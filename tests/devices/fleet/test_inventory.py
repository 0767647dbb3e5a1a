import pytest

from devices import models
from devices.access import SYSTEM
from devices.configurations.queries.listings import CONFIGURATIONS
from devices.errors import Ambiguous, Invalid, NotFound
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.node_detail import node_detail
from devices.fleet.queries.nodes import NODES
from devices.fleet.queries.slots import SLOTS
from devices.fleet.queries.workloads import PODS, WORKLOADS
from devices.overview.queries.search import search
from devices.overview.queries.totals import overview
from tests.support.fleet import GPU, Fleet, pod

CAMERA = ["ipcam-d00r-0", "ipcam-d00r-1", "ipcam-d00r-2"]


def names(listing, **params):
    return [row.name for row in listing.each(SYSTEM, params)]


def test_filters_choose_slots(busy):
    assert names(SLOTS, resource=GPU, state="free") == ["gpu-1", "gpu-3"]
    assert names(SLOTS, device="gpu-2") == names(SLOTS, pod="secret") == ["gpu-2"]
    assert names(SLOTS, namespace="red") == ["ipcam-d00r-0", "gpu-0"]
    assert names(SLOTS, cluster="another") == []
    for params in (
        {"node": "edge"},
        {"resource": "akri.sh/ipcam"},
        {"resource": "akri.sh/ipcam-d00r"},
        {"q": " 10.0.0.7  IPCAM "},
    ):
        assert names(SLOTS, **params) == CAMERA


def test_a_misspelt_choice_is_refused_and_not_ignored(busy):
    with pytest.raises(Invalid, match="shared"):
        names(DEVICES, shared="ture")


def test_a_booking_names_its_pod_or_else_only_its_node(busy):
    used, booked, free = SLOTS.each(SYSTEM, {"device": "ipcam-d00r"})

    assert [(h.node, h.namespace, h.pod, h.container) for h in used.holders] == [
        ("edge", "red", "watcher", "app")
    ]
    assert [(h.node, h.pod, h.hidden) for h in booked.holders] == [("gpu-a", None, False)]
    assert free.holders == []


def test_a_fault_overrides_the_state(busy):
    models.Slot.objects.filter(name="ipcam-d00r-1").update(fault="leaked")

    assert names(SLOTS, state="leaked") == ["ipcam-d00r-1"]
    assert names(DEVICES, state="leaked") == ["ipcam-d00r"]
    assert names(SLOTS, state="releasing") == []


def test_a_shared_device_is_counted_once(busy):
    totals = {total.resource: total for total in overview(SYSTEM).resources}
    (configuration,) = CONFIGURATIONS.each(SYSTEM)

    assert totals.keys() == {GPU, "akri.sh/ipcam", "pinned-cpus"}
    assert (totals[GPU].total, totals[GPU].held, totals[GPU].free) == (4, 2, 2)
    assert totals["akri.sh/ipcam"] == configuration.slots
    assert (configuration.devices, configuration.slots.total, configuration.slots.free) == (1, 3, 1)


def test_devices_free_on_different_numa_nodes_are_stranded(busy):
    (node,) = NODES.each(SYSTEM, {"stranded": "true", "resource": GPU})

    assert (node.resources[GPU].free, node.resources[GPU].stranded) == (2, 1)
    assert [numa.resources[GPU].free for numa in node.numa_nodes] == [1, 1]


def test_pinned_cpus_alone_do_not_make_a_node_stranded(fleet):
    fleet.add_node("plain", {})

    assert names(NODES, stranded="true") == []


def test_a_node_tells_its_settings_and_tenants(busy):
    node = node_detail(SYSTEM, NODES.only(SYSTEM, {"name": "gpu-a"}).id)

    assert node.settings["topologyManagerScope"] == "container"
    assert [(t.pod, t.containers[0].cpu_ids) for t in node.tenants] == [
        ("secret", []),
        ("train", [2, 3]),
    ]


def test_rejected_pods_of_one_owner_are_one_workload(busy):
    rejected = {"status": {"phase": "Failed", "reason": "TopologyAffinityError"}}
    of_trainer = {"namespace": "red", "gpus": 1, "owner": ("Job", "trainer")}
    busy.put(*(pod(f"train-{n}", **of_trainer) | rejected for n in range(40)))

    (trainer,) = WORKLOADS.each(SYSTEM, {"reason": "TopologyAffinityError"})

    assert (trainer.pods, trainer.phases) == (41, {"Failed": 40, "Running": 1})
    assert trainer.requests == {GPU: 1}


def test_search_finds_every_kind(busy):
    found = search(SYSTEM, {"q": "ipcam"})

    assert [row.name for row in found.devices + found.configurations] == ["ipcam-d00r", "ipcam"]
    assert search(SYSTEM, {"q": "red/train"}).pods == [PODS.only(SYSTEM, {"name": "train"})]
    assert [node.name for node in search(SYSTEM, {"q": "EDG"}).nodes] == ["edge"]
    assert search(SYSTEM, {"q": "%"}).devices == []


def test_a_name_that_two_clusters_have_is_ambiguous(busy):
    Fleet("second").add_node("gpu-a")

    with pytest.raises(Ambiguous) as refusal:
        NODES.only(SYSTEM, {"name": "gpu-a"})
    clusters = {NODES.get(SYSTEM, key).cluster for key in refusal.value.candidates}
    assert clusters == {"lab", "second"}
    assert NODES.only(SYSTEM, {"name": "gpu-a", "cluster": "second"}).cluster == "second"
    with pytest.raises(NotFound):
        NODES.only(SYSTEM, {"name": "", "cluster": "second"})
