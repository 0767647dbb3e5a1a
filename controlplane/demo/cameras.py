"""A simulated Akri: Configurations, the Instances that they find, and their bookings."""

import hashlib
import uuid
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from controlplane.demo.machine import Machine
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Site
from devices.inventory import akri
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.inventory.report import Device, Grant

NAMESPACE = "akri"


def configure(
    site: Site,
    name: str,
    handler: str,
    details: str,
    capacity: int,
    properties: dict[str, str] | None = None,
) -> akri.Configuration:
    spec = akri.ConfigurationSpec(akri.DiscoveryHandler(handler, details), capacity)
    spec = replace(spec, broker_properties=properties or {})
    configuration = akri.Configuration(site.metadata(name, NAMESPACE), spec)
    site.put(Kind.CONFIGURATIONS, configuration)
    return configuration


class Camera:
    """An Instance in the format of Akri 0.13. It is shared if several machines reach it."""

    def __init__(
        self, found_by: akri.Configuration, machines: Sequence[Machine], properties: dict[str, str]
    ) -> None:
        self._server, configuration = machines[0].server, found_by.metadata.name
        nodes = tuple(machine.name for machine in machines)
        suffix = hashlib.blake2b(repr((properties, nodes)).encode(), digest_size=3).hexdigest()
        metadata = self._server.metadata(f"{configuration}-{suffix}", NAMESPACE)
        # The same at every start of the demo, or the Instance would show as recreated.
        metadata = replace(metadata, uid=str(uuid.uuid5(uuid.NAMESPACE_DNS, metadata.name)))
        spec = akri.InstanceSpec(
            configuration_name=configuration,
            cdi_name=f"{akri.RESOURCE_PREFIX}{configuration}={suffix}",
            capacity=found_by.spec.capacity,
            shared=len(nodes) > 1,
            nodes=nodes,
            broker_properties=properties,
        )
        self.instance = akri.Instance(akri.InstanceMetadata(**asdict(metadata)), spec)
        self._server.put(Kind.INSTANCES, self.instance)
        for machine in machines:
            machine.offer([Device(self.instance.resource, s, ()) for s in self.instance.slot_names])

    def book(self, slot: str, value: str | None) -> None:
        """Set a key of `deviceUsage`, or with None remove it."""
        usage = {k: v for k, v in self.instance.spec.device_usage.items() if k != slot}
        usage |= {} if value is None else {slot: value}
        metadata = replace(self.instance.metadata, resource_version=str(self._server.steps + 1))
        self.instance = akri.Instance(metadata, replace(self.instance.spec, device_usage=usage))
        self._server.put(Kind.INSTANCES, self.instance)

    @property
    def free_slots(self) -> list[str]:
        return [s for s in self.instance.slot_names if s not in self.instance.spec.device_usage]


def book_for(cameras: Sequence[Camera], machine: Machine) -> dict[str, tuple[str, ...]]:
    """Book one slot of each camera, and return them by resource."""
    slots: dict[str, tuple[str, ...]] = {}
    for camera in cameras:
        slot = camera.free_slots[0]
        camera.book(slot, machine.name)
        slots[camera.instance.resource] = (slot,)
    return slots


def run_with(cameras: Sequence[Camera], machine: Machine, workload: str) -> Pod:
    """Start a Deployment's pod that holds one slot of each camera."""
    devices = book_for(cameras, machine)
    pod = make_pod(machine.server, workload, "Deployment", dict.fromkeys(devices, 1))
    return machine.start(pod, Grant(pod.spec.containers[0].name, devices=devices))
