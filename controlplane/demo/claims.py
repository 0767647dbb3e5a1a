"""A node whose pods come through the extender, and one pod that its filter keeps waiting."""

from contextlib import suppress

from msgspec.structs import replace

from controlplane.demo.gpu_fleet import ALIGNED, GPU, RACK
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.claims.services import assume as assumptions
from devices.claims.services import waits
from devices.errors import Conflict
from devices.inventory.events import Kind
from devices.inventory.objects import Condition, Pod
from devices.inventory.report import Device
from devices.models import Termination

POOL = {"pool": "l40"}
ROUND = 12  # steps in a passing pod's life
PREEMPTED = Condition(
    "DisruptionTarget", "True", "PreemptionByScheduler", "Preempted for a pod of higher priority."
)


class Claims(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        gpus = [Device(GPU, f"GPU-{number}", (number // 4,)) for number in range(8)]
        labels = POOL | {f"{GPU}.product": "NVIDIA-L40", RACK: "r6"}
        self._machine = site.add_machine("l40-1", hardware(2, 16, 256, gpus, ALIGNED), labels)
        # One on each NUMA node, so that four GPUs are free on neither.
        filler = self._machine.start(self._pod("vision/warm-up", 3))
        for _ in range(2):
            self._machine.start(self._pod("vision/caption", 1))
        self._machine.stop(filler)
        self._waiting = self._pod("research/align", 4)
        site.put(Kind.PODS, self._waiting)
        self._passing: Pod | None = None

    def declare(self) -> None:
        cluster, node = self.site.cluster, self._machine.name
        waits.note(cluster, self._waiting.metadata.uid, [node])
        with suppress(Conflict):
            claim = assumptions.assume(cluster, self._pod("speech/label", 1), node)
            assumptions.abandon(claim, Termination.FAILED_TO_BIND, f'pods "{claim.pod}" not found')

    def step(self) -> None:
        rounds, moment = divmod(self.site.steps - 1, ROUND)
        if moment == 0:
            self._passing = self._pod("speech/label", 2)
            with suppress(Conflict):
                assumptions.assume(self.site.cluster, self._passing, self._machine.name)
            bound = replace(self._passing.spec, node_name=self._machine.name)
            self.site.put(Kind.PODS, replace(self._passing, spec=bound))
        elif self._passing and moment == ROUND // 2:
            self._passing = self._machine.start(self._passing)
        elif self._passing and moment == ROUND - 1:
            status = replace(self._passing.status, conditions=() if rounds % 3 else (PREEMPTED,))
            self.site.put(Kind.PODS, replace(self._passing, status=status))
            self._machine.stop(self._passing)

    def _pod(self, workload: str, gpus: int) -> Pod:
        pod = make_pod(self.site, workload, "Job", {GPU: gpus, "cpu": 2 * gpus, "memory": "32Gi"})
        return replace(pod, spec=replace(pod.spec, node_selector=POOL))
