"""Recorded decisions of the kubelet, and small machines in the same format."""

import gzip
import json
from dataclasses import asdict
from pathlib import Path

from devices import topology
from devices.manifests.workloads import read_workload
from devices.sources.dump import read_dump
from tests.lab.machine import Shape

FOLDER = Path(__file__).parents[1] / "data" / "kubelet-cases"
GPU, NIC = "example.com/gpu", "example.com/nic"


def recorded(name):
    """`cases`, `stories`, `further`, `hangs`, or a release such as `1.29`."""
    with gzip.open(FOLDER / f"{name}.jsonl.gz") as lines:
        yield from map(json.loads, lines)


def story(case_id):
    return next(case for case in recorded("stories") if case["id"] == case_id)


def snapshot(node):
    dump = read_dump(node)
    return topology.snapshot_of(dump.node, dump.report, dump.pods, missing=dump.missing)


def admission(node, manifest):
    return topology.admit(snapshot(node), read_manifest(manifest).pod)


def check(case, judged):
    """Assert that an admission is what the kubelet did or, where it drew lots, may have done."""
    verdict, outcome = topology.explain(judged, remedies=False), case["outcome"]
    said = topology.ADMITTED if outcome["admitted"] else topology.REFUSED
    if not case["deterministic"]:
        assert verdict.verdict in (said, topology.UNCERTAIN), case["id"]
        return
    containers = [
        [each.name, each.affinity and list(each.affinity), each.preferred, list(each.cpu_ids)]
        for each in verdict.containers
    ]
    fields = ("name", "affinity", "preferred", "cpu_ids")
    expected = [[each[field] for field in fields] for each in outcome["containers"]]
    assert (verdict.verdict, verdict.reason) == (said, outcome["reason"]), case["id"]
    assert containers == expected, case["id"]
    # With several resources short, the kubelet names one of them at random.
    assert verdict.message == outcome["message"] or "device" in verdict.message, case["id"]


def idle_node(
    policy="single-numa-node",
    *,
    numa=2,
    cores=8,
    threads=1,
    numbering="split",
    devices=None,
    **kubelet,
):
    """A dump. `devices` gives each resource's count on each NUMA node; by default four GPUs."""
    shape = Shape(1, numa, cores, threads, numbering)
    devices = {GPU: [4] * numa} if devices is None else devices
    totals = {resource: sum(counts) for resource, counts in devices.items()}
    offered = [
        {
            "resource_name": resource,
            "device_ids": [f"{resource[-3:]}-{node}-{n}" for n in range(count)],
            "topology": {"nodes": [{"ID": node}]},
        }
        for resource, counts in devices.items()
        for node, count in enumerate(counts)
    ]
    settings = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
    return {
        "name": "gpu-a",
        "numa_nodes": [asdict(node) for node in shape.numa_nodes()],
        "cpus": [asdict(cpu) for cpu in shape.cpus()],
        "kubelet": settings | {"topologyManagerPolicy": policy} | kubelet,
        "allocatable": {"cpu": len(shape.cpus()) - 1, "memory": f"{numa * 31}Gi", "pods": 110}
        | totals,
        "allocatable_resources": {"devices": offered},
        "pod_resources": [],
        "pods": [],
        "unhealthy_devices": {},
    }


def pod(*containers, name="new", namespace="default", **spec):
    """Each container is given by its limits, in which `gpu` and `nic` are short names."""
    names = {"gpu": GPU, "nic": NIC}
    listed = [
        {"name": f"app-{n}", "resources": {"limits": {names.get(k, k): v for k, v in of.items()}}}
        for n, of in enumerate(containers)
    ]
    metadata = {"name": name, "namespace": namespace, "uid": name}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": listed, **spec}}


def read_manifest(source, workload=""):
    (only,) = read_workload(source, workload)
    return only
