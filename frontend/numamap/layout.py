"""From a node's facts to its map."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from devices.chunks import grouped
from devices.fleet.queries.devices import Device
from devices.fleet.queries.node_detail import NodeDetail
from devices.fleet.queries.slots import Slot
from devices.inventory.report import Cpu, NumaNode, Report
from devices.inventory.slots import SlotState
from frontend.cells import Cell, Cells, cell_for, has_shares, place_of, port_of, short_name
from frontend.numamap.memory import memory_bars
from frontend.numamap.occupants import NO_TINT, occupants_of
from frontend.numamap.shapes import Core, DeviceGroup, NumaMap, Occupant, Placement, Thread, Zone
from frontend.wording import ranges


def draw(
    node: NodeDetail,
    hardware: Report | None,
    devices: Iterable[Device],
    placements: Sequence[Placement] = (),
    notes: Mapping[int, str] | None = None,
) -> NumaMap:
    """`notes` are shown in their NUMA nodes: a shortfall, say, or amounts that are reserved."""
    hardware = hardware or Report()
    occupants = occupants_of(node.tenants)
    holders = list(zip(node.tenants, occupants, strict=True))
    thread = _thread_painter(hardware, occupants, placements, stale=node.stale)
    cell = _cell_painter(occupants, placements)
    devices = list(devices)
    numa_nodes = hardware.numa_nodes or _stated_by(devices)
    homes = {(numa.id,) for numa in numa_nodes}
    cpus = grouped(hardware.cpus, attrgetter("numa_node"))
    local = grouped(devices, lambda d: d.numa_nodes[0] if tuple(d.numa_nodes) in homes else None)
    states = {state.numa_node: state for state in hardware.memory}
    counts = {numa.number: numa.resources for numa in node.numa_nodes}
    zones = [
        Zone(
            number=numa.id,
            sockets=sorted({cpu.socket for cpu in cpus.get(numa.id, [])}),
            counts=counts.get(numa.id, {}),
            cores=_cores(cpus.get(numa.id, []), thread),
            memory=memory_bars(numa, states.get(numa.id), holders) if hardware.numa_nodes else [],
            groups=_groups(local.get(numa.id, []), cell),
            note=(notes or {}).get(numa.id, ""),
        )
        for numa in sorted(numa_nodes, key=attrgetter("id"))
    ]
    return NumaMap(
        cluster=node.cluster,
        stale=node.stale,
        zones=zones,
        elsewhere=_groups(local.get(None, []), cell),
        occupants=occupants,
        pins_no_memory=bool(
            hardware.settings and hardware.settings.memory_manager_policy == "None"
        ),
    )


def _stated_by(devices: list[Device]) -> list[NumaNode]:
    """Without an agent, only DRA devices' attributes tell of NUMA nodes."""
    numbers = {n for device in devices if not device.shared for n in device.numa_nodes}
    return [NumaNode(number) for number in numbers]


def _cores(cpus: list[Cpu], thread: Callable[[int], Thread]) -> list[Core]:
    """In order of each core's lowest CPU, so a core's place never depends on who holds it."""
    siblings = grouped(sorted(cpus, key=attrgetter("id")), attrgetter("socket", "core"))
    return [[thread(cpu.id) for cpu in core] for core in siblings.values()]


def _thread_painter(
    hardware: Report, occupants: list[Occupant], placements: Sequence[Placement], *, stale: bool
) -> Callable[[int], Thread]:
    held = {cpu: occupant for occupant in occupants for cpu in occupant.cpu_ids}
    placed = {cpu: placement for placement in placements for cpu in placement.cpu_ids}
    pinnable = set(hardware.allocatable_cpus)
    never_pins = hardware.settings is not None and hardware.settings.cpu_manager_policy == "none"

    def thread(cpu: int) -> Thread:
        if placement := placed.get(cpu):
            return Thread(cpu, placement.state, f"{placement.state} for {placement.label}")
        if occupant := held.get(cpu):
            title = f"pinned to {occupant.key or occupant.name}"
            return Thread(cpu, SlotState.HELD, title, occupant.key, occupant.tint)
        if cpu in pinnable and not stale:
            return Thread(cpu, SlotState.FREE, "free to pin")
        if pinnable and cpu not in pinnable:
            return Thread(cpu, SlotState.RESERVED, "reserved for the system")
        if never_pins:
            return Thread(cpu, "shared", "shared by all pods")
        return Thread(cpu, SlotState.UNKNOWN, "unknown")

    return thread


def _cell_painter(
    occupants: list[Occupant], placements: Sequence[Placement]
) -> Callable[[Device, Slot], Cell]:
    tints = {occupant.key: occupant.tint for occupant in occupants}
    placed = {
        (resource, name): placement
        for placement in placements
        for resource, names in placement.devices.items()
        for name in names
    }

    def cell(device: Device, slot: Slot) -> Cell:
        drawn = cell_for(slot, short_name(device, slot) or device.alias or slot.name)
        drawn.tint = tints.get(drawn.pods[0], NO_TINT) if drawn.pods else NO_TINT
        if placement := placed.get((slot.resource, slot.name)):
            drawn.state, drawn.text, drawn.pods = placement.state, placement.label, []
            drawn.title = f"{slot.name}: {placement.state} for {placement.label}"
        return drawn

    return cell


def _groups(devices: list[Device], cell: Callable[[Device, Slot], Cell]) -> list[DeviceGroup]:
    return [
        DeviceGroup(
            resource, note, Cells([cell(one, slot) for one in members for slot in one.slots])
        )
        for (resource, note), members in grouped(sorted(devices, key=place_of), _heading).items()
    ]


def _heading(device: Device) -> tuple[str, str]:
    notes = [port_of(device), device.properties.get("parent_gpu"), device.model]
    if device.configuration:
        notes = [device.alias, "shared" if device.shared else ""]
    elif len(device.slots) > 1 or has_shares(device):
        notes = [device.alias or device.name, device.model]
    if device.pool:
        notes.append("DRA, shared" if device.shared else "DRA")
    if len(device.numa_nodes) > 1:
        notes.append(f"NUMA {ranges(device.numa_nodes)}")
    return device.resource, " · ".join(filter(None, notes))
