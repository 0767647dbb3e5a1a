"""Slots as the cells that the slot grid and the NUMA map draw."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from devices.chunks import grouped
from devices.core import times
from devices.fleet.queries.devices import Device
from devices.fleet.queries.slots import Holder, Slot
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import SlotState
from devices.sources.gpus import without_vendor
from frontend.links import device_url, node_url, pod_key
from frontend.wording import shorten

MAX_LABELLED = 16  # more cells than this in one row shrink, and lose their text
MAX_DRAWN = 256  # and beyond this they are only counted
HIDDEN_HOLDER = "another team"
SYMBOLS: dict[str, str] = {
    SlotState.RELEASING: "clock",
    SlotState.LEAKED: "warning",
    SlotState.CONFLICT: "warning",
    SlotState.UNHEALTHY: "cross",
}


@dataclass
class Cell:
    slot: str
    label: str
    url: str
    state: str
    text: str  # the holder's name, or else the state
    pods: list[str]
    title: str
    stale: bool
    tint: str = ""

    @property
    def symbol(self) -> str:
        return SYMBOLS.get(self.state, "")


@dataclass
class Cells:
    all: list[Cell]

    @property
    def dense(self) -> bool:
        return len(self.all) > MAX_LABELLED

    @property
    def drawn(self) -> list[Cell]:
        """When some must be left out, the free ones go first."""
        if len(self.all) <= MAX_DRAWN:
            return self.all
        return sorted(self.all, key=lambda cell: cell.state == SlotState.FREE)[:MAX_DRAWN]

    @property
    def left_out(self) -> int:
        return max(len(self.all) - MAX_DRAWN, 0)

    @property
    def summary(self) -> str:
        return tally(cell.state for cell in self.all)


@dataclass
class GridGroup:
    title: str
    url: str
    note: str
    cluster: str
    rows: list[tuple[Device, Cells]]

    @property
    def broad(self) -> bool:
        return any(len(cells.all) > 1 for _, cells in self.rows)

    @property
    def stale_device(self) -> Device | None:
        return next((device for device, _ in self.rows if device.stale), None)


def tally(states: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in sorted(Counter(states).items()))


def holder_name(holder: Holder) -> str:
    if holder.hidden:
        return HIDDEN_HOLDER
    return holder.pod or (f"claim {holder.claim}" if holder.claim else f"booked by {holder.node}")


def cell_for(slot: Slot, label: str) -> Cell:
    names = ", ".join(dict.fromkeys(map(holder_name, slot.holders)))
    pods = list(dict.fromkeys(pod_key(h.namespace, h.pod) for h in slot.holders if h.pod))
    title = [f"{slot.name}: {slot.state}", *map(_describe, slot.holders)]
    if slot.last_seen:
        title.append(f"Last seen {times.shown(slot.last_seen)}")
    return Cell(
        slot=slot.name,
        label=shorten(label.removeprefix("pci-")),  # or dranet's names would lose their bus
        url=device_url(slot.device_id, slot.id),
        state=slot.state,
        text=names or slot.state,
        pods=pods,
        title="\n".join(title),
        stale=slot.stale,
    )


def short_name(device: Device, slot: Slot) -> str:
    """What tells a slot from the others of its device: the `1` of `cam-3fa2c1-1`."""
    if not has_shares(device):
        return slot.name.removeprefix(device.name).lstrip("-:/")
    if slot.name == device.name:
        return "the rest"
    # Its own name ends in a UUID, which tells people nothing.
    return ", ".join(n for holder in slot.holders[:1] for n in holder.consumed.values()) or "share"


def has_shares(device: Device) -> bool:
    """Whether it is a DRA device of which claims have taken parts."""
    return bool(device.pool) and any(slot.name != device.name for slot in device.slots)


def port_of(device: Device) -> str:
    """The physical port of a virtual function: its interface, or else its PCI address."""
    parent = device.properties.get("physical_function", "")
    return parent and device.properties.get("port", parent)


def place_of(device: Device) -> tuple[list[int], bool, str]:
    """Sorts by NUMA node; then whole devices before virtual functions, each by PCI address."""
    properties = device.properties
    return device.numa_nodes, "physical_function" in properties, properties.get("address", "")


def slot_grid(devices: Iterable[Device]) -> list[GridGroup]:
    """A row for each device, grouped by Configuration, or else by node, resource and port."""
    return [
        GridGroup(title, url, note, cluster, [(d, _row(d)) for d in sorted(members, key=place_of)])
        for (title, url, note, cluster), members in grouped(devices, _heading).items()
    ]


def _heading(device: Device) -> tuple[str, str, str, str]:
    if device.configuration:
        return RESOURCE_PREFIX + device.configuration, "", device.namespace, device.cluster
    if len(device.nodes) != 1:
        return device.resource, "", "shared", device.cluster
    node = device.nodes[0]
    note = " · ".join(
        filter(None, [without_vendor(device.gpu_model), device.resource, port_of(device)])
    )
    return node, node_url(device.cluster, node), note, device.cluster


def _row(device: Device) -> Cells:
    return Cells([cell_for(slot, short_name(device, slot)) for slot in device.slots])


def _describe(holder: Holder) -> str:
    if holder.pod:
        places = {"container": holder.container, "claim": holder.claim, "on": holder.node}
        known = (f"{word} {name}" for word, name in places.items() if name)
        return ", ".join([f"{holder.namespace}/{holder.pod}", *known])
    return holder_name(holder)
