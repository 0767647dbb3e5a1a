"""Nodes whose GPUs and NICs come from DRA drivers, and one whose GPUs are split by MIG."""

import uuid

from msgspec.structs import replace

from controlplane.demo.gpu_fleet import LENIENT
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory import dra
from devices.inventory.events import Kind
from devices.inventory.objects import ClaimUse, Pod, PodClaim
from devices.inventory.report import Device

GPUS, NICS = "gpu.nvidia.com", "dra.net"
NUMA = "resource.kubernetes.io/numaNode"
TURN = 6  # steps for which a passing job runs, and then is away


class DraNodes(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        for driver in (GPUS, NICS):
            spec = dra.ClassSpec((dra.Selector(dra.Cel(f"device.driver == '{driver}'")),))
            site.put(Kind.CLASSES, dra.DeviceClass(site.metadata(driver), spec))
        for node in ("gb200-1", "gb200-2"):
            site.add_machine(node, hardware(2, 18, 480, [], LENIENT))
            self._offer(node, GPUS, [self._gpu(number) for number in range(4)])
            self._offer(node, NICS, [_nic(number) for number in range(2)])
        four = dra.ClaimSpec(dra.Requests((dra.Request("gpu", GPUS, count=4),)))
        metadata = site.metadata("four-gpus", "default")
        site.put(Kind.CLAIM_TEMPLATES, dra.ResourceClaimTemplate(metadata, dra.TemplateSpec(four)))
        self._run("research/reason", "gb200-1", [0, 1], nic=0)
        self._run("research/reward", "gb200-1", [2], nic=0)  # across NUMA nodes
        self._run("vision/track", "gb200-2", [0], pods=2)
        self._passing: list[tuple[dra.ResourceClaim, list[Pod]]] = []

    def step(self) -> None:
        if self.site.steps % TURN:
            return
        if not self._passing:
            self._passing.append(self._run("research/rollout", "gb200-2", [2, 3], nic=1))
            return
        claim, pods = self._passing.pop()
        self.site.machines["gb200-2"].stop(pods[0])
        self.site.delete(Kind.RESOURCE_CLAIMS, claim)

    def _gpu(self, number: int) -> dra.Offer:
        attributes = {
            "uuid": {"string": f"GPU-{self._uuid()}"},
            "productName": {"string": "NVIDIA GB200"},
            "driverVersion": {"version": "580.126.20"},
            NUMA: {"int": number // 2},
        }
        return dra.Offer(f"gpu-{number}", attributes, {"memory": dra.Amount("189471Mi")})

    def _offer(self, node: str, driver: str, offers: list[dra.Offer]) -> None:
        spec = dra.SliceSpec(driver, dra.PoolVersion(node, 1), tuple(offers), node_name=node)
        self.site.put(Kind.SLICES, dra.ResourceSlice(self.site.metadata(f"{node}-{driver}"), spec))

    def _run(
        self, workload: str, node: str, gpus: list[int], *, nic: int | None = None, pods: int = 1
    ) -> tuple[dra.ResourceClaim, list[Pod]]:
        namespace, _, name = workload.partition("/")
        requests = [dra.Request("gpu", GPUS, count=len(gpus))]
        results = [dra.Result("gpu", GPUS, node, f"gpu-{number}") for number in gpus]
        if nic is not None:
            requests.append(dra.Request("nic", NICS))
            share = {"bandwidth": "100G"}
            results.append(dra.Result("nic", NICS, node, f"rdma{nic}", False, self._uuid(), share))
        users = [self.site.machines[node].start(self._pod(workload, name)) for _ in range(pods)]
        claim = dra.ResourceClaim(
            self.site.metadata(name, namespace),
            dra.ClaimSpec(dra.Requests(tuple(requests))),
            dra.ClaimStatus(
                dra.Allocation(dra.Results(tuple(results))),
                tuple(dra.Consumer(pod.metadata.name, pod.metadata.uid) for pod in users),
            ),
        )
        self.site.put(Kind.RESOURCE_CLAIMS, claim)
        return claim, users

    def _pod(self, workload: str, claim: str) -> Pod:
        pod = make_pod(self.site, workload, "Job", {"cpu": "3500m", "memory": "32Gi"})
        (main,) = pod.spec.containers
        main = replace(main, resources=replace(main.resources, claims=(ClaimUse("devices"),)))
        spec = replace(pod.spec, containers=(main,), resource_claims=(PodClaim("devices", claim),))
        return replace(pod, spec=spec)

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.site.random.getrandbits(128)))


def _nic(number: int) -> dra.Offer:
    attributes = {
        f"{NICS}/pciDevice": {"string": "ConnectX-8"},
        f"{NICS}/pciAddress": {"string": f"00{number}0:03:00.0"},
        f"{NICS}/rdma": {"bool": True},
        NUMA: {"int": number},
    }
    capacity = {"bandwidth": dra.Amount("400G")}
    return dra.Offer(f"rdma{number}", attributes, capacity, allow_multiple_allocations=True)


class MigNode(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        labels: dict[str, str] = {}
        devices: list[Device] = []
        for profile, mebibytes, count in (("1g.5gb", 4864, 4), ("3g.20gb", 20096, 1)):
            resource = f"nvidia.com/mig-{profile}"
            labels[f"{resource}.product"] = f"NVIDIA-A100-SXM4-40GB-MIG-{profile}"
            labels[f"{resource}.memory"] = str(mebibytes)
            devices += (Device(resource, f"MIG-{site.suffix(8)}", (0,)) for _ in range(count))
        machine = site.add_machine("mig-1", hardware(1, 12, 85, devices, LENIENT), labels)
        for workload in ("serving/classify", "serving/moderate"):
            machine.start(make_pod(site, workload, "Deployment", {devices[0].resource: 1}))
