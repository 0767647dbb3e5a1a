"""Two racks: one serves a model from pods that keep apart, and the other has room for a job."""

from msgspec.structs import replace

from controlplane.demo.gpu_fleet import ALIGNED, GPU, RACK
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory.report import Device

POOL = {"pool": "h200"}
CHAT = {"matchLabels": {"app": "chat"}}
APART = {"labelSelector": CHAT, "topologyKey": "kubernetes.io/hostname"}

# The demo's PodDisruptionBudgets, as an API server would list them.
BUDGETS = {
    "items": [
        {
            "metadata": {"name": "chat", "namespace": "serving"},
            "spec": {"selector": CHAT},
            "status": {"disruptionsAllowed": 1},
        }
    ]
}


class Racks(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        gpus = [Device(GPU, f"GPU-{number}", (number // 4,)) for number in range(8)]
        for number, rack in enumerate(("r1", "r1", "r2", "r2"), start=1):
            report = hardware(2, 16, 256, gpus, ALIGNED)
            site.add_machine(
                f"h200-{number}", report, POOL | {RACK: rack, f"{GPU}.product": "NVIDIA-H200"}
            )
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}
        for node in ("h200-1", "h200-2"):
            pod = make_pod(site, "serving/chat", "Deployment", {GPU: 1, "cpu": 4, "memory": "64Gi"})
            spec = replace(pod.spec, node_selector=POOL, affinity=affinity)
            site.machines[node].start(replace(pod, spec=spec))
        limits: dict[str, int | str] = {GPU: 2, "cpu": 4, "memory": "32Gi"}
        site.machines["h200-1"].start(make_pod(site, "vision/detect", "Deployment", limits))
