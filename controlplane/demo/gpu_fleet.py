"""Training and inference nodes, on which jobs come and go."""

import uuid
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory.objects import Pod
from devices.inventory.report import Device, KubeletSettings, MemoryReservation, PciFunction

GPU = "nvidia.com/gpu"
SHARED_GPU = "nvidia.com/gpu.shared"
RDMA = "nvidia.com/rdma"
RACK = "example.com/rack"
RACKS = {"h100": "r3", "a100": "r4", "l4": "r5", "t4": "r5"}  # by pool

LENIENT = KubeletSettings(topology_manager_policy="best-effort", cpu_manager_policy="static")
ALIGNED = replace(
    LENIENT,
    topology_manager_policy="single-numa-node",
    memory_manager_policy="Static",
    reserved_memory=(MemoryReservation(0, {"memory": "100Mi"}),),
)


class Workload(NamedTuple):
    name: str
    kind: str
    pool: str
    replicas: int  # at most
    limits: dict[str, int | str]


WORKLOADS = [
    Workload(
        "research/pretrain", "Job", "h100", 3, {GPU: 4, RDMA: 2, "cpu": 16, "memory": "192Gi"}
    ),
    Workload("research/finetune", "Job", "h100", 5, {GPU: 2, RDMA: 1, "cpu": 8, "memory": "64Gi"}),
    Workload("vision/segment", "Job", "h100", 6, {GPU: 1, "cpu": 4, "memory": "32Gi"}),
    Workload("vision/render", "Deployment", "a100", 3, {GPU: 3, "cpu": 8, "memory": "48Gi"}),
    Workload("speech/transcribe", "Deployment", "a100", 6, {GPU: 1, "cpu": 4, "memory": "24Gi"}),
    Workload("serving/embed", "Deployment", "l4", 9, {SHARED_GPU: 1, "cpu": "500m"}),
    Workload("serving/rerank", "Deployment", "t4", 3, {GPU: 1, "cpu": 2, "memory": "8Gi"}),
]


class GpuFleet(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        for number in range(1, 6):
            devices = [*self._gpus(8, numa_nodes=2), *_virtual_functions()]
            if number == 4:
                devices[6] = replace(devices[6], healthy=False)
            labels = _labels("h100", "NVIDIA-H100-80GB-HBM3", 81559)
            site.add_machine(f"h100-{number}", hardware(2, 24, 512, devices, ALIGNED), labels)
        for number in range(1, 4):
            report = hardware(4, 12, 128, self._gpus(8, numa_nodes=4), LENIENT)
            site.add_machine(
                f"a100-{number}", report, _labels("a100", "NVIDIA-A100-SXM4-40GB", 40960)
            )
        for number in range(1, 3):
            replicas = [
                replace(gpu, resource=SHARED_GPU, id=f"{gpu.id}::{replica}")
                for gpu in self._gpus(2, numa_nodes=1)
                for replica in range(4)
            ]
            report = hardware(1, 8, 64, replicas, KubeletSettings())
            labels = _labels("l4", "NVIDIA-L4-SHARED", 23034)
            labels[f"{GPU}.sharing-strategy"] = "time-slicing"
            site.add_machine(f"l4-{number}", report, labels)
        report = hardware(1, 8, 64, self._gpus(4, numa_nodes=1), KubeletSettings())
        site.add_machine("t4-1", report, _labels("t4", "Tesla-T4", 15360), has_agent=False)

        self._pods: dict[str, list[Pod]] = {workload.name: [] for workload in WORKLOADS}
        for workload in WORKLOADS:
            for _ in range(workload.replicas):
                self._start(workload)
        site.machines["a100-3"].silent = True

    def step(self) -> None:
        workload = self.site.random.choice(WORKLOADS)
        pods = self._pods[workload.name]
        movable = [pod for pod in pods if not self.site.machines[pod.spec.node_name].silent]
        if len(pods) < workload.replicas:
            self._start(workload)
        elif movable:
            pods.remove(ended := self.site.random.choice(movable))
            self.site.machines[ended.spec.node_name].stop(ended)

    def _start(self, workload: Workload) -> None:
        pod = make_pod(self.site, workload.name, workload.kind, workload.limits)
        willing = [
            machine
            for machine in self.site.machines.values()
            if machine.labels.get("pool") == workload.pool and not machine.silent
            if machine.has_room(pod) and machine.allocate(pod)
        ]
        if willing:
            self._pods[workload.name].append(self.site.random.choice(willing).start(pod))

    def _gpus(self, count: int, *, numa_nodes: int) -> Iterator[Device]:
        ids = sorted(uuid.UUID(int=self.site.random.getrandbits(128)) for _ in range(count))
        for index, each in enumerate(ids):
            yield Device(GPU, f"GPU-{each}", (index * numa_nodes // count,))


def _virtual_functions() -> Iterator[Device]:
    for numa_node, bus in enumerate(("3b", "d8")):
        for number in range(2, 6):
            address, parent = f"0000:{bus}:00.{number}", f"0000:{bus}:00.0"
            pci = PciFunction(address, "0x15b3", "0x101e", "mlx5_core", parent, f"ens{numa_node}f0")
            yield Device(RDMA, address, (numa_node,), pci=pci)


def _labels(pool: str, product: str, memory_mib: int) -> dict[str, str]:
    return {
        "pool": pool,
        RACK: RACKS[pool],
        f"{GPU}.product": product,
        f"{GPU}.memory": str(memory_mib),
    }
