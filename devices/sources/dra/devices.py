"""A pool's devices in the one slot shape."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from devices.inventory.dra import DeviceClass, DeviceTaintRule, Offer, Placed
from devices.inventory.objects import Pod
from devices.inventory.selectors import NodeSelector
from devices.inventory.slots import Capacity, Device, DeviceSource, Slot, SlotState
from devices.sources.dra import attributes, capacity
from devices.sources.dra.holders import sightings_of
from devices.sources.dra.pools import Pool, Use
from devices.sources.dra.selectors import is_of_class
from devices.sources.dra.taints import taints_of

MAX_LINKS = 20_000  # between one pool's devices and the nodes that reach them


@dataclass
class Surroundings:
    """The rest of the cluster, as far as some pools need it."""

    classes: Sequence[DeviceClass]
    pods: Mapping[str, Pod]  # by uid
    labels: Mapping[str, Mapping[str, str]]  # by node; needed only for shared devices
    taint_rules: Sequence[DeviceTaintRule] = ()
    _reached: dict[NodeSelector | None, tuple[str, ...]] = field(default_factory=dict)

    def reach(self, place: Placed) -> tuple[str, ...]:
        if not place.is_shared:
            return (place.node_name,) if place.node_name else ()
        selector = place.node_selector
        if selector not in self._reached:
            self._reached[selector] = tuple(
                node
                for node, labels in sorted(self.labels.items())
                if selector is None or selector.selects(node, labels)
            )
        return self._reached[selector]


def devices_of(pool: Pool, around: Surroundings) -> list[Device]:
    """Those that are offered, and those that are allocated though they are not."""
    crowded = capacity.crowded_out(pool)
    absent = {name: (Offer(name=name), Placed()) for name in pool.uses.keys() - pool.offers.keys()}
    return [
        _device(pool, offer, place, around, crowded=name in crowded)
        for name, (offer, place) in (pool.offers | absent).items()
    ]


def _device(
    pool: Pool, offer: Offer, place: Placed, around: Surroundings, *, crowded: bool
) -> Device:
    uses = pool.uses.get(offer.name, [])
    capacities = capacity.capacities_of(offer, pool.driver, uses)
    ailments = list(_ailments(pool, offer, around))
    notes = [*ailments, *attributes.faults_of(offer)]
    if crowded:
        notes.append("It overlaps with allocated devices, which have the hardware that it needs.")
    if offer.name not in pool.offers and pool.is_in_a_pod(offer.name):
        notes.append("It has moved into a pod, and its driver does not list it until it is back.")
    idle = SlotState.RESERVED if crowded else SlotState.FREE
    if not pool.complete and offer.name in pool.offers:
        notes.append("Its pool lacks some slices. From Kubernetes 1.35 the scheduler skips it.")
        idle = SlotState.UNKNOWN
    slots = [
        _slot(name, state, own, around, place, healthy=not ailments)
        for name, state, own in _shares(offer, uses, capacities, idle)
    ]
    nodes = around.reach(place)
    users = tuple(sorted({seen.node for slot in slots for seen in slot.sightings} - {""}))
    if len(nodes) > max(MAX_LINKS // max(len(pool.offers), 1), 1):
        notes.append(f"{len(nodes):,} nodes reach it. Only those that use it are listed.")
        nodes = ()
    nodes = nodes or users
    offered = offer.name in pool.offers
    chosen = [c for c in around.classes if offered and is_of_class(c, pool.driver, offer)]
    return Device(
        source=DeviceSource.DRA,
        key=f"{pool.key}/{offer.name}",
        name=offer.name,
        resource=pool.driver,
        nodes=nodes,
        slots=tuple(slots),
        numa_nodes=attributes.numa_nodes_of(offer),
        shared=place.is_shared or len(nodes) > 1,
        properties=attributes.properties_of(offer),
        pool=pool.key,
        classes=tuple(sorted(_names(chosen) | {use.claim.class_of(use.result) for use in uses})),
        capacity=capacities,
        notes=tuple(notes),
    )


def _names(chosen: list[DeviceClass]) -> set[str]:
    names = (name for c in chosen for name in (c.metadata.name, c.spec.extended_resource_name))
    return set(filter(None, names))


def _ailments(pool: Pool, offer: Offer, around: Surroundings) -> Iterator[str]:
    if pool.has_lost(offer.name):
        yield "It is allocated, but its driver no longer offers it."
    classes = {each.metadata.name: each for each in around.classes} if around.taint_rules else {}
    for taint in taints_of(pool, offer, around.taint_rules, classes):
        yield f"It has the taint {taint.key}={taint.value}:{taint.effect}."


def _shares(
    offer: Offer, uses: list[Use], capacities: dict[str, Capacity], idle: SlotState
) -> Iterator[tuple[str, SlotState, list[Use]]]:
    """The device itself or, if claims can share it, each share and then what is left."""
    if not uses:
        yield offer.name, idle, []
        return
    if not all(use.result.share_id for use in uses):
        yield offer.name, SlotState.CONFLICT if len(uses) > 1 else _taken(uses[0]), uses
        return
    # An amount that it never had, such as a partition's 0 encoders, is not one that has run out.
    rests = [each.left for each in capacities.values() if (each.total, each.used) != (0, 0)]
    overdrawn = any(rest is not None and rest < 0 for rest in rests)
    for use in uses:
        state = SlotState.CONFLICT if overdrawn else _taken(use)
        yield f"{offer.name}/{use.result.share_id}", state, [use]
    if offer.allow_multiple_allocations and not overdrawn and 0 not in rests:
        yield offer.name, SlotState.UNKNOWN if None in rests else idle, []


def _taken(use: Use) -> SlotState:
    return SlotState.HELD if use.claim.status.reserved_for else SlotState.RESERVED


def _slot(
    name: str,
    state: SlotState,
    uses: list[Use],
    around: Surroundings,
    place: Placed,
    *,
    healthy: bool,
) -> Slot:
    sightings = (seen for use in uses for seen in sightings_of(use, around.pods, place.node_name))
    shown = state if healthy or state == SlotState.CONFLICT else SlotState.UNHEALTHY
    return Slot(name, shown, tuple(sightings), healthy)
