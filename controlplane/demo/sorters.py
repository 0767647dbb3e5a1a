"""A fleet with one binding: a Configuration for each role, and one camera unplugged."""

from msgspec.structs import replace

from controlplane.demo.bindings import NAMESPACE
from controlplane.demo.cameras import Camera, configure
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.access import SYSTEM
from devices.bindings.rules.controller import ROLES
from devices.bindings.rules.intent import MARK, Mark, Reference, Target
from devices.configurations.services.fleets import MARKER
from devices.files.rules.documents import DeviceBinding
from devices.files.services import transfer
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.report import Device, Grant, KubeletSettings
from devices.models import Binding
from devices.text.writing import as_yaml

NAME, SELECTOR = "sort", "robot-model=sorter"
PORTS = {"left": "1-1", "right": "1-2"}
UNPLUGGED = 3, "right"


class Sorters(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._roles = {role: f"{NAME}-{role}" for role in PORTS}
        self._found_by = {
            role: configure(
                site,
                self._roles[role],
                "udev",
                f'udevRules:\n- KERNEL=="video[0-9]*", KERNELS=="{port}"\n',
                capacity=1,
                properties={MARKER: role},
            )
            for role, port in PORTS.items()
        }
        for number in (1, 2, 3):
            self._add_robot(number)

    def _add_robot(self, number: int) -> None:
        board = hardware(1, 2, 8, [], KubeletSettings())
        machine = self.site.add_machine(f"sorter-{number}", board, {"robot-model": "sorter"})
        cameras = {}
        for video, (role, port) in enumerate(PORTS.items()):
            path = f"/devices/platform/usb1/{port}/{port}:1.0/video4linux/video{video}"
            properties = {"UDEV_DEVNODE": f"/dev/video{video}", "UDEV_DEVPATH": path, MARKER: role}
            if (number, role) != UNPLUGGED:
                resource = RESOURCE_PREFIX + self._roles[role]
                cameras[resource] = Camera(self._found_by[role], [machine], properties)
                machine.offer([Device(resource, "0", ())])
        if len(cameras) < len(PORTS):
            return
        for camera in cameras.values():
            camera.book(camera.free_slots[0], f"C:0:{machine.name}")
        limits: dict[str, int | str] = dict.fromkeys(cameras, 1)
        pod = make_pod(machine.server, f"{NAMESPACE}/{NAME}", "Deployment", limits)
        notes = {ROLES: ", ".join(PORTS), MARK: Mark(NAME, "main", self._roles, SELECTOR).encode()}
        pod = replace(pod, metadata=replace(pod.metadata, annotations=notes))
        machine.start(pod, Grant("main", devices=dict.fromkeys(cameras, ("0",))))

    def declare(self) -> None:
        cluster = self.site.cluster
        if not Binding.objects.filter(cluster=cluster, workload_name=NAME).exists():
            roles = {role: Reference(configuration=name) for role, name in self._roles.items()}
            target = Target("Deployment", NAME)
            text = as_yaml(DeviceBinding(NAME, cluster.name, NAMESPACE, target, SELECTOR, roles))
            transfer.apply(SYSTEM, [transfer.File("robots/sort.yaml", text)], set_name="demo")
