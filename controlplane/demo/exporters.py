"""What exporters add: a node known only by its NodeResourceTopology, and GPUs' utilisation."""

from datetime import timedelta

from django.utils import timezone
from msgspec.structs import replace

from controlplane.demo.gpu_fleet import ALIGNED, GPU
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory.events import Kind
from devices.inventory.report import Device, KubeletSettings
from devices.inventory.zones import NodeResourceTopology, Zone, ZoneResource
from devices.models import Prometheus
from devices.utilisation.rules import STEP, Measurements, Series
from devices.utilisation.services import readings as utilisation

FORGOTTEN = {"research/notebook-ablation": 19, "research/debug-shell": 3, "vision/labelling": 7}
L4 = {f"{GPU}.product": "NVIDIA-L4"}
READ_EVERY = 10  # steps


class CountedNode(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        gpus = [Device(GPU, f"gpu-{number}", (number // 2,)) for number in range(4)]
        machine = site.add_machine("v100-1", hardware(2, 8, 96, gpus, ALIGNED), has_agent=False)
        machine.start(make_pod(site, "vision/baseline", "Job", {GPU: 1, "cpu": 4, "memory": "8Gi"}))
        zones = (
            Zone("node-0", "Node", (ZoneResource("cpu", 16, 14, 10), ZoneResource(GPU, 2, 2, 1))),
            Zone("node-1", "Node", (ZoneResource("cpu", 16, 16, 16), ZoneResource(GPU, 2, 2, 2))),
        )
        exported = NodeResourceTopology(site.metadata(machine.name), zones, (), ("SingleNUMANode",))
        site.put(Kind.TOPOLOGIES, exported)


class IdleNotebooks(Scene):
    """Pods whose owners went home so many hours ago. Every other held GPU is busy."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        gpus = [Device(GPU, f"GPU-{site.suffix(8)}", (0,)) for _ in range(4)]
        machine = site.add_machine("dev-1", hardware(1, 16, 128, gpus, KubeletSettings()), L4)
        self._idle_hours = {}
        for workload, hours in FORGOTTEN.items():
            pod = machine.start(make_pod(site, workload, "Pod", {GPU: 1}))
            status = replace(pod.status, start_time=timezone.now() - timedelta(days=2))
            site.put(Kind.PODS, replace(pod, status=status))
            self._idle_hours[pod.metadata.uid] = hours

    def declare(self) -> None:
        settings: dict[str, object] = {
            "url": "https://prometheus.example.com",
            "labels": {},
            "read_at": None,
        }
        Prometheus.objects.update_or_create(cluster=self.site.cluster, defaults=settings)
        self._measure()

    def step(self) -> None:
        if self.site.steps % READ_EVERY == 0:
            self._measure()

    def _measure(self) -> None:
        now = timezone.now().replace(microsecond=0)
        holders = {
            device: uid
            for machine in self.site.machines.values()
            for uid, (_, grant) in machine.running.items()
            for ids in grant.devices.values()
            for device in ids
        }
        measured = []
        for machine in self.site.machines.values():
            for device in (each for each in machine.report.devices if each.id.startswith("GPU-")):
                hours = self._idle_hours.get(holders.get(device.id, ""), 0)
                busy = device.id in holders and not hours
                value = now.timestamp(), str(self.site.random.randint(55, 99) if busy else 0)
                steps = range(timedelta(hours=hours) // STEP + 1) if hours else ()
                points = [((now - step * STEP).timestamp(), "0") for step in steps]
                measured.append(Series({"UUID": device.id.partition("::")[0]}, value, points))
        source = Prometheus.objects.get(cluster=self.site.cluster)
        utilisation.record(source, Measurements(measured, measured, now), now)
