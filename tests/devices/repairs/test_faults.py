"""Each fault against a real API server: it is found, and Akri works again after its repair."""

import pytest

from devices.errors import Conflict
from devices.models import Holding
from tests.devices.repairs.rig import GRACE, NAME, PATH, RESOURCE, SLOT_0, SLOT_1, shown
from tests.support import fleet
from tests.support.akri_agent import blank_slots_of

LONG = GRACE + 1


def refusal(rig, kind):
    with pytest.raises(Conflict) as refused:
        rig.request(kind)
    return refused.value.code


def advertise(rig, node, capacity, allocatable):
    counts = {"capacity": {RESOURCE: str(capacity)}, "allocatable": {RESOURCE: str(allocatable)}}
    rig.api.set_status(f"/api/v1/nodes/{node}", counts)


@pytest.mark.parametrize("virtual_id", [None, "cam-0"])
def test_leak(rig, virtual_id):
    rig.a.claim(SLOT_0, virtual_id)
    rig.a.claim(SLOT_1)
    rig.run("a", SLOT_1)

    assert rig.wait(GRACE - 10) == []
    assert rig.wait(11) == [("leak", SLOT_0)]
    assert (shown(SLOT_0), shown(SLOT_1)) == ("leaked", "held")
    akri_says, kubelet_says = rig.finding("leak").evidence["statements"]
    assert "written by dp-a" in akri_says["says"]
    assert kubelet_says == {"witness": "Kubelet on a", "says": "No pod holds it."}

    assert rig.repair("leak") == []
    assert (rig.usage, shown(SLOT_0)) == ({SLOT_1: "a"}, "free")
    rig.assert_usable(rig.b, SLOT_0)
    rig.a.release(SLOT_1)
    assert rig.usage == {}, "a's agent has forgotten the slot, and does not write it back"


def test_settling(rig):
    rig.a.claim(SLOT_0, "cam-0")
    assert rig.wait(5) == []
    for _ in range(3):
        refused = {"phase": "Failed", "reason": "UnexpectedAdmissionError"}
        rig.api.set_status(rig.bind("a", "akri.sh/cam"), refused)

    assert ("settling", SLOT_0) in rig.wait(5)
    assert "3 pods failed" in rig.finding("settling").message
    assert refusal(rig, "settling") == "no_repair"

    rig.a.release(SLOT_0)
    assert ("settling", SLOT_0) not in rig.wait(1)


def test_akri_is_not_waited_for_if_the_slot_was_asked_for_by_its_instances_name(rig):
    rig.a.claim(SLOT_0)
    refused = {"phase": "Failed", "reason": "UnexpectedAdmissionError"}
    rig.api.set_status(rig.bind("a", "akri.sh/cam"), refused)

    assert ("settling", SLOT_0) in rig.wait(5)
    finding = rig.finding("settling")
    assert "Akri will not release it" in finding.message
    assert "Wait for Akri" not in finding.next_step and "free it" in finding.next_step

    assert ("leak", SLOT_0) in rig.wait(GRACE)
    rig.repair("leak")
    rig.assert_usable(rig.b, SLOT_0)


def test_no_evidence_restarts_the_grace(rig):
    rig.a.claim(SLOT_0)
    rig.wait(GRACE - 5)
    rig.silence("a")

    assert rig.wait(LONG) == [("no_evidence", SLOT_0)]
    assert refusal(rig, "no_evidence") == "no_repair"

    rig.silent.clear()
    assert rig.wait(GRACE - 5) == []
    assert rig.wait(6) == [("leak", SLOT_0)]


def test_blocked(rig):
    rig.a.claim(SLOT_0)
    blank_slots_of(rig.api, PATH, "a")
    assert not rig.b.claim(SLOT_0)
    rig.b.restart()

    assert rig.wait(1) == [("blocked", SLOT_0)]
    assert rig.repair("blocked") == []
    rig.assert_usable(rig.b, SLOT_0)


@pytest.mark.parametrize("blanked", [False, True])
def test_unrecorded(rig, blanked):
    rig.a.claim(SLOT_1)
    rig.run("a", SLOT_0)
    rig.run("a", SLOT_1)
    if blanked:
        rig.set_usage(SLOT_0, "")

    assert rig.wait(11) == [("unrecorded", SLOT_0)]
    assert rig.repair("unrecorded") == []
    assert rig.usage == {SLOT_0: "a", SLOT_1: "a"}
    assert not rig.b.claim(SLOT_0)
    rig.a.release(SLOT_0)
    assert rig.usage == {SLOT_1: "a"}


def test_lost_mapping(rig):
    pod = rig.run("a", "cam-0", "akri.sh/cam")
    rig.set_usage(SLOT_0, "")

    assert rig.wait(11) == [("blocked", SLOT_0), ("lost_mapping", "cam-0")]
    assert refusal(rig, "lost_mapping") == "no_repair"
    assert refusal(rig, "blocked") == "lost_mapping", "the blank slot may be that pod's"

    rig.end(pod)
    assert rig.wait(1) == [("blocked", SLOT_0)]


def test_a_mapping_in_another_instance_is_not_lost(rig):
    type(rig.a)(rig.api, "a", "cam-def456").discover().claim("cam-def456-1", "cam-0")
    rig.run("a", "cam-0", "akri.sh/cam")

    assert rig.wait(LONG) == []


def test_wrong_owner(rig):
    rig.b.claim(SLOT_0)
    rig.run("a", SLOT_0)

    assert rig.wait(11) == [("wrong_owner", SLOT_0)]
    assert refusal(rig, "wrong_owner") == "no_repair"
    rig.wait(GRACE)
    assert rig.repair("wrong_owner") == []
    assert rig.usage == {SLOT_0: "a"}
    rig.a.release(SLOT_0)
    assert rig.usage == {}


def test_double_use(rig):
    rig.a.claim(SLOT_0)
    rig.run("a", SLOT_0, name="first")
    second = rig.run("b", SLOT_0, name="second")

    assert (rig.wait(11), shown(SLOT_0)) == ([("double_use", SLOT_0)], "conflict")
    assert "default/first on a and default/second on b" in rig.finding("double_use").message
    assert refusal(rig, "double_use") == "no_repair"

    rig.end(second)
    assert (rig.wait(1), shown(SLOT_0)) == ([], "held")


def test_node_gone(rig):
    rig.b.claim(SLOT_1)
    rig.api.set_status("/api/v1/nodes/b", {"conditions": [{"type": "Ready", "status": "Unknown"}]})
    assert rig.wait(LONG) == [("node_gone", SLOT_1)]
    assert refusal(rig, "node_gone") == "no_repair"

    rig.api.delete("/api/v1/nodes/b")
    rig.silence("b")
    assert rig.wait(11) == [("node_gone", SLOT_1)]
    assert refusal(rig, "node_gone") == "no_repair"
    rig.wait(GRACE)
    assert rig.repair("node_gone") == []
    rig.assert_usable(rig.a, SLOT_1)


@pytest.mark.parametrize("reported", [True, False])
def test_stale_peer(rig, reported):
    rig.a.claim(SLOT_0)
    rig.b.watch()
    rig.a.release(SLOT_0)
    assert not rig.b.claim(SLOT_0)
    advertise(rig, "b", 2, 1)
    if reported:
        rig.fleet.reports["b"]["devices"] = [{"resource": RESOURCE, "id": SLOT_1}]

    assert rig.wait(LONG) == [("stale_peer", SLOT_0 if reported else NAME)]
    assert rig.carry_on(rig.request("stale_peer")).outcome == "done"
    assert rig.usage == {}
    rig.assert_usable(rig.b, SLOT_0)
    advertise(rig, "b", 2, 2)
    assert rig.wait(1) == []


@pytest.mark.parametrize("of", ["instances", "configurations"])
def test_stuck_deletion(rig, of):
    stuck = (
        rig.api.get(PATH)
        if of == "instances"
        else rig.create(fleet.configuration("cam", capacity=2))
    )
    rig.api.patch(stuck, {"metadata": {"finalizers": ["a", "b", "example.com/other"]}})
    rig.api.delete(stuck)
    assert rig.wait(11) == []

    rig.api.delete("/api/v1/nodes/b")
    rig.wait(11)
    assert rig.wait(11) == [("stuck_deletion", stuck["metadata"]["name"])]
    assert rig.repair("stuck_deletion") == []
    assert rig.api.get(stuck)["metadata"]["finalizers"] == ["a", "example.com/other"]


def test_shrunk(rig):
    rig.a.claim(SLOT_1)
    pod = rig.run("a", SLOT_1)
    rig.api.patch(PATH, {"spec": {"capacity": 1}})
    assert rig.wait(1) == [("shrunk", SLOT_1)]
    assert refusal(rig, "shrunk") == "no_repair"

    rig.end(pod)
    rig.wait(1)
    seen = []
    repair = rig.carry_on(rig.request("shrunk"), lambda: seen.append(rig.usage.get(SLOT_1)))

    assert (repair.outcome, rig.usage, rig.wait(1)) == ("done", {}, [])
    assert "" not in seen
    rig.assert_usable(rig.b, SLOT_0)


def test_capacity_drift(rig):
    rig.create(fleet.configuration("cam", capacity=3))
    assert rig.wait(LONG) == [("capacity_drift", NAME)]
    assert "the Instance has 2" in rig.finding("capacity_drift").message

    rig.api.patch(PATH, {"spec": {"capacity": 3}})
    advertise(rig, "a", 2, 2)
    rig.wait(1)
    assert "a has 2" in rig.finding("capacity_drift").message

    advertise(rig, "a", 3, 3)
    assert rig.wait(1) == []


@pytest.mark.parametrize(("key", "value"), [(SLOT_0, "C:a"), ("no/such~slot", "a")])
def test_malformed(rig, key, value):
    rig.set_usage(key, value)
    rig.a.claim(SLOT_1)

    assert rig.wait(LONG) == [("leak", SLOT_1), ("malformed", key)]
    assert rig.repair("malformed") == [("leak", SLOT_1)]
    assert rig.usage == {SLOT_1: "a"}
    rig.assert_usable(rig.b, SLOT_0)


def test_recreated(rig):
    rig.a.claim(SLOT_0)
    rig.wait(LONG)
    repair = rig.request("leak")
    rig.api.delete(PATH)
    rig.wait(1)
    rig.a.discover().restart()
    rig.a.claim(SLOT_0)

    assert rig.carry_on(repair).outcome == "cancelled"
    assert rig.usage == {SLOT_0: "a"}
    assert rig.wait(1) == [("recreated", NAME)], "the new booking gets a grace period of its own"
    assert Holding.objects.filter(slot=SLOT_0).count() == 2
    assert rig.wait(5 * GRACE) == [("leak", SLOT_0)]


def test_path_moved(rig):
    rig.a.claim(SLOT_0)
    pod = rig.run("a", SLOT_0)
    assert rig.wait(1) == []
    rig.api.patch(PATH, {"spec": {"brokerProperties": {"UDEV_DEVNODE": "/dev/video2"}}})

    assert rig.wait(1) == [("path_moved", NAME)]
    assert "from /dev/video0 to /dev/video2" in rig.finding("path_moved").message

    rig.end(pod)
    rig.run("a", SLOT_0)
    assert rig.wait(1) == []


@pytest.mark.parametrize(("resource", "found"), [("akri.sh/cam", True), (RESOURCE, False)])
def test_repeated_request(rig, resource, found):
    init = {"name": "setup", "resources": {"limits": {resource: "1"}}}
    pod = rig.bind("", resource, name="twice", initContainers=[init])

    assert rig.wait(1) == [("repeated_request", "default/twice")] * found

    rig.api.delete(pod)
    assert rig.wait(1) == []


def test_older_akri_is_freed_by_a_blank_and_restored_by_a_replace(old_rig):
    rig = old_rig
    assert rig.wait(LONG) == [], "a blank is healthy here"
    rig.set_usage(SLOT_0, "deleted-node")
    rig.run("b", SLOT_1)

    assert rig.wait(LONG) == [("node_gone", SLOT_0), ("unrecorded", SLOT_1)]
    rig.repair("node_gone")
    assert rig.repair("unrecorded") == []
    assert rig.usage == {SLOT_0: "", SLOT_1: "b"}
    rig.assert_usable(rig.b, SLOT_0)


def test_older_akri_names_the_slot_of_a_lost_mapping_in_an_annotation(old_rig):
    rig = old_rig
    rig.run("a", "0", "akri.sh/cam", name="app")
    assert rig.wait(11) == [("lost_mapping", "0")]

    annotation = {"slot": SLOT_1, "value": "C:0:a", "namespace": "default", "pod": "app"}
    rig.fleet.reports["a"]["slotAnnotations"] = [annotation]

    assert rig.wait(11) == [("unrecorded", SLOT_1)]
    assert rig.repair("unrecorded") == []
    assert rig.usage == {SLOT_0: "", SLOT_1: "C:0:a"}
