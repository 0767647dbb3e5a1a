"""How the fleet map shades a device, or a node's counts, under each way of colouring it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from devices.fleet.queries.gpus import round_gpus
from devices.fleet.queries.totals import TAKEN
from devices.inventory.slots import SlotState

TEAM = "team:"  # and its name


class Colour(StrEnum):
    STATE = "state"
    TEAM = "team"
    USE = "use"
    HEALTH = "health"


class Shade(StrEnum):
    """In the legend's order. Beside these, each team is one."""

    HELD = "held"
    PARTLY_HELD = "partly_held"
    BUSY = "busy"
    IDLE = "idle"
    UNMEASURED = "unmeasured"
    OTHER_TEAM = "other_team"
    NO_TEAM = "no_team"
    HEALTHY = "healthy"
    RESERVED = "reserved"
    FREE = "free"
    FAULT = "fault"
    UNHEALTHY = "unhealthy"
    OUT_OF_SERVICE = "out_of_service"
    UNKNOWN = "unknown"


_POSITIONS = {shade.value: position for position, shade in enumerate(Shade)}

Amounts = defaultdict[str, float]  # by shade

# What is held, and not known more closely.
HELD_AS = {
    Colour.STATE: Shade.HELD,
    Colour.TEAM: Shade.NO_TEAM,
    Colour.USE: Shade.UNMEASURED,
    Colour.HEALTH: Shade.HEALTHY,
}


class Seen(NamedTuple):
    """One device. `closer` is its holder's team, or its use, if the colour asks for that."""

    states: list[str]
    stale: bool
    out_of_service: bool
    closer: str


def of_device(device: Seen, colour: Colour) -> str:
    states = set(device.states)
    if device.out_of_service:
        return Shade.OUT_OF_SERVICE
    if SlotState.UNHEALTHY in states:
        return Shade.UNHEALTHY
    if colour == Colour.HEALTH:
        return Shade.UNKNOWN if device.stale else Shade.HEALTHY
    if states & {SlotState.LEAKED, SlotState.CONFLICT}:
        return Shade.FAULT
    if states.intersection(TAKEN):
        partly = colour == Colour.STATE and SlotState.FREE in states
        return Shade.PARTLY_HELD if partly else device.closer or HELD_AS[colour]
    for state in (SlotState.RESERVED, SlotState.FREE):
        if state in states:
            return Shade(state)
    return Shade.UNKNOWN


def of_counts(counts: Mapping[str, float], colour: Colour, *, stale: bool) -> Amounts:
    """`counts` are those of a GpuCount."""
    amounts: Amounts = defaultdict(float)
    if colour == Colour.HEALTH:
        amounts[Shade.UNHEALTHY] = counts["unhealthy"]
        amounts[Shade.UNKNOWN if stale else Shade.HEALTHY] = counts["total"] - counts["unhealthy"]
        return amounts
    for shade in (Shade.RESERVED, Shade.FREE, Shade.UNKNOWN):
        amounts[shade] = counts[shade]
    amounts[Shade.UNHEALTHY] = counts["unhealthy"]
    amounts[HELD_AS[colour]] = max(min(counts["total"] - sum(amounts.values()), counts["held"]), 0)
    return amounts


def counted_as(state: str, colour: Colour) -> list[str]:
    """Where `of_counts` has put a slot in this state, the likeliest first."""
    if state == SlotState.UNHEALTHY:
        return [Shade.UNHEALTHY]
    if colour == Colour.HEALTH:
        return [Shade.HEALTHY, Shade.UNKNOWN]
    if state in TAKEN:
        return [HELD_AS[colour], Shade.UNHEALTHY]
    return [Shade(state), Shade.UNKNOWN, Shade.FREE]


def move(amounts: Amounts, amount: float, sources: Iterable[str], target: str) -> None:
    """Shade some differently, as far as the sources have any."""
    for source in sources:
        part = min(amount, amounts[source])
        amounts[source] -= part
        amounts[target] += part
        amount -= part


def in_order(amounts: Amounts) -> dict[str, float]:
    """Teams, and then as in the legend."""
    listed = sorted(amounts, key=lambda shade: (_POSITIONS.get(shade, -1), shade))
    return {
        str(shade): round_gpus(amounts[shade]) for shade in listed if round_gpus(amounts[shade]) > 0
    }
