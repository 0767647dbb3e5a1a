"""The engine against the real kubelet, and a fit simulation against the size of the fleet."""

import re
import sys

import pytest

from devices import topology
from devices.access import SYSTEM
from devices.clusters.services import registry as clusters
from devices.inventory.events import Heard, Kind, SourceState
from devices.simulations import services as simulations
from tests.support import cases
from tests.support.lab import Lab
from tests.support.polling import eventually
from tests.support.simulations import finish

from .fleet import Fleet, scaled
from .fleet_machines import GPU
from .measure import cost

THREE = {"cpu": 2, "memory": "1Gi", "gpu": 1}
MEMORY = {
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
    "systemReserved": {"memory": "924Mi"},
    "evictionHard": {"memory.available": "100Mi"},
}


def cold(work, runs=30):
    """The cost of `work` with nothing remembered from an earlier run."""
    modules = [m for name, m in sys.modules.items() if name.startswith("devices.topology")]
    caches = [each for m in modules for each in vars(m).values() if hasattr(each, "cache_clear")]

    def afresh():
        for cache in caches:
            cache.cache_clear()
        work()

    return cost(afresh, runs=runs)


def dump(policy, numa=8):
    devices = {cases.GPU: [1] * numa, cases.NIC: [1] * numa}
    return cases.idle_node(policy, numa=numa, devices=devices, **MEMORY)


def judging(node, limits, runs=30):
    """From the dump's and the manifest's JSON values to an explained verdict."""
    manifest = cases.pod(limits)
    assert cases.admission(node, manifest).verdict == topology.ADMITTED
    return cold(lambda: topology.explain(cases.admission(node, manifest)), runs)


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

    three = judging(node, THREE)
    figures.ratio(f"{policy}: the kubelet's time over ours", kubelet, three, at_least=1000)
    figures.ratio(
        f"{policy}: four resources over three", judging(node, THREE | {"nic": 1}), three, at_most=2
    )


@pytest.mark.parametrize("numa", [8, 16])
def test_admission_where_no_mask_is_preferred(figures, numa):
    node, spilling = dump("best-effort", numa), THREE | {"gpu": 3}
    three, four = (judging(node, limits, runs=5) for limits in (spilling, spilling | {"nic": 1}))
    figures.ratio(
        f"{numa} NUMA nodes, not preferred: four resources over three", four, three, at_most=2
    )


def test_fit_simulation(figures, db):
    def simulating(nodes):
        cluster = clusters.register(f"fleet-{nodes}")
        observer = Fleet(nodes, pods_per_node=30).replay(cluster)
        manifest = cases.pod(
            {"cpu": 4, "memory": "8Gi", GPU: 2}, tolerations=[{"operator": "Exists"}]
        )

        def simulate():
            observer.apply([Heard(kind, SourceState.WATCHING) for kind in Kind])
            job = simulations.start(SYSTEM, "fit", cluster=cluster.name, pod=manifest)
            finish(job.pk)
            job.refresh_from_db()
            result = job.result
            assert len(result["nodes"]) == nodes
            assert result["counts"]["admitted"] > 0 == result["counts"]["unknown"], result["nodes"][
                -1
            ]

        return cold(simulate, runs=3)

    small = simulating(scaled(500))
    figures.ratio(
        "fit simulation, ten times the nodes", simulating(scaled(5000)), small, at_most=12
    )
