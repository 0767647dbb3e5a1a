"""Robots with bound cameras: one in order, one whose left camera was replaced, and one to bind."""

from msgspec.structs import replace

from controlplane.demo.cameras import Camera, book_for, configure
from controlplane.demo.machine import hardware
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.access import SYSTEM
from devices.bindings.rules.controller import ROLES
from devices.bindings.rules.intent import MARK, Draft, Mark, Reference, Target
from devices.bindings.services import edits
from devices.fleet import services as labels
from devices.inventory.akri import Configuration
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.inventory.report import Grant, KubeletSettings
from devices.models import Binding, Device, DeviceLabel

NAMESPACE = "robots"
SELECTOR = "robot-model=picker"
PLACES = ("left", "right", "back")
UNPLUGGED_AT = 2  # steps


class Robot:
    def __init__(self, site: Site, number: int, found_by: Configuration) -> None:
        board = hardware(1, 2, 8, [], KubeletSettings())
        self.machine = site.add_machine(f"picker-{number}", board, {"robot-model": "picker"})
        self.workload, self._found_by, self._number = f"pick-{number}", found_by, number
        self.cameras = {place: self.plug_in(port, port) for port, place in enumerate(PLACES)}

    def plug_in(self, port: int, serial: int) -> Camera:
        properties = {
            "ID_SERIAL_SHORT": f"PK{self._number}{4100 + 37 * serial}",
            "UDEV_DEVNODE": f"/dev/video{2 * port}",
            "UDEV_DEVPATH": f"/devices/platform/usb2/2-{port + 1}/video4linux/video{2 * port}",
        }
        return Camera(self._found_by, [self.machine], properties)

    @property
    def roles(self) -> dict[str, str]:
        return {role: self.cameras[role].instance.metadata.name for role in PLACES[:2]}

    def start(self, *, bound: bool) -> Pod:
        held = [self.cameras[role] for role in self.roles] if bound else []
        devices = book_for(held, self.machine)
        limits: dict[str, int | str] = dict.fromkeys(devices, 1)
        pod = make_pod(self.machine.server, f"{NAMESPACE}/{self.workload}", "Deployment", limits)
        notes = {ROLES: ", ".join(self.roles)}
        if bound:
            notes[MARK] = Mark(self.workload, "main", self.roles, SELECTOR).encode()
        pod = replace(pod, metadata=replace(pod.metadata, annotations=notes))
        return self.machine.start(pod, Grant("main", devices=devices))


class Pickers(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        rule = 'udevRules:\n- KERNEL=="video[0-9]*", ATTRS{idVendor}=="1d6b"\n'
        usb = configure(site, "picker-cam", "udev", rule, capacity=1)
        self._robots = [Robot(site, number, usb) for number in (1, 2, 3)]
        for robot in self._robots:
            robot.start(bound=robot is not self._robots[-1])

    def declare(self) -> None:
        cluster = self.site.cluster
        for robot in self._robots:
            for place, camera in robot.cameras.items():
                device = Device.objects.get(cluster=cluster, name=camera.instance.metadata.name)
                if not DeviceLabel.objects.filter(cluster=cluster, key=device.key).exists():
                    labels.relabel(SYSTEM, device.pk, alias=f"{robot.machine.name} {place}")
        for robot in self._robots[:-1]:
            name, roles = robot.workload, {r: Reference(d) for r, d in robot.roles.items()}
            if not Binding.objects.filter(cluster=cluster, workload_name=name).exists():
                target = Target("Deployment", name)
                edits.create(SYSTEM, Draft(name, cluster.name, NAMESPACE, target, SELECTOR, roles))

    def step(self) -> None:
        if self.site.steps == UNPLUGGED_AT:
            robot = self._robots[1]
            self.site.delete(Kind.INSTANCES, robot.cameras["left"].instance)
            robot.plug_in(port=0, serial=9)
