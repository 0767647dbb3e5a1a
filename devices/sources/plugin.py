"""A node's device-plugin devices in the one slot shape."""

from collections import defaultdict
from collections.abc import Container

from devices.inventory import akri, report
from devices.inventory.nodes import DeviceKey, NodeFacts
from devices.inventory.slots import Device, DeviceSource, Sighting, Slot, SlotState
from devices.sources import gpus, hardware


def source_of(resource: str) -> DeviceSource:
    """Akri is a device plugin too, but its Instances say what its devices are."""
    return DeviceSource.AKRI if resource.startswith(akri.RESOURCE_PREFIX) else DeviceSource.PLUGIN


def known_ids(facts: NodeFacts, held: dict[DeviceKey, list[Sighting]]) -> list[report.Device]:
    """The report's device ids, and as unhealthy any that are held but no longer offered."""
    offered = {(each.resource, each.id): each for each in (facts.report or report.Report()).devices}
    vanished = (report.Device(*key, healthy=False) for key in held.keys() - offered.keys())
    return [*offered.values(), *vanished]


def devices_of(facts: NodeFacts, reserved: Container[DeviceKey] = ()) -> list[Device]:
    held = facts.sightings()
    physical: defaultdict[DeviceKey, list[report.Device]] = defaultdict(list)
    for unit in known_ids(facts, held):
        if source_of(unit.resource) == DeviceSource.PLUGIN:
            physical[unit.resource, hardware.physical_id(unit.id)].append(unit)
    labels = facts.node.metadata.labels
    models = {name: hardware.gpu_properties(name, labels) for name in {key[0] for key in physical}}
    units_are = gpus.of_node(facts)
    devices = (
        Device(
            source=DeviceSource.PLUGIN,
            key=f"{facts.name}/{resource}/{name}",
            name=name,
            resource=resource,
            nodes=(facts.name,),
            slots=tuple(
                _slot(u, held.get((resource, u.id), []), facts.fresh, (resource, u.id) in reserved)
                for u in units
            ),
            numa_nodes=units[0].numa_nodes or (),
            properties=models[resource]
            | hardware.id_properties(name)
            | hardware.pci_properties(units[0].pci),
        )
        for (resource, name), units in physical.items()
    )
    return [gpus.of_plugin(device, units_are.get(device.resource)) for device in devices]


def _slot(unit: report.Device, sightings: list[Sighting], fresh: bool, reserved: bool) -> Slot:
    if len(sightings) > 1:
        state = SlotState.CONFLICT
    elif not unit.healthy:
        state = SlotState.UNHEALTHY
    elif sightings:
        state = SlotState.HELD
    elif reserved:
        state = SlotState.RESERVED
    else:
        state = SlotState.FREE if fresh else SlotState.UNKNOWN
    return Slot(unit.id, state, tuple(sightings), unit.healthy, stale=not fresh)
