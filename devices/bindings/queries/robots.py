"""Robots by roles: what each node has of the Configurations that a binding asks for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from devices import models
from devices.bindings.queries.choices import eligible_nodes
from devices.bindings.rules.intent import RoleKind
from devices.core.listing import Row
from devices.core.reading import CORE, Reading
from devices.inventory.events import Kind

MAX_ROBOTS = 5000


class Match(Row, frozen=True):
    id: str
    name: str
    path: str  # in sysfs, for a udev device


class RoleCell(Row, frozen=True):
    """With `twice`, a pod may get any of the devices."""

    state: Literal["has", "lacks", "twice", "unknown"]
    devices: list[Match]


class Robot(Row, frozen=True):
    cluster: str
    node: str
    ready: bool
    complete: bool  # it has exactly one device for each role
    roles: dict[str, RoleCell]


class Grid(Row, frozen=True):
    """The robots that are not complete come first."""

    roles: list[str]
    robots: list[Robot]
    complete: int

    @property
    def summary(self) -> str:
        return f"One device for each role on {self.complete:,} of {len(self.robots):,}"


ByNode = Mapping[str, list[Match]]


def grid_of(reading: Reading, binding: models.Binding) -> Grid:
    """Empty if no role is a Configuration."""
    chosen = (each for each in binding.intent.choices if each.kind == RoleKind.CONFIGURATION)
    found = {each.role: discovered(binding.cluster_id, [each.name]) for each in chosen}
    rows = robots(reading, binding.cluster_id, binding.node_selector, found) if found else []
    return grid(found, rows)


def grid(roles: Iterable[str], rows: Collection[Robot]) -> Grid:
    ordered = sorted(rows, key=lambda each: (each.complete, each.cluster, each.node))
    return Grid(list(roles), ordered, sum(each.complete for each in rows))


def discovered(cluster_id: int, configurations: Collection[str]) -> ByNode:
    reaching = models.Attachment.objects.filter(
        device__cluster=cluster_id, device__configuration__in=configurations
    )
    rows = reaching.values_list("node", "device", "device__name", "device__properties")
    by_node = defaultdict(list)
    for node, device, name, properties in rows.order_by("device__order"):
        by_node[node].append(Match(device, name, properties.get("UDEV_DEVPATH", "")))
    return dict(by_node)


def robots(
    reading: Reading, cluster_id: int, selector: str, found: Mapping[str, ByNode | None]
) -> list[Robot]:
    """`found` is by role; None if that is not known. Raises ValueError for a bad selector."""
    names = eligible_nodes(cluster_id, selector, (), MAX_ROBOTS)
    if not selector.strip():  # Only their devices then tell robots from other nodes.
        names = [name for name in names if any(name in (each or ()) for each in found.values())]
    down = models.Node.objects.filter(cluster=cluster_id, ready=False)
    unready = set(down.values_list("name", flat=True))
    stale = bool(reading.lapses(cluster_id, (*CORE, Kind.INSTANCES)))

    def cell(node: str, by_node: ByNode | None) -> RoleCell:
        devices = (by_node or {}).get(node, [])
        # Nobody reports what is unplugged from a node that is down.
        if by_node is None or stale or node in unready:
            return RoleCell("unknown", devices)
        return RoleCell("twice" if devices[1:] else "has" if devices else "lacks", devices)

    def robot(node: str) -> Robot:
        cells = {role: cell(node, by_node) for role, by_node in found.items()}
        complete = all(each.state == "has" for each in cells.values())
        return Robot(reading.cluster_names[cluster_id], node, node not in unready, complete, cells)

    return [robot(name) for name in names]
