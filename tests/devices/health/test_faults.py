"""Faults as findings, and whom they hit."""

from datetime import timedelta

import pytest
from django.utils import timezone

from devices.health.rules.dcgm import Readings
from devices.health.services import checks, telemetry
from devices.models import Finding, NodeHealth, Role
from devices.utilisation.rules import Series
from tests.support import dra
from tests.support.fleet import GPU, instance, metadata
from tests.support.teams import add_team

ALL = [f"gpu-{n}" for n in range(4)]


def test_an_idle_device_that_fails_is_a_finding_until_it_recovers(ward):
    ward.add()
    ward.fail("gpu-1")
    assert ward.wait(2) == [], "it may be a passing moment"
    assert ward.wait() == [("unhealthy_device", "gpu-1")]
    found = ward.finding()
    assert (found["severity"], found["node"]) == ("warning", "gpu-a")
    assert found["device_id"] == ward.id_of("gpu-1")

    ward.fail()
    assert ward.wait() == []


def test_a_held_device_is_one_finding_that_names_its_victims_and_their_ends(ward, api_as):
    ward.add()
    add_team("research", {}, "ml")
    ward.finish(ward.run("long-before", "gpu-2"), 1)
    ward.wait(600)
    ward.finish(ward.run("done", "gpu-2"))
    ward.finish(ward.run("crashed", "gpu-2", namespace="shop"), 134)
    train = ward.run("train-0", "gpu-2", job="train")
    ward.run("beside", "gpu-3")
    ward.fail("gpu-2")

    assert ward.wait() == [("unhealthy_device", "gpu-2")]
    assert Finding.objects.count() == 1
    found = ward.finding(kind="unhealthy_while_held")  # as scripts of the first release ask
    assert found["severity"] == "critical"
    assert found["message"].endswith("It hit Job shop/crashed and Job ml/train of team research.")

    ward.finish(train, 137, "OOMKilled")
    ward.wait(1)
    assert [(v["pod"], v["ending"]) for v in ward.finding()["evidence"]["victims"]] == [
        ("crashed", "failed with exit code 134"),
        ("train-0", "failed with exit code 137 (OOMKilled)"),
    ]
    shop = api_as(Role.VIEWER, ward.fleet.cluster, "shop")
    for path in ("findings/", f"devices/{found['device_id']}/story/"):
        seen = shop.get(path).text
        assert "shop/crashed and pods of other teams" in seen
        assert "train" not in seen and "research" not in seen and "OOM" not in seen
    assert shop.results("findings/", team="research") == shop.results("findings/", q="train") == []
    assert ward.finding(team="research")["id"] == found["id"]


def test_the_evidence_has_the_errors_the_identity_and_the_nodes_conditions(ward):
    ward.add(devices={GPU: {"GPU-a0": 0, "GPU-b1": 0}})
    said = {"type": "SysLogsXIDError", "status": "True", "message": "ErrorCode:79 GPU_UUID:GPU-a0"}
    other = {"type": "GpuMemWatch", "status": "True", "message": "GPU_UUID:GPU-b1"}
    ward.ready("True", "gpu-a", said, other, {"type": "KernelDeadlock", "status": "False"})
    ward.fail("GPU-a0")
    ward.wait()
    now, own = timezone.now(), {"UUID": "GPU-a0"}
    labels = own | {"gpu": "0", "pci_bus_id": "00000000:3B:00.0", "DCGM_FI_DRIVER_VERSION": "570.1"}
    errors = [((now - timedelta(days=1)).timestamp(), "31"), (now.timestamp() - 60, "79")]
    rows = Series(own | {"__name__": "DCGM_FI_DEV_ROW_REMAP_FAILURE"}, (0, "1"))
    read = Readings([Series(labels)], [rows], [Series(own, values=errors)])
    telemetry.record(ward.fleet.cluster.pk, read)
    telemetry.record(ward.fleet.cluster.pk, Readings([], [], []))  # It has stopped answering.
    ward.check()

    found = ward.finding()
    assert "XID 79: the GPU fell off the PCIe bus, which points to the hardware" in found["message"]
    evidence = found["evidence"]
    assert [xid["code"] for xid in evidence["xids"]] == [79]
    assert [each["value"] for each in evidence["counters"]] == [1]
    identity = {"uuid": "GPU-a0", "index": "0", "pci_address": "0000:3b:00.0", "driver": "570.1"}
    assert evidence["identity"] == identity
    witnesses = [each["witness"] for each in evidence["statements"]]
    assert witnesses == ["Device plugin", "Node condition SysLogsXIDError"]


def test_without_an_agent_the_nodes_counts_still_tell(ward):
    ward.add(agent=False)
    ward.count(4, 3)
    assert ward.wait() == [("unhealthy_device", f"{GPU} on gpu-a")]
    assert ward.finding()["message"].startswith("1 of 4")
    ward.count(3, 3)
    assert ward.wait() == [("missing_devices", f"{GPU} on gpu-a")]


def test_a_status_that_trails_a_recovery_is_no_new_fault(ward):
    ward.add()
    ward.count(4, 3)  # The report already has all four healthy.
    assert ward.wait() == []


def test_a_stopped_plugin_is_one_finding(ward):
    ward.add()
    ward.run("train", "gpu-0")
    ward.fail(*ALL)
    assert ward.wait() == [("plugin_gone", f"{GPU} on gpu-a")]


def test_a_held_gpu_that_falls_off_the_bus_is_one_finding_until_the_count_is_accepted(ward, api_as):
    ward.add()
    train = ward.run("train", "gpu-3")
    ward.offer(ALL[:3])
    assert ward.wait() == [("missing_devices", f"{GPU} on gpu-a")]
    assert ward.finding(kind="vanished")["part_of"] == ward.finding()["id"]
    ward.finish(train, 1)
    ward.wait()
    found = ward.finding()
    assert found["message"] == f"gpu-a has 3 {GPU}, and had 4. gpu-3 is gone. It hit Job ml/train."

    path = f"findings/{found['id']}/accept-count/"
    assert api_as(Role.VIEWER).post(path).status_code == 403
    assert ward.api.post(path).json()["closed_at"]
    assert ward.wait(600) == []
    ward.offer(ALL[:2])
    assert ward.wait() == [("missing_devices", f"{GPU} on gpu-a")]


def test_a_device_that_fails_and_then_leaves_stays_one_finding(ward):
    ward.add()
    ward.fail("gpu-3")
    ward.wait()
    ward.offer(ALL[:3])
    assert ward.wait() == [("unhealthy_device", "gpu-3")]
    assert "no longer there" in ward.finding()["message"]
    ward.offer([*ALL[:3], "new-3"])
    assert ward.wait() == []
    assert Finding.objects.count() == 1


@pytest.mark.parametrize("sign", ["sibling", "label"])
def test_dividing_gpus_differently_loses_none(ward, sign):
    node = ward.add(devices={"nvidia.com/gpu": dict.fromkeys(ALL, 0)}, agent=False)
    if sign == "label":
        node["metadata"]["labels"]["nvidia.com/mig.config"] = "all-disabled"
        ward.fleet.put(node)
    else:
        ward.count(7, 7, resource="nvidia.com/mig-1g.10gb")
    ward.wait(300)
    ward.count(3, 3, resource="nvidia.com/gpu")
    assert ward.wait() == ward.wait(1000) == []
    ward.count(2, 2, resource="nvidia.com/gpu")
    assert ward.wait() == [("missing_devices", "nvidia.com/gpu on gpu-a")]


def test_a_nodes_last_gpu_is_missed_unless_the_plugin_is_gone_everywhere(ward):
    for name in ("gpu-a", "gpu-b"):
        ward.add(name, {GPU: {"gpu-0": 0}}, agent=False)
    ward.count(0, 0)
    assert ward.wait(30) == [], "its kubelet may have restarted"
    assert ward.wait(90) == [("missing_devices", f"{GPU} on gpu-a")]
    ward.count(0, 0, "gpu-b")
    assert ward.wait(130) == []


def test_a_silent_agent_is_one_finding(ward):
    ward.add()
    ward.fleet.put(
        instance("cam-1", ["gpu-a"], {"cam-1-0": "gpu-a", "cam-1-1": "gpu-a"}, capacity=2)
    )
    ward.silent.add("gpu-a")
    ward.fleet.silence("gpu-a")
    assert ward.wait(20) == []
    assert ward.wait(100) == [("agent_silent", "gpu-a")]
    assert len(ward.api.results("findings/", kind="no_evidence")) == 2
    ward.silent.clear()
    assert ward.wait(1) == []


def test_an_agent_that_was_removed_on_purpose_is_not_missed_once_its_report_is_deleted(ward):
    ward.add()
    report = ward.fleet.reports.pop("gpu-a")
    ward.fleet.silence("gpu-a")
    ward.wait(40)
    assert "kubectl delete nodereport gpu-a" in ward.finding()["next_step"]
    ward.fleet.delete(
        {"kind": "NodeReport", "metadata": {"name": "gpu-a"}, "digest": "", "report": report}
    )
    assert ward.wait() == []


def test_a_fault_that_returns_keeps_its_first_victims(ward):
    ward.add()
    train = ward.run("train", "gpu-0")
    ward.fail("gpu-0")
    ward.wait()
    ward.finish(train, 1)
    ward.fail()
    ward.wait(300)
    ward.fail("gpu-0")
    ward.wait()
    found = ward.finding(state="all")
    assert found["returns"] == 1 and found["message"].endswith("It hit Job ml/train.")


def test_a_fault_from_before_an_upgrade_is_found_though_nothing_changes(ward):
    ward.add(agent=False)
    ward.count(4, 3)
    NodeHealth.objects.all().delete()
    checks.enrol()
    assert ward.wait() == [("unhealthy_device", f"{GPU} on gpu-a")]


def test_a_node_that_goes_down_is_one_finding_and_leaves_older_ones_be(ward):
    ward.add()
    ward.fleet.put(
        instance("cam-1", ["gpu-a"], {"cam-1-0": "gpu-a", "cam-1-1": "gpu-a"}, capacity=2)
    )
    ward.run("train", "gpu-0", "gpu-1")
    ward.fail("gpu-3")
    ward.wait()
    ward.silent.add("gpu-a")
    ward.fleet.silence("gpu-a")
    ward.ready("Unknown")

    assert ward.wait(300) == [("node_down", "gpu-a"), ("unhealthy_device", "gpu-3")]
    assert ward.finding(kind="node_down")["message"].endswith("It hit Job ml/train.")


def test_a_node_that_joins_leaves_or_has_no_devices_is_not_down(ward):
    ward.add("plain", {})
    ward.ready("Unknown", "plain")
    ward.add("scaled-in")["spec"]["taints"] = [
        {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    ]
    ward.ready("Unknown", "scaled-in")
    ward.nodes["new"] = ward.fleet.add_node("new")
    ward.ready("False", "new")
    assert ward.wait() == []


def test_nothing_is_judged_while_the_cluster_is_out_of_reach(ward):
    ward.add()
    ward.fleet.disconnect()
    ward.fleet.silence("gpu-a")
    for _ in range(2):
        ward.clock.advance(100)
        ward.check()
    assert not Finding.objects.exists()


def test_pods_that_come_and_go_on_a_sound_node_call_for_no_check(ward):
    ward.add()
    ward.finish(ward.run("train", "gpu-0"))
    assert checks.check_due(ward.fleet.cluster.pk) == 0
    assert NodeHealth.objects.get().due_at is None


def rule(name, key, **selector):
    spec = {"deviceSelector": selector, "taint": {"key": key, "effect": "NoSchedule"}}
    return {"kind": "DeviceTaintRule", "metadata": metadata(name), "spec": spec}


def test_dra_devices_fail_by_taint_by_their_holders_status_or_by_leaving(ward):
    ward.add("n1", {}, agent=False)
    offered = ward.fleet.put(dra.resource_slice("n1", dra.gpus("n1")))
    holder, _ = dra.give(ward.fleet, "train", dra.result("n1", "gpu-1"))
    maintenance = ward.fleet.put(rule("upgrade", "example.com/upgrade", driver=dra.DRIVER))
    assert ward.wait() == []
    ward.fleet.delete(maintenance)

    devices = offered["spec"]["devices"]
    devices[0]["taints"] = [{"key": "example.com/xid", "value": "79", "effect": "NoSchedule"}]
    devices.pop()
    health = {"resourceID": f"{dra.DRIVER}/n1/gpu-1", "health": "Unhealthy"}
    status = {"allocatedResourcesStatus": [{"name": "claim:it", "resources": [health]}]}
    ward.fleet.put(
        offered, holder | {"status": {"phase": "Running", "containerStatuses": [status]}}
    )

    assert ward.wait() == [
        ("missing_devices", f"{dra.DRIVER} on n1"),
        ("unhealthy_device", "gpu-0"),
        ("unhealthy_device", "gpu-1"),
    ]
    [said] = ward.finding(subject="gpu-0")["evidence"]["statements"]
    assert said["says"] == "It has the taint example.com/xid=79:NoSchedule."
    assert ward.finding(subject="gpu-1")["message"].endswith("It hit pod default/train.")


def test_a_device_on_which_different_workloads_keep_failing_is_pointed_out(ward):
    ward.add()
    for number in range(3):
        ward.finish(ward.run(f"fine-{number}", "gpu-1"))
        ward.finish(ward.run(f"buggy-{number}", "gpu-2", job="buggy"), 1)
        ward.finish(ward.run(f"greedy-{number}", "gpu-3"), 137, "OOMKilled")
        ward.finish(
            ward.run(f"stopped-{number}", "gpu-3"), 143, deletionTimestamp="2026-01-01T00:00:00Z"
        )
    assert ward.wait() == [], "one workload's bug, memory limits and deletions are not the device"

    ward.finish(ward.run("wide", "gpu-0", "gpu-1"), 1)
    for name in ("a", "b", "c"):
        ward.finish(ward.run(name, "gpu-0"), 134)
    assert ward.wait() == [("failing_pods", "gpu-0")]
    counts = {"failed": 4, "pods": 4, "workloads": 4, "neighbours_failed": 3, "neighbours_pods": 12}
    assert ward.finding()["evidence"]["counts"] == counts

    ward.mark("gpu-0", "out_of_service")
    ward.mark("gpu-0", "back")
    assert ward.wait() == []


def test_containers_that_keep_crashing_count_though_their_pods_never_fail(ward):
    ward.add()
    ward.restart(ward.run("twice", "gpu-1"), 2)
    ward.restart(ward.run("greedy", "gpu-2"), 9, "OOMKilled")
    ward.restart(ward.run("proxied", "gpu-3"), 9, container="sidecar")
    for name in ("a", "b"):
        looping = ward.restart(ward.run(name, "gpu-0"), 3)
        ward.finish(looping, 143, deletionTimestamp="2026-01-01T00:00:00Z")
    last = ward.run("c", "gpu-0")
    assert ward.wait(601) == []

    ward.restart(last, 3)
    assert ward.wait() == [("failing_pods", "gpu-0")]
    evidence = ward.finding()["evidence"]
    counts = {"failed": 3, "pods": 3, "workloads": 3, "neighbours_failed": 0, "neighbours_pods": 3}
    assert evidence["counts"] == counts
    assert {each["pod"]: each["ending"] for each in evidence["victims"]} == {
        "a": "kept crashing, then deleted",
        "b": "kept crashing, then deleted",
        "c": "keeps crashing",
    }
    assert ward.wait(8 * 24 * 3600) == []


def test_failures_on_every_device_blame_none(ward):
    ward.add()
    for number in range(12):
        ward.finish(ward.run(f"job-{number}", ALL[number % 4]), 1)
    assert ward.wait() == []
