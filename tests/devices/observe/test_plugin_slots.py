from devices.inventory.slots import PINNED_CPUS
from devices.models import Assignment, Device, Node, NodeResource, NumaNode, Sighting, Slot
from tests.support.fleet import GPU, lease, pod


def states():
    return dict(Slot.objects.values_list("name", "state"))


def counts(resource=GPU):
    fields = ("total", "healthy", "held", "reserved", "free")
    return NodeResource.objects.values_list(*fields).get(resource=resource)


def holders():
    return list(Sighting.objects.values_list("slot__name", "pod", "container"))


def test_pod_holds_what_the_kubelet_gave_it_until_it_ends(fleet):
    fleet.add_node("a")
    train = fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-2"]}, cpus=[8, 9])

    assert states() == {"gpu-0": "free", "gpu-1": "free", "gpu-2": "held", "gpu-3": "free"}
    assert holders() == [("gpu-2", "train", "app")]
    assert counts(PINNED_CPUS) == (15, 15, 2, 0, 13)
    assert [numa.resources[GPU]["free"] for numa in NumaNode.objects.all()] == [2, 1]
    assert Assignment.objects.values_list("cpu_ids", "numa_nodes").get() == ([8, 9], [1])

    fleet.end(train)

    assert set(states().values()) == {"free"}
    assert not Assignment.objects.exists()


def test_bound_pod_is_not_free_capacity_before_it_is_reported(fleet):
    fleet.add_node("a")
    fleet.put(pod("train", gpus=3, node="a"))

    assert counts() == (4, 4, 0, 3, 1)


def test_init_container_keeps_its_device_unless_the_app_inherits_it(fleet):
    fleet.add_node("a")
    manifest = pod("train", gpus=1, initContainers=[{"name": "warm"}])
    fleet.run(manifest, "a", devices={GPU: ["gpu-0"]})
    warm = {"container": "warm", "devices": {GPU: ["gpu-0", "gpu-1"]}}
    fleet.reports["a"]["checkpointed"][manifest["metadata"]["uid"]] = [
        {"container": "app", "devices": {GPU: ["gpu-0"]}},
        warm,
    ]
    fleet.publish("a")

    assert sorted(holders()) == [("gpu-0", "train", "app"), ("gpu-1", "train", "warm")]


def test_successor_of_the_same_name_is_not_given_its_predecessors_device(fleet):
    fleet.add_node("a")
    first = fleet.run(pod("db-0", gpus=1), "a", devices={GPU: ["gpu-0"]})
    fleet.delete(first)
    fleet.put(pod("db-0", gpus=1, node="a"))

    assert Sighting.objects.get().pod_uid == ""
    assert counts() == (4, 4, 1, 1, 2)


def test_without_an_agent_held_is_what_unfinished_pods_request(fleet):
    fleet.add_node("a", agent=False)
    fleet.run(pod("train", gpus=3), "a")
    fleet.put(pod("done", gpus=1, node="a") | {"status": {"phase": "Succeeded"}})

    assert counts() == (4, 4, 3, 0, 1)
    assert not Slot.objects.exists()


def test_silent_agent_keeps_holders_and_frees_nothing(fleet):
    fleet.add_node("a")
    fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})

    fleet.silence("a")

    assert sorted(states().values()) == ["held", "unknown", "unknown", "unknown"]
    assert (counts()[-1], Node.objects.get().agent) == (None, "silent")

    fleet.publish("a")

    assert (counts()[-1], Node.objects.get().agent) == (3, "fresh")


def test_only_a_seen_renewal_for_this_very_report_is_its_heartbeat(fleet):
    fleet.add_node("a")
    fleet.silence("a")
    digest = "0" * 32
    report = {"kind": "NodeReport", "metadata": {"name": "a"}, "report": fleet.reports["a"]}

    fleet.put(lease("a", "another"), report | {"digest": digest})
    assert Node.objects.get().agent == "silent"

    fleet.silence("a")
    fleet.relist("leases", [lease("a", digest)])
    assert Node.objects.get().agent == "silent"

    fleet.put(lease("a", digest))
    assert Node.objects.get().agent == "fresh"


def test_replicas_are_slots_of_one_device_in_numeric_order(fleet):
    fleet.add_node("a", {GPU: {f"GPU-1::{n}": 0 for n in (10, 2, 1)}})

    assert Device.objects.get().name == "GPU-1"
    assert list(states()) == ["GPU-1::1", "GPU-1::2", "GPU-1::10"]


def test_device_that_vanishes_under_a_pod_stays_as_unhealthy(fleet):
    fleet.add_node("a")
    fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})
    fleet.reports["a"]["devices"] = []
    fleet.publish("a")

    assert states() == {"gpu-0": "unhealthy"}
    assert holders() == [("gpu-0", "train", "app")]


def test_deleting_a_node_takes_its_devices(fleet):
    fleet.delete(fleet.add_node("a"))

    assert not Device.objects.exists()
    assert not NodeResource.objects.exists()
