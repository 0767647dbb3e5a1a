"""Judging, with the cluster in this process."""

import random

import pytest
from django.utils import timezone

from devices.inventory.severity import Severity
from devices.models import Finding, ReconcileRequest, Role, Slot
from devices.repairs.rules import slots as slot_rules
from tests.devices.repairs.rig import (
    GRACE,
    NAME,
    RESOURCE,
    SLOT_0,
    SLOT_1,
    live_on,
    open_findings,
    reconcile,
)
from tests.support.fleet import GPU, Fleet, configuration, instance, pod


@pytest.fixture
def wait(fleet, clock):
    def wait(seconds, silent=()):
        live_on(fleet, clock, seconds, silent)
        return open_findings()

    return wait


@pytest.fixture
def camera(fleet):
    for name in "ab":
        fleet.add_node(name, {})
    return fleet.put(instance(NAME, ["a", "b"], capacity=2))


def book(fleet, camera, usage):
    camera["spec"]["deviceUsage"] = usage
    fleet.put(camera)


def use(fleet, node, slot, name="app", namespace="default"):
    manifest = pod(name, namespace=namespace, limits={RESOURCE: 1})
    return fleet.run(manifest, node, devices={RESOURCE: [slot]})


@pytest.mark.parametrize("seed", range(2))
def test_a_healthy_cluster_under_churn_has_no_findings(fleet, camera, wait, seed):
    """Watches deliver a booking and its pod in either order, and a release takes Akri a while."""
    draw, running, usage = random.Random(seed), {}, {}
    fleet.put(configuration("cam", capacity=2))
    for number in range(25):
        slot, node = draw.choice([SLOT_0, SLOT_1]), draw.choice("ab")
        if slot in running:
            fleet.end(running.pop(slot))
            wait(draw.uniform(0, 30))
            del usage[slot]
            book(fleet, camera, usage)
            continue
        resource, device_id, usage[slot] = draw.choice(
            [(RESOURCE, slot, node), ("akri.sh/cam", f"cam-{number}", f"C:cam-{number}:{node}")]
        )
        if draw.random() < 0.5:
            book(fleet, camera, usage)
            wait(draw.uniform(0, 5))
        manifest = pod(f"pod-{number}", limits={resource: 1})
        running[slot] = fleet.run(manifest, node, devices={resource: [device_id]})
        wait(draw.uniform(0, 5))
        book(fleet, camera, usage)
        wait(draw.uniform(0, 100))

    assert not Finding.objects.exists()


@pytest.mark.parametrize(("old", "grace"), [(False, 90), (True, 360)])
def test_the_default_grace_outlasts_akris_own_clean_up(fleet, wait, settings, old, grace):
    settings.LEAK_GRACE = None
    fleet.add_node("a", {})
    fleet.put(instance(NAME, ["a"], {SLOT_0: "a"}, old=old))

    assert wait(grace - 10) == []
    assert wait(11) == [("leak", SLOT_0)]
    assert Finding.objects.get().severity == Severity.INFO, "its only node can reuse it"


def test_a_pod_that_never_gets_ready_does_not_hold_up_the_next_slot(fleet, camera, wait):
    book(fleet, camera, {SLOT_0: "a", SLOT_1: "a"})
    stuck = use(fleet, "a", SLOT_1)
    stuck["status"] = {
        "phase": "Pending",
        "conditions": [{"type": "ContainersReady", "status": "False"}],
    }
    fleet.put(stuck, pod("unreported", limits={RESOURCE: 1}, node="a"))

    assert wait(GRACE + 1) == [("leak", SLOT_0)]


def test_a_use_in_between_restarts_the_grace(fleet, camera, wait):
    book(fleet, camera, {SLOT_0: "a"})
    wait(GRACE - 10)
    fleet.end(use(fleet, "a", SLOT_0))

    assert wait(GRACE - 10) == []
    assert wait(11) == [("leak", SLOT_0)]


def test_an_init_containers_slot_is_neither_a_leak_nor_unrecorded(fleet, camera, wait):
    init = {"name": "flash", "resources": {"limits": {RESOURCE: "1"}}}
    flasher = fleet.run(pod("flasher", initContainers=[init]), "a")
    grant = {"container": "flash", "devices": {RESOURCE: [SLOT_0]}}
    fleet.reports["a"]["checkpointed"][flasher["metadata"]["uid"]] = [grant]

    for usage in ({SLOT_0: "a"}, {}):
        book(fleet, camera, usage)
        assert wait(GRACE + 1) == []


def test_a_report_that_may_lack_a_resource_is_no_evidence(fleet, camera, wait):
    fleet.reports["a"]["problems"] = [{"source": "size", "message": "Left out akri.sh/cam."}]
    fleet.publish("a")
    book(fleet, camera, {SLOT_0: "a"})

    assert wait(GRACE + 1) == [("no_evidence", SLOT_0)]


def test_findings_stand_still_while_the_cluster_is_out_of_reach(fleet, camera, wait, clock):
    book(fleet, camera, {SLOT_0: "a"})
    wait(GRACE + 1)
    fleet.disconnect()
    fleet.silence("a")
    clock.advance(GRACE)
    reconcile(fleet.cluster)

    assert open_findings() == [("leak", SLOT_0)]


def test_a_device_that_breaks_a_rule_does_not_stop_the_others(fleet, camera, wait, monkeypatch):
    judge = slot_rules.SlotCase.judge
    monkeypatch.setattr(
        slot_rules.SlotCase, "judge", lambda c: 1 / 0 if "bad" in c.slot else judge(c)
    )
    fleet.put(instance("bad-1", ["a"], {"bad-1-0": ""}))
    book(fleet, camera, {SLOT_0: "", f"{NAME}-{'9' * 5000}": "a", f"{NAME}-²": "a:" * 5000})

    assert [kind for kind, _ in wait(1)] == ["blocked", "malformed", "shrunk"]


def test_everything_is_judged_again_on_a_timer(fleet, camera, wait, clock):
    book(fleet, camera, {SLOT_0: ""})
    wait(1)
    Finding.objects.all().delete()

    assert not ReconcileRequest.objects.filter(due_at__lte=timezone.now()).exists()
    assert wait(1300) == [("blocked", SLOT_0)]


def test_plugin_devices_that_fail_under_a_pod(fleet, wait):
    node = fleet.add_node("gpu-a")
    train = fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})

    def plugin_says(unhealthy, capacity, allocatable):
        for device in fleet.reports["gpu-a"]["devices"]:
            device["healthy"] = device["id"] not in unhealthy
        node["status"]["capacity"][GPU] = str(capacity)
        node["status"]["allocatable"][GPU] = str(allocatable)
        fleet.put(node)
        fleet.publish("gpu-a")
        return wait(11)

    every = [f"gpu-{n}" for n in range(4)]
    assert plugin_says(["gpu-0"], 4, 3) == []
    assert plugin_says(["gpu-2"], 4, 3) == [], "the health check reports it"
    assert plugin_says(["gpu-2"], 3, 3) == [("vanished", "gpu-2")]
    assert Finding.objects.get().slot_id == Slot.objects.get(name="gpu-2").pk
    assert ("plugin_gone", f"{GPU} on gpu-a") in plugin_says(every, 4, 0)
    fleet.end(train)
    assert plugin_says(every, 0, 0) == [], "it was uninstalled, and no pod misses it"


def test_an_instance_that_vanishes_under_a_pod(fleet, camera, wait):
    book(fleet, camera, {SLOT_0: "a"})
    use(fleet, "a", SLOT_0)
    fleet.delete(camera)

    assert wait(11) == [("vanished", SLOT_0)]


def test_a_finding_is_hidden_from_those_who_may_not_see_its_pods(fleet, camera, wait, api_as):
    book(fleet, camera, {SLOT_0: "a", SLOT_1: ""})
    use(fleet, "a", SLOT_0, namespace="shop")
    use(fleet, "b", SLOT_0, namespace="research")
    wait(11)

    def kinds(*where):
        return [found["kind"] for found in api_as(Role.VIEWER, *where).results("findings/")]

    assert kinds(fleet.cluster) == ["double_use", "blocked"]
    assert kinds(fleet.cluster, "shop") == ["blocked"]
    assert kinds(Fleet("other").cluster) == []
