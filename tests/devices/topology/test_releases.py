"""Each release of the kubelet: those that were recorded, those that were read, and later ones."""

from dataclasses import asdict

import pytest

from devices import topology
from devices.topology import ADMITTED, REFUSED, UNKNOWN
from tests.lab.machine import Shape
from tests.support import cases
from tests.support.cases import GPU, NIC, admission, idle_node, pod

PINNED = {"cpu": 2, "memory": "1Gi"}
SPREAD = {"full-pcpus-only": "true", "distribute-cpus-across-numa": "true"}


def explained(node, manifest, version=None, remedies=False):
    node = node | {"kubelet_version": version} if version else node
    return topology.explain(admission(node, manifest), remedies=remedies)


@pytest.mark.parametrize("minor", range(29, 35))
def test_every_recorded_decision_of_a_release_is_reproduced(minor):
    recorded = list(cases.recorded(f"1.{minor}"))
    assert sum(case["deterministic"] for case in recorded) >= 300
    for case in recorded:
        assert case["kubelet_version"].startswith(f"v1.{minor}.")
        cases.check(case, admission(case, case["pod"]))


def test_exactly_the_requests_that_hung_a_real_kubelet_are_said_to():
    recorded = list(cases.recorded("hangs"))
    assert sum(case["outcome"] is None for case in recorded) >= 5
    for case in recorded:
        judged = admission(case, case["pod"])
        if case["outcome"]:
            cases.check(case | {"deterministic": True}, judged)
        else:
            verdict = topology.explain(judged, remedies=False)
            assert (verdict.verdict, verdict.reason) == (REFUSED, ""), case["id"]
            assert "would hang the kubelet" in verdict.summary
            assert "hang the kubelet for good" in verdict.warnings[0]
            assert explained(case["node"], case["pod"], "v1.38.0").verdict == ADMITTED


def half_reserved(numa, reserved):
    settings = {"cpuManagerPolicyOptions": SPREAD, "reservedSystemCPUs": reserved}
    return idle_node("none", numa=numa, cores=4, threads=2, **settings)


def test_three_numa_nodes_are_too_few_to_hang_on():
    verdict = explained(half_reserved(3, "0,4"), pod({"cpu": 20, "memory": "1Gi"}))
    assert verdict.containers[0].cpu_ids == (1, 2, 3, *range(5, 12), 13, 14, 15, *range(17, 24))


def test_a_kubelet_that_overwrites_its_choice_with_a_small_numa_node_refuses():
    """Kubelet 1.34.3 gave this message."""
    node = idle_node(
        "none",
        numa=9,
        cores=3,
        threads=2,
        reservedSystemCPUs="12-16,30-34,36,42,48",
        cpuManagerPolicyOptions={"distribute-cpus-across-numa": "true"},
    )
    node["cpus"] = [asdict(cpu) for cpu in Shape(3, 3, 3, 2, "adjacent").cpus()]
    wanted = pod({"cpu": 24, "memory": "1Gi"})
    assert (
        "accounting error, not enough CPUs allocated, remaining: 6"
        in explained(node, wanted).message
    )
    assert explained(node, wanted, "v1.38.0").verdict == ADMITTED


def test_a_pod_that_hangs_is_offered_a_size_that_does_not_and_stops_its_node():
    node, hanging = half_reserved(4, "0,4,8,12"), pod({"cpu": 22, "memory": "1Gi"})
    (remedy,) = explained(node, hanging, remedies=True).remedies
    assert explained(node, pod({"cpu": remedy.value, "memory": "1Gi"})).verdict == ADMITTED

    after = explained(node | {"pods": [hanging]}, pod({"cpu": "100m"}, name="next"))
    assert (after.verdict, "stuck admitting" in after.summary) == (UNKNOWN, True)


def test_1_37_follows_1_36_and_cannot_turn_dras_extended_resources_off():
    for case in list(cases.recorded("1.34"))[::10]:
        old, new = (explained(case["node"], case["pod"], v) for v in ("v1.36.3", "v1.37.0"))
        assert old == new and new.verdict != UNKNOWN
    node = idle_node(featureGates={"DRAExtendedResource": False})
    node["allocatable"][NIC] = 0
    verdicts = [explained(node, pod({"nic": 1}), v).verdict for v in ("v1.36.3", "v1.37.0")]
    assert verdicts == [REFUSED, UNKNOWN]


def test_a_later_release_is_judged_by_the_newest_rules_and_says_so():
    known, later = (explained(idle_node(), pod({"gpu": 5}), v) for v in ("v1.37.1", "v1.44.0"))
    assert (later.verdict, later.reason) == (known.verdict, known.reason)
    assert later.summary == f"By the newest known rules: {known.summary}"
    assert (known.warnings, "newer than 1.37" in later.warnings[0]) == ((), True)


def test_1_38_spreads_over_cores_by_topology_and_over_all_the_hinted_numa_nodes():
    def cpus(node, limits):
        return [
            explained(node, pod(limits | {"memory": "1Gi"}), version).containers[0].cpu_ids
            for version in ("v1.37.0", "v1.38.0")
        ]

    by_core = {"distribute-cpus-across-cores": "true"}
    node = idle_node(
        "none",
        numa=1,
        cores=4,
        threads=2,
        numbering="adjacent",
        reservedSystemCPUs="0,1",
        cpuManagerPolicyOptions=by_core,
    )
    assert cpus(node, {"cpu": 3}) == [(2, 3, 4), (2, 4, 6)]

    by_numa = {"distribute-cpus-across-numa": "true"}
    node = idle_node("best-effort", cpuManagerPolicyOptions=by_numa)
    assert cpus(node, {"cpu": 4, "gpu": 8}) == [(8, 9, 10, 11), (1, 2, 8, 9)]


def test_1_35_is_unknown_only_where_openshift_would_do_otherwise():
    node = idle_node("best-effort", devices={GPU: [0, 1], NIC: [0, 1]})
    wanted = pod(PINNED | {"gpu": 1})
    assert explained(node, wanted, "v1.35.2").verdict == ADMITTED

    node["pods"] = [pod({"cpu": 8, "memory": "1Gi", "nic": 1}, name="fills-node-1")]
    verdict = explained(node, wanted, "v1.35.2")
    assert (verdict.verdict, "OpenShift" in verdict.summary) == (UNKNOWN, True)


@pytest.mark.parametrize(
    ("operator", "bound", "value", "verdict"),
    [
        ("Gt", 900, "950", ADMITTED),
        ("Gt", 950, "950", REFUSED),
        ("Gt", 1000, "950", REFUSED),
        ("Lt", 1000, "950", ADMITTED),
        ("Lt", 900, "950", REFUSED),
        ("Gt", -1, "0", ADMITTED),
        ("Gt", 900, "0950", REFUSED),
        ("Gt", 900, "high", REFUSED),
    ],
)
def test_a_toleration_may_compare_numbers(operator, bound, value, verdict):
    node = idle_node() | {"taints": [{"key": "sla", "value": value, "effect": "NoExecute"}]}
    toleration = {"key": "sla", "operator": operator, "value": bound}
    assert explained(node, pod(PINNED, tolerations=[toleration])).verdict == verdict


def test_what_is_pinned_for_a_whole_pod_is_not_free():
    listed = {"name": "whole", "namespace": "default", "cpu_ids": ["1", "2", "3", "4"]}
    listed["containers"] = [{"name": "app-0", "cpu_ids": ["1"]}]
    node = idle_node(numa=1) | {"pod_resources": [listed]}
    node["allocatable_resources"]["cpu_ids"] = list(range(1, 8))
    assert explained(node, pod(PINNED)).containers[0].cpu_ids == (5, 6)

    listed["memory"] = [{"memory_type": "memory", "size": "1024", "topology": {"nodes": [{}]}}]
    node["kubelet"] |= {
        "memoryManagerPolicy": "Static",
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
    }
    verdict = explained(node, pod(PINNED))
    assert (verdict.verdict, "for a whole pod" in verdict.summary) == (UNKNOWN, True)
