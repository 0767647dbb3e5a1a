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
    """`cases`, `stories` or `further`."""
    with gzip.open(FOLDER / f"{name}.jsonl.gz") as lines:
        yield from map(json.loads, lines)


def story(case_id):
    return next(case for case in recorded("stories") if case["id"] == case_id)


def snapshot(node):
    dump = read_dump(node)
    return topology.snapshot_of(dump.node, dump.report, dump.pods, missing=dump.missing)


def admission(node, manifest):
    return topology.admit(snapshot(node), read_manifest(manifest).pod)


def idle_node(policy="single-numa-node", *, numa=2, cores=8, devices=None, **kubelet):
    """A dump. `devices` gives each resource's count on each NUMA node; by default four GPUs."""
    shape = Shape(sockets=1, numa_per_socket=numa, cores_per_numa=cores, threads=1)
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
        "allocatable": {"cpu": numa * cores - 1, "memory": f"{numa * 31}Gi", "pods": 110} | totals,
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
