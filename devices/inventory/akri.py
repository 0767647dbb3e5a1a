"""Akri's Configurations and Instances, in every released format."""

from typing import Annotated, Any

import msgspec

from devices.inventory.base import KubeValue, Value
from devices.inventory.objects import Metadata

RESOURCE_PREFIX = "akri.sh/"
MAX_CAPACITY = 4096
MAX_BOOKING = 600  # characters: two names and a number

Capacity = Annotated[int, msgspec.Meta(ge=0, le=MAX_CAPACITY)]


class DiscoveryHandler(KubeValue, frozen=True):
    name: str = ""
    discovery_details: str = ""
    discovery_properties: tuple[dict[str, Any], ...] | None = None


class ConfigurationSpec(KubeValue, frozen=True):
    discovery_handler: DiscoveryHandler = DiscoveryHandler()
    capacity: Capacity = 1
    broker_properties: dict[str, str] | None = None


class Configuration(KubeValue, frozen=True):
    metadata: Metadata
    spec: ConfigurationSpec = ConfigurationSpec()


class ManagedFields(KubeValue, frozen=True):
    manager: str = ""
    operation: str = ""
    fields_v1: dict[str, Any] = {}

    @property
    def slots(self) -> set[str]:
        """The keys of `deviceUsage` that this manager owns."""
        usage = self.fields_v1.get("f:spec", {}).get("f:deviceUsage", {})
        return {key.removeprefix("f:") for key in usage if key != "."}

    def owns(self, slot: str) -> bool:
        return f"f:{slot}" in self.fields_v1.get("f:spec", {}).get("f:deviceUsage", {})


class InstanceMetadata(Metadata, frozen=True):
    managed_fields: tuple[ManagedFields, ...] = ()


class InstanceSpec(KubeValue, frozen=True):
    configuration_name: str = ""
    cdi_name: str | None = None
    capacity: Capacity | None = None
    shared: bool = False
    nodes: tuple[str, ...] = ()
    device_usage: Annotated[dict[str, str], msgspec.Meta(max_length=MAX_CAPACITY)] = {}
    broker_properties: dict[str, str] = {}


class Instance(KubeValue, frozen=True):
    metadata: InstanceMetadata
    spec: InstanceSpec = InstanceSpec()

    @property
    def sparse(self) -> bool:
        """Whether it is in the format of Akri 0.13, where a free slot has no key."""
        return self.spec.cdi_name is not None

    @property
    def capacity(self) -> int:
        spec = self.spec
        return len(spec.device_usage) if spec.capacity is None else spec.capacity

    @property
    def slot_names(self) -> list[str]:
        """The slots within its capacity. `deviceUsage` may have further keys, in error."""
        return [f"{self.metadata.name}-{index}" for index in range(self.capacity)]

    @property
    def resource(self) -> str:
        return RESOURCE_PREFIX + self.metadata.name

    @property
    def configuration_resource(self) -> str:
        return RESOURCE_PREFIX + self.spec.configuration_name


class Booking(Value, frozen=True):
    """A value of `deviceUsage` that names a holder."""

    node: str
    virtual_id: str = ""  # the kubelet's device id, if held through the Configuration resource


def booking_in(value: str | None) -> Booking | None:
    """None unless the value is `<node>` or `C:<id>:<node>`."""
    if not value or len(value) > MAX_BOOKING:
        return None
    match value.split(":"):
        case [node]:
            return Booking(node)
        case ["C", virtual_id, node] if virtual_id and node:
            return Booking(node, virtual_id)
    return None
