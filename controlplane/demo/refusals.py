"""A node whose free GPUs are stranded, and a Deployment that the scheduler keeps sending there.

One more pod was refused there because it arrived while the device plugin restarted.
"""

from msgspec.structs import replace

from controlplane.demo.gpu_fleet import ALIGNED, GPU, RACK
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory.events import Kind
from devices.inventory.objects import Pod, PodStatus
from devices.inventory.rejections import REJECTED, UNEXPECTED_ERROR
from devices.inventory.report import Device

POOL = {"pool": "l40s"}
STEPS_BETWEEN_TRIES = 20
FAILED_PODS_KEPT = 3
PLUGIN_AWAY = (
    f"{REJECTED}Allocate failed due to no healthy devices present; "
    f"cannot allocate unhealthy devices {GPU}, which is unexpected"
)


class Refusals(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        gpus = [Device(GPU, f"GPU-{number}", (number // 4,)) for number in range(8)]
        report = hardware(2, 16, 256, gpus, ALIGNED)
        labels = POOL | {f"{GPU}.product": "NVIDIA-L40", RACK: "r6"}
        self._machine = site.add_machine("l40s-1", report, labels)
        for name in ("distil", "evaluate"):
            limits: dict[str, int | str] = {GPU: 3, "cpu": 8, "memory": "64Gi"}
            self._machine.start(make_pod(site, f"research/{name}", "Job", limits))
        unlucky = make_pod(site, "research/checkpoint-export", "Job", {GPU: 1})
        spec = replace(unlucky.spec, node_name=self._machine.name)
        status = PodStatus("Failed", UNEXPECTED_ERROR, PLUGIN_AWAY)
        site.put(Kind.PODS, Pod(unlucky.metadata, spec, status))
        self._failed: list[Pod] = []
        self._try_again()

    def step(self) -> None:
        if self.site.steps % STEPS_BETWEEN_TRIES == 0:
            self._try_again()

    def _try_again(self) -> None:
        pod = make_pod(
            self.site, "research/sweep", "Deployment", {GPU: 2, "cpu": 4, "memory": "32Gi"}
        )
        pod = replace(pod, spec=replace(pod.spec, node_selector=POOL))
        self._failed.append(self._machine.start(pod))
        if len(self._failed) > FAILED_PODS_KEPT:
            self._machine.stop(self._failed.pop(0))
