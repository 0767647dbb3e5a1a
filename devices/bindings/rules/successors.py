"""Which device has probably taken a vanished one's place."""

from collections.abc import Iterable

from devices.bindings.rules.intent import Choice
from devices.inventory.base import Value
from devices.text.redaction import REDACTED

# Endings of properties' names, strongest first: the same device moved, or another in its place.
CLUES = {
    "serial number": ("SERIAL", "SERIAL_SHORT", "SERIAL_NUMBER"),
    "UUID": ("UUID",),
    "MAC address": ("MAC_ADDRESS",),
    "port": ("DEVPATH",),
    "address": ("IP_ADDRESS", "URL"),
    "device file": ("DEVNODE",),
}


class Successor(Value, frozen=True):
    device: str
    device_id: str
    reason: str


def successor_of(gone: Choice, candidates: Iterable[Choice]) -> Successor | None:
    """None unless one stands out. `candidates` are of its kind, and on its nodes.

    One that stood beside it all along, like a robot's back camera, is another device for certain.
    """
    scored = sorted(
        ((_clues(gone, each), each) for each in candidates if each.name not in gone.siblings),
        key=lambda pair: pair[0],
        reverse=True,
    )
    if not scored or (len(scored) > 1 and scored[0][0] == scored[1][0]):
        return None
    matched, best = scored[0]
    same = [clue for clue, found in zip(CLUES, matched, strict=True) if found]
    reason = f"it has the same {same[0]}" if same else "it is the only new device of its kind there"
    return Successor(best.name, best.device_id, reason)


def _clues(gone: Choice, other: Choice) -> list[bool]:
    equal = [
        key
        for key, value in gone.properties.items()
        if value and value != REDACTED and other.properties.get(key) == value
    ]
    return [any(key.upper().endswith(endings) for key in equal) for endings in CLUES.values()]
