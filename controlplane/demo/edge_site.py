"""A warehouse: a robot with three cameras, and gateways that share the cameras at the docks."""

from controlplane.demo.cameras import Camera, configure, run_with
from controlplane.demo.machine import hardware
from controlplane.demo.site import Scene, Site
from devices.inventory.objects import Pod
from devices.inventory.report import KubeletSettings

UDEV_RULES = 'udevRules:\n- KERNEL=="video[0-9]*", ENV{ID_V4L_CAPABILITIES}==":capture:"\n'
ONVIF_FILTER = "scopes:\n  action: Include\n  items:\n  - onvif://www.onvif.org/location/dock\n"
ROUND = 12  # steps in which one inspection starts, ends and has its slot reclaimed


class EdgeSite(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        board = hardware(1, 2, 8, [], KubeletSettings())
        rover = site.add_machine("rover-1", board, {"robot-model": "rover"})
        usb = configure(site, "rover-cam", "udev", UDEV_RULES, capacity=1)
        left, right, _ = (Camera(usb, [rover], _usb_properties(port)) for port in range(3))
        run_with([left, right], rover, "robots/drive")

        self._gateways = [
            site.add_machine(f"gateway-{n}", board, {"role": "gateway"}) for n in (1, 2)
        ]
        onvif = configure(site, "dock-cam", "onvif", ONVIF_FILTER, capacity=4)
        self._docks = [Camera(onvif, self._gateways, _onvif_properties(n)) for n in (11, 12, 13)]
        for number, camera in enumerate(self._docks):
            run_with([camera], self._gateways[number % 2], "security/record")
        self._inspection: tuple[Camera, str, Pod] | None = None

    def step(self) -> None:
        moment = self.site.steps % ROUND
        if moment == 1:
            camera = self.site.random.choice([each for each in self._docks if each.free_slots])
            slot, gateway = camera.free_slots[0], self.site.random.choice(self._gateways)
            self._inspection = camera, slot, run_with([camera], gateway, "logistics/inspect")
        elif self._inspection:
            camera, slot, pod = self._inspection
            if moment == ROUND - 4:
                self.site.machines[pod.spec.node_name].stop(pod)
            elif moment == ROUND - 1:
                camera.book(slot, None)


def _usb_properties(port: int) -> dict[str, str]:
    return {
        "UDEV_DEVNODE": f"/dev/video{2 * port}",
        "UDEV_DEVPATH": f"/devices/platform/usb1/1-{port + 1}/video4linux/video{2 * port}",
    }


def _onvif_properties(host: int) -> dict[str, str]:
    return {
        "ONVIF_DEVICE_IP_ADDRESS": f"192.0.2.{host}",
        "ONVIF_DEVICE_MAC_ADDRESS": f"00:00:5e:00:53:{host:02x}",
        "ONVIF_DEVICE_SERVICE_URL": f"http://192.0.2.{host}/onvif/device_service",
    }
