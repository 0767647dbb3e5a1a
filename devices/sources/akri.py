"""Akri's Instances in the one slot shape, and its objects without their secrets."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from devices.inventory.akri import Booking, Configuration, Instance, ManagedFields, booking_in
from devices.inventory.nodes import NodeFacts
from devices.inventory.slots import (
    AgentState,
    Device,
    DeviceSource,
    Sighting,
    Slot,
    SlotState,
    Witness,
)
from devices.text.redaction import REDACTED, redact_properties, redact_text

NOT_OFFERED = "No Akri agent offers it to a kubelet. Read the agent's log on its nodes."


def redact_instance(instance: Instance) -> Instance:
    """Also drops annotations, since the last-applied one repeats the spec."""
    owners = tuple(_slots_only(entry) for entry in instance.metadata.managed_fields)
    properties = redact_properties(instance.spec.broker_properties)
    return Instance(
        replace(instance.metadata, annotations={}, managed_fields=owners),
        replace(instance.spec, broker_properties=properties),
    )


def redact_configuration(configuration: Configuration) -> Configuration:
    spec = configuration.spec
    handler = replace(
        spec.discovery_handler,
        discovery_details=redact_text(spec.discovery_handler.discovery_details),
        discovery_properties=tuple(map(_hidden, spec.discovery_handler.discovery_properties or ())),
    )
    properties = redact_properties(spec.broker_properties or {})
    return Configuration(
        replace(configuration.metadata, annotations={}),
        replace(spec, discovery_handler=handler, broker_properties=properties),
    )


def _hidden(entry: dict[str, Any]) -> dict[str, Any]:
    # Discovery properties exist to carry credentials, so every literal value counts as one.
    return entry | {"value": REDACTED} if entry.get("value") else entry


def _slots_only(entry: ManagedFields) -> ManagedFields:
    usage: dict[str, Any] = {f"f:{slot}": {} for slot in sorted(entry.slots)}
    return replace(entry, fields_v1={"f:spec": {"f:deviceUsage": usage}} if usage else {})


def bookings_of(instance: Instance) -> dict[str, Booking]:
    """By slot, leaving out free and malformed values."""
    usage = instance.spec.device_usage
    return {slot: booking for slot in usage if (booking := booking_in(usage[slot]))}


def device_of(
    instance: Instance,
    nodes: Mapping[str, NodeFacts],
    agents: Collection[AgentState],
    *,
    offered: bool = True,
) -> Device:
    """`nodes` has those that book or use its slots; `agents`, the states of all that reach it.

    It is not `offered` if none of those has its resource: it is new, or Akri's agents are stuck.
    """
    bookings = bookings_of(instance)
    users = _users(instance, bookings, nodes)
    in_the_dark = AgentState.SILENT in agents and AgentState.FRESH not in agents
    usage = instance.spec.device_usage
    names = dict.fromkeys([*instance.slot_names, *(slot for slot in usage if usage[slot]), *users])
    slots = []
    for name in names:
        if name in bookings or name in users:
            slots.append(_taken(instance, name, bookings.get(name), users.get(name, []), nodes))
        else:
            state = _idle_state(instance, usage.get(name), in_the_dark or not offered)
            slots.append(Slot(name, state, healthy=state != SlotState.UNHEALTHY, stale=in_the_dark))
    return Device(
        source=DeviceSource.AKRI,
        key=f"{instance.metadata.namespace}/{instance.metadata.name}",
        name=instance.metadata.name,
        resource=instance.resource,
        nodes=tuple(sorted(set(instance.spec.nodes))),
        slots=tuple(slots),
        shared=instance.spec.shared,
        namespace=instance.metadata.namespace,
        configuration=instance.spec.configuration_name,
        properties=instance.spec.broker_properties,
        notes=() if offered else (NOT_OFFERED,),
    )


def _users(
    instance: Instance, bookings: dict[str, Booking], nodes: Mapping[str, NodeFacts]
) -> dict[str, list[Sighting]]:
    """The pods that kubelets say hold each slot, through either resource name."""
    slot_behind = {booking: slot for slot, booking in bookings.items()}
    users: defaultdict[str, list[Sighting]] = defaultdict(list)
    for node, facts in nodes.items():
        for (resource, device_id), sightings in facts.sightings().items():
            if resource == instance.resource:
                users[device_id] += sightings
            elif resource == instance.configuration_resource and (
                slot := slot_behind.get(Booking(node, device_id))
            ):
                users[slot] += sightings
    return users


def _idle_state(instance: Instance, value: str | None, in_doubt: bool) -> SlotState:
    if value == "" and instance.sparse:
        return SlotState.UNHEALTHY  # Akri 0.13 cannot claim a blanked key.
    if value or in_doubt:
        return SlotState.UNKNOWN
    return SlotState.FREE


def _taken(
    instance: Instance,
    name: str,
    booking: Booking | None,
    users: list[Sighting],
    nodes: Mapping[str, NodeFacts],
) -> Slot:
    certain = sum(nodes[user.node].fresh for user in users)
    state = SlotState.CONFLICT if certain > 1 else SlotState.HELD
    sightings = list(users)
    if booking:
        resource = instance.configuration_resource if booking.virtual_id else instance.resource
        sightings.append(Sighting(Witness.AKRI, booking.node, resource))
        booker = nodes.get(booking.node)
        if not users and booker and booker.fresh:
            awaited = booker.unreported_requests()[resource]
            state = SlotState.RESERVED if awaited else SlotState.RELEASING
    witnesses = (nodes[each.node] for each in sightings if each.node in nodes)
    stale = any(facts.agent == AgentState.SILENT for facts in witnesses)
    return Slot(name, state, tuple(sightings), stale=stale)
