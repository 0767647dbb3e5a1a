"""The engine against the real kubelet."""

import re
from statistics import median

import pytest

from devices import topology
from tests.support import cases
from tests.support.lab import Lab
from tests.support.polling import eventually

from .measure import cold, cost, steady

THREE = {"cpu": 2, "memory": "1Gi", "gpu": 1}
MEMORY = {
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
    "systemReserved": {"memory": "924Mi"},
    "evictionHard": {"memory.available": "100Mi"},
}


def dump(policy, numa=8):
    devices = {cases.GPU: [1] * numa, cases.NIC: [1] * numa}
    return cases.idle_node(policy, numa=numa, devices=devices, **MEMORY)


def judging(node, limits):
    """From the dump's and the manifest's JSON values to an explained verdict."""
    manifest = cases.pod(limits)
    assert cases.admission(node, manifest).verdict == topology.ADMITTED
    return cold(lambda: topology.explain(cases.admission(node, manifest)))


def four_and_three(node, limits, runs):
    """The costs of a verdict with a further resource, and without."""
    both = judging(node, limits | {"nic": 1}), judging(node, limits)
    return [median(steady(work) for _ in range(runs)) for work in both]


@pytest.mark.parametrize("policy", ["restricted", "best-effort"])
def test_admission_on_eight_numa_nodes(figures, policy):
    node = dump(policy)
    machine = {key: node[key] for key in ("name", "numa_nodes", "cpus", "kubelet")}
    machine["devices"] = {cases.GPU: [{"id": f"gpu-{n}", "numa_nodes": [n]} for n in range(8)]}
    manifest = cases.pod(THREE, nodeName=node["name"]) | {"apiVersion": "v1"}
    manifest["spec"]["containers"][0]["image"] = "pause"
    with Lab(machine) as lab:

        def spent(metric):
            text = lab.http.get(f"/api/v1/nodes/{node['name']}/proxy/metrics").text
            return float(re.search(rf"^{metric} (\S+)", text, re.MULTILINE)[1])

        before = spent("process_cpu_seconds_total")
        pod = lab.create(manifest)
        eventually(lambda: lab.get(pod)["status"]["phase"] == "Running", timeout=600)
        # The lesser of its own timing, which a busy machine stretches, and all the CPU it used.
        kubelet = min(
            spent("kubelet_topology_manager_admission_duration_ms_sum") / 1000,
            spent("process_cpu_seconds_total") - before,
        )

    three = cost(judging(node, THREE), runs=30)
    name = f"{policy}: the kubelet's time over ours"
    figures.ratio(name, kubelet, three, at_least=3000, guard=1800)
    name = f"{policy}: four resources over three"
    figures.ratio(name, *four_and_three(node, THREE, runs=31), at_most=2)


@pytest.mark.parametrize("numa", [8, 16])
def test_admission_where_no_mask_is_preferred(figures, numa):
    node, spilling = dump("best-effort", numa), THREE | {"gpu": 3}
    four, three = four_and_three(node, spilling, runs=7)
    figures.ratio(
        f"{numa} NUMA nodes, not preferred: four resources over three", four, three, at_most=2
    )
