"""What the health check knows of one node, and what it remembers."""

from collections.abc import Callable
from datetime import datetime

from devices.health.rules.dcgm import Telemetry, attribute, pci_address
from devices.inventory.base import Value
from devices.inventory.objects import Condition, Node, condition_of
from devices.inventory.slots import AgentState, DeviceSource
from devices.repairs.rules.faults import Statement


class Unit(Value, frozen=True, kw_only=True):
    """A device of a plugin or a DRA driver, present or former."""

    id: str
    name: str
    source: str
    resource: str
    numa_nodes: tuple[int, ...] = ()
    properties: dict[str, str] = {}
    slots: int = 1
    ailments: tuple[Statement, ...] = ()  # who calls it unhealthy
    withdrawn: bool = False  # it is listed only because a claim still has it
    telemetry: Telemetry = Telemetry()
    out_of_service: bool = False
    back_at: datetime | None = None

    @property
    def of_plugin(self) -> bool:
        return self.source == DeviceSource.PLUGIN

    @property
    def address(self) -> str:
        stated = attribute(self.properties, "pciBusID", "pciAddress", "address")
        return pci_address(stated) or self.telemetry.address

    def identity(self) -> dict[str, str]:
        """What a ticket needs, as far as it is known."""
        own = self.name if self.name.startswith(("GPU-", "MIG-")) else ""
        known = {
            "model": attribute(self.properties, "model", "productName"),
            "uuid": attribute(self.properties, "uuid") or own or self.telemetry.uuid,
            "serial": attribute(self.properties, "serial", "serialNumber"),
            "index": self.telemetry.index or attribute(self.properties, "index"),
            "pci_address": self.address,
            "driver": self.telemetry.driver
            or attribute(self.properties, "driverVersion", "driver"),
        }
        return {name: value for name, value in known.items() if value}


class Hold(Value, frozen=True, kw_only=True):
    """One pod's time on one device."""

    device_id: str
    namespace: str
    pod: str
    uid: str
    workload: str
    team: str = ""
    since: datetime
    until: datetime | None
    ending: str = ""
    crashed: bool = False
    looped: bool = False  # a container kept crashing, in the time that was asked about


History = Callable[[datetime], list[Hold]]  # the node's holds that lasted past a time


class NodeEvidence(Value, frozen=True, kw_only=True):
    name: str  # empty for the devices that several nodes share
    node: Node | None = None
    agent: AgentState = AgentState.NONE
    heartbeat_at: datetime | None = None
    hears_agents: bool = True  # whether their reports and Leases are being watched
    has_akri: bool = False
    devices: tuple[Unit, ...] = ()
    former: tuple[Unit, ...] = ()
    unsure: frozenset[str] = frozenset()  # drivers whose slices are not all known now
    offered_elsewhere: frozenset[str] = frozenset()  # of the resources that it has none of
    crashes: int = 0  # of pods with devices, lately

    @property
    def ready(self) -> Condition:
        return condition_of(self.node.status.conditions if self.node else (), "Ready")

    @property
    def down(self) -> bool:
        return self.ready.status not in ("", "True")

    def unit(self, device_id: str) -> Unit | None:
        return next((each for each in (*self.devices, *self.former) if each.id == device_id), None)


class Trouble(Value, frozen=True, kw_only=True):
    """A symptom, and since when it has been seen."""

    since: datetime
    resource: str = ""
    device_id: str = ""
    gone: bool = False
    count: int = 0  # the devices that are unhealthy or missing
    total: int = 0
    absent: tuple[str, ...] = ()
    statements: tuple[Statement, ...] = ()
    raised: bool = False


class Seen(Value, frozen=True):
    resource: str
    at: datetime


class Episode(Value, frozen=True):
    since: datetime
    until: datetime


class Memory(Value, frozen=True):
    """What one check of a node leaves for the next."""

    troubles: dict[str, Trouble] = {}
    lately: dict[str, Episode] = {}  # troubles that have ended, and may yet return
    was_ready: bool = False
    counts: dict[str, int] = {}  # by resource, the most that it has had
    layout: dict[str, str] = {}  # what decides those counts, besides the hardware
    relaid_at: dict[str, datetime] = {}  # by resource
    roster: dict[str, list[str]] = {}  # by resource, the ids of its devices
    absent: dict[str, Seen] = {}  # those that left, and have no successor yet
    newcomers: dict[str, Seen] = {}
