"""From one robot's device to a udev rule that finds its like on every robot, by its port.

Akri tells only a device's sysfs path, such as `/devices/…/usb2/2-1/2-1:1.0/video4linux/video0`.
`KERNELS` matches the name of the device, or of any above it. `DEVPATH` would not do, as Akri adds
that path to its results, and does not filter by it.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from devices.configurations.rules.udev import rule_problem
from devices.errors import Invalid
from devices.text.documents import load_documents
from devices.text.redaction import REDACTED

PATH = "UDEV_DEVPATH"
_USB_PORT = re.compile(r"\d{1,3}-\d{1,2}(\.\d{1,2})*")
_VIDEO = re.compile(r"(.*/video4linux)/video(\d{1,9})")


class Place(NamedTuple):
    parent: str  # the kernel's name for a port, or for whatever else the device hangs from
    rank: int | None = None  # among a camera's video devices; the second is often only metadata

    @property
    def terms(self) -> str:
        index = "" if self.rank is None else f', ATTR{{index}}=="{self.rank}"'
        return f'KERNELS=="{self.parent}"{index}'

    def __str__(self) -> str:
        port, _, interface = self.parent.partition(":")
        if not _USB_PORT.fullmatch(port):
            return self.parent
        return f"USB port {port}{f', interface {interface}' if interface else ''}"

    def among(self, paths: Collection[str]) -> list[str]:
        """Those of one node's paths that the terms match."""
        below = (path for path in paths if self.parent in path.split("/"))
        return [path for path in below if self.rank in (None, _index(path, paths))]


def place_of(path: str, paths: Collection[str]) -> Place:
    """The widest place that only this one of a node's devices has. Raises ValueError."""
    names = path.strip("/").split("/")
    ports = [n for n, name in enumerate(names) if _USB_PORT.fullmatch(name)]
    # The last two, such as video4linux/video0, are numbered in the order of their discovery.
    parents = names[ports[-1] : max(len(names) - 2, ports[-1] + 1)] if ports else names[1:-2][-1:]
    places = [Place(name) for name in parents]
    if parents and (index := _index(path, paths)) is not None:
        places.append(Place(parents[-1], index))
    for place in places:
        if place.among(paths) == [path] and not rule_problem(place.terms):
            return place
    raise ValueError("its path does not tell it apart from the robot's other devices")


def _index(path: str, paths: Collection[str]) -> int | None:
    """The kernel counts a camera's video devices in the order of their numbers."""
    if not (own := _VIDEO.fullmatch(path)):
        return None
    others = filter(None, map(_VIDEO.fullmatch, paths))
    return sum(each[1] == own[1] and int(each[2]) < int(own[2]) for each in others)


def udev_details(text: str) -> dict[str, Any] | None:
    """A stored Configuration's details, if they are whole, and have rules that Akri can use."""
    try:
        (details,) = load_documents(text)
        rules: Sequence[str] = details["udevRules"]
        usable = isinstance(rules, list) and rules and not any(map(rule_problem, rules))
    except (Invalid, ValueError, TypeError, KeyError):
        return None
    return details if usable and REDACTED not in text else None


def narrowed(details: dict[str, Any], place: Place) -> dict[str, Any]:
    """A device that matches any rule is found, so each is narrowed."""
    rules = [f"{rule.strip()}, {place.terms}" for rule in details["udevRules"]]
    return details | {"udevRules": rules}
