"""The fleet on one screen: nodes as tiles, grouped by a label. Too many are summed by group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from django.db.models import F, Q, QuerySet, Sum

from devices import models
from devices.access import Viewer
from devices.chunks import grouped
from devices.core.filters import OneOf, Text
from devices.core.labels import Label
from devices.core.listing import Params, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.gpu_use import measured_slots
from devices.fleet.queries.gpus import as_known, spelt, whole
from devices.fleet.queries.nodes import NodeFilters
from devices.fleet.queries.service import out_of_service
from devices.inventory.events import Kind
from devices.inventory.selectors import is_key
from devices.inventory.slots import PINNED_CPUS, AgentState
from devices.models.derived import GPU_COUNTS
from devices.models.observed import stable_id
from devices.overview.queries import shades
from devices.overview.queries.shades import Amounts, Colour, Shade
from devices.overview.queries.tiles import Tile, team_shades, tiles_of

CLUSTER = "cluster"  # in place of a label
MAX_TILES = 250
MAX_GROUPS = 300
SAMPLED = 20  # nodes, from each end of the list, whose labels are offered to group by
# The first of these that a label's name ends with makes it the one to group by.
TELLING = ("rack", "nodepool", "nodegroup", "agentpool", "pool", "zone", "site")


class Group(Row, frozen=True):
    """`value` is null for the nodes that lack the label. `tiles` is empty if the map is summed.

    `shades` are in whole GPUs or, if the group has none, in devices.
    """

    value: str | None
    nodes: int
    not_ready: int
    of_gpus: bool
    shades: dict[str, float]
    tiles: list[Tile]


class FleetMap(Row, frozen=True):
    """`labels` are some that it could be grouped `by`. A shade such as `team:ml` is a team's."""

    by: str
    colour: Colour
    nodes: int
    summed: bool
    labels: list[str]
    groups: list[Group]
    more_groups: int


class MapFilters(NodeFilters):
    by = Text("The node label to group by, or `cluster`.", method="not_narrowing")
    colour = OneOf(Colour, "What the shades tell. Default: state.", method="not_narrowing")

    def not_narrowing(self, rows: QuerySet, *_: str) -> QuerySet:
        return rows


def fleet_map(viewer: Viewer, params: Params) -> FleetMap:
    """Takes `by`, `colour`, and the filters of nodes. Raises Invalid."""
    reading = Reading(viewer)
    filters = MapFilters(params, models.Node.objects.filter(viewer.in_clusters()), reading)
    matching, asked = filters.narrowed(), filters.form.cleaned_data
    colour, model = Colour(asked["colour"] or Colour.STATE), asked["model"]
    model, labels = model and spelt(reading, model), _labels_of(matching)
    by = _checked(asked["by"]) or _telling(labels)
    nodes = list(
        matching.annotate(value=F("cluster__name") if by == CLUSTER else Label(by)).values_list(
            "pk", "name", "cluster_id", "ready", "unschedulable", "agent", "value", named=True
        )
    )
    members = grouped(nodes, attrgetter("value"))
    values = sorted(members, key=lambda value: (value is None, _natural(value or "")))
    shown = {value: members[value] for value in values[:MAX_GROUPS]}
    summed = len(nodes) > MAX_TILES
    groups = list((_summed if summed else _tiled)(reading, shown, colour, model))
    offered = [CLUSTER, *sorted({*labels, by} - {CLUSTER})]
    return FleetMap(by, colour, len(nodes), summed, offered, groups, len(values) - len(shown))


def _checked(label: str) -> str:
    if label and not is_key(label):
        raise Invalid(fields={"by": "Give one label's key, such as topology.kubernetes.io/zone."})
    return label


def _labels_of(nodes: QuerySet) -> set[str]:
    ends = (nodes.order_by(order).only("body")[:SAMPLED] for order in ("name", "-name"))
    return {key for end in ends for node in end for key in node.parsed.metadata.labels}


def _telling(labels: set[str]) -> str:
    found = (key for word in TELLING for key in sorted(labels) if key.endswith(word))
    return next(found, CLUSTER)


def _natural(name: str) -> tuple[str, int, str]:
    """`r2` before `r10`."""
    return name.rstrip("0123456789"), len(name), name


Members = dict[str | None, list[Any]]  # by the label's value


def _group(value: str | None, nodes: Sequence[Any], amounts: Amounts, **more: Any) -> Group:
    order = {shade.value: position for position, shade in enumerate(Shade)}
    listed = sorted(amounts, key=lambda shade: (order.get(shade, -1), shade))
    counts = {str(shade): whole(amounts[shade]) for shade in listed if whole(amounts[shade]) > 0}
    return Group(value, len(nodes), sum(not node.ready for node in nodes), shades=counts, **more)


def _tiled(reading: Reading, members: Members, colour: Colour, model: str) -> Iterator[Group]:
    for nodes in members.values():
        nodes.sort(key=lambda node: (_natural(node.name), node.cluster_id))
    every = iter(tiles_of(reading, [n for own in members.values() for n in own], colour, model))
    for value, nodes in members.items():
        tiles = [next(every) for _ in nodes]
        cells = [cell for tile in tiles for cell in tile.cells]
        of_gpus = any(cell.gpus for cell in cells)
        amounts: Amounts = defaultdict(float)
        for cell in cells:
            amounts[cell.shade] += cell.gpus if of_gpus else 1
        yield _group(value, nodes, amounts, of_gpus=of_gpus, tiles=tiles)


def _summed(reading: Reading, members: Members, colour: Colour, model: str) -> Iterator[Group]:
    nodes = {node.pk: node for own in members.values() for node in own}
    counts = models.GpuCount.objects.filter(Q(model=model) if model else Q())
    sums = _add_up(reading, nodes, colour, counts.values_list("node_id", "source", *GPU_COUNTS))
    for node_id, gpus, sources, shade in _closer(reading, colour, model):
        if (node := nodes.get(node_id)) and node.value in sums:
            shades.move(sums[node.value], gpus, sources, shade)
    rest = {pk: node for pk, node in nodes.items() if node.value not in sums}
    others = _add_up(reading, rest, _plain(colour), _other_devices() if rest else [])
    for value, own in members.items():
        amounts = sums.get(value) or others.get(value) or defaultdict(float)
        yield _group(value, own, amounts, of_gpus=value in sums, tiles=[])


def _plain(colour: Colour) -> Colour:
    """Counts of other devices than GPUs tell neither their team nor their use."""
    return colour if colour == Colour.HEALTH else Colour.STATE


def _add_up(
    reading: Reading, nodes: dict[str, Any], colour: Colour, counts: Any
) -> dict[str | None, Amounts]:
    alike = Counter(
        (node.value, node.cluster_id, node.agent, row[1:])
        for row in counts
        if (node := nodes.get(row[0]))
    )
    sums: dict[str | None, Amounts] = {}
    for (value, cluster_id, agent, (source, *numbers)), times in alike.items():
        stale = agent == AgentState.SILENT or bool(reading.lapses(cluster_id))
        known = as_known(reading, cluster_id, source, numbers)
        for shade, amount in shades.of_counts(known, colour, stale=stale).items():
            sums.setdefault(value, defaultdict(float))[shade] += times * amount
    return sums


def _other_devices() -> Iterator[tuple[Any, ...]]:
    """In the shape of GpuCounts. A device that several nodes reach counts on each."""
    rows = models.NodeResource.objects.exclude(resource=PINNED_CPUS).order_by()
    for *place, total, healthy, held, reserved, free in rows.values_list(
        "node", "source", "total", "healthy", "held", "reserved", "free"
    ):
        unknown = max(healthy - held - reserved, 0) if free is None else 0
        yield *place, total, held, reserved, free or 0, 0, total - healthy, unknown


def _closer(
    reading: Reading, colour: Colour, model: str
) -> Iterator[tuple[str, float, Sequence[str], str]]:
    """On which node how many GPUs leave some shades for another."""

    def node_id(cluster_id: int, name: str) -> str:
        return stable_id(reading.cluster_names.get(cluster_id, ""), Kind.NODES, name)

    held = [shades.HELD_AS[colour]]
    marked = out_of_service().values_list("cluster", "node", "gpu_model", "gpus")
    for cluster_id, node, its_model, gpus in marked:
        if model in ("", its_model):
            sources = [Shade.UNHEALTHY, Shade.FREE, Shade.UNKNOWN, *held]
            yield node_id(cluster_id, node), gpus, sources, Shade.OUT_OF_SERVICE
    if colour == Colour.USE:
        uses: defaultdict[tuple[int, str, str], float] = defaultdict(float)
        for slot in measured_slots(reading):
            uses[slot.cluster_id, slot.node, slot.use] += slot.gpus * (model in ("", slot.model))
        yield from ((node_id(pk, node), gpus, held, use) for (pk, node, use), gpus in uses.items())
    if colour == Colour.TEAM:
        ids, teams = {name: pk for pk, name in reading.cluster_names.items()}, team_shades(reading)
        accounts = models.Account.objects.filter(Q(model=model) if model else ~Q(model=""))
        owned = {
            each.pk: teams.get((ids.get(each.cluster, 0), each.namespace))
            for each in accounts.exclude(team="")
        }
        standing = models.UsageRecord.objects.filter(until=None, gpus__gt=0)
        for node, account, gpus in standing.values_list("node_id", "account").annotate(Sum("gpus")):
            if team := owned.get(account):
                yield node, gpus, held, team
