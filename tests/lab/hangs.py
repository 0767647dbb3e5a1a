"""Records large requests under distribute-cpus-across-numa, some of which hang the kubelet."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cluster import Cluster
from .machine import Device, Json, Machine, Shape
from .node import Node
from .recorder import Bench, write

PATIENCE = 8  # seconds; these admissions take milliseconds


def record(cluster: Cluster, seed: int, machines: int, jobs: int, out: Path) -> None:
    def run(index: int) -> list[Json]:
        rng = random.Random(name := f"h{seed}-m{index:03d}")
        node = Node(cluster, _draw_machine(rng, name))
        try:
            node.wait_ready()
            return list(_cases(Bench(node), rng))
        finally:
            node.close()

    write(ThreadPoolExecutor(jobs).map(run, range(machines)), out)


def _draw_machine(rng: random.Random, name: str) -> Machine:
    sockets, each = rng.choice([(1, 3), (1, 4), (1, 5), (1, 7), (2, 3), (2, 4), (3, 2), (4, 2)])
    shape = Shape(sockets, each, cores_per_numa=rng.randint(3, 6))
    machine = Machine(name, shape.numa_nodes(), shape.cpus(), {"example.com/nic": [Device("vf")]})
    firsts = [node.id * shape.cores_per_numa for node in machine.numa_nodes]
    reserved = set(rng.sample(firsts, rng.randint(len(firsts) // 2 + 1, len(firsts))))
    if rng.random() < 0.5:  # One NUMA node has little left.
        small = rng.choice(machine.numa_nodes).id
        reserved.update([cpu.id for cpu in machine.cpus if cpu.numa_node == small][:-2])
    options = ["distribute-cpus-across-numa", *["full-pcpus-only"] * (rng.random() < 0.7)]
    machine.kubelet = {
        "cpuManagerPolicy": "static",
        "cpuManagerPolicyOptions": dict.fromkeys(options, "true"),
        "reservedSystemCPUs": ",".join(map(str, sorted(reserved))),
    }
    return machine


def _cases(bench: Bench, rng: random.Random) -> Iterator[Json]:
    """Even sizes in turn on the idle node, until one gets no answer."""
    machine, before = bench.node.machine, bench.snapshot()
    version = bench.node.get()["status"]["nodeInfo"]["kubeletVersion"]
    sizes = list(range(len(machine.cpus) // 6 * 2, len(machine.cpus) - 4, 2))
    for cpus in rng.sample(sizes, min(len(sizes), 12)):
        name, limits = f"{machine.name}-{cpus}", {"cpu": str(cpus), "memory": "1Gi"}
        container = {"name": "app", "image": "pause", "resources": {"limits": limits}}
        spec = {"nodeName": machine.name, "containers": [container]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        case = {"id": name, "kubelet_version": version, "node": before, "pod": pod}
        try:
            outcome = bench.submit(pod, PATIENCE)[1]
        except TimeoutError:
            yield case | {"outcome": None}
            return
        yield case | {"outcome": outcome}
        if outcome["admitted"]:
            bench.delete(name)
