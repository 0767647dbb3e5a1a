"""The fleet on one screen: nodes as tiles, grouped by a label. Too many are summed by group."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import F, QuerySet

from devices import models
from devices.access import Viewer
from devices.chunks import grouped
from devices.core.filters import OneOf, Text
from devices.core.labels import Label
from devices.core.listing import Params, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.gpus import model_meant
from devices.fleet.queries.nodes import NodeFilters
from devices.inventory.places import RACKS_OR_POOLS, telling_label
from devices.inventory.selectors import is_key
from devices.overview.queries.groups import Group, summed_groups
from devices.overview.queries.shades import Amounts, Colour, in_order
from devices.overview.queries.tiles import tiles_of

CLUSTER = "cluster"  # in place of a label
POOL = "pool or zone"  # likewise; each value is then a label with its value
MAX_TILES = 250
MAX_GROUPS, BRIEF_GROUPS = 300, 40
SAMPLED = 20  # nodes, from each end of the list, whose labels are offered to group by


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


def fleet_map(viewer: Viewer, params: Params, *, brief: bool = False) -> FleetMap:
    """Takes `by`, `colour`, and the filters of nodes. Raises Invalid.

    A `brief` one of a large fleet has only GPUs, by pool, which indexes alone can tell.
    """
    reading = Reading(viewer)
    filters = MapFilters(params, models.Node.objects.filter(viewer.in_clusters()), reading)
    matching, asked = filters.narrowed(), filters.form.cleaned_data
    colour, model = Colour(asked["colour"] or Colour.STATE), asked["model"]
    model, labels, count = (
        model and model_meant(reading, model),
        _labels_of(matching),
        matching.count(),
    )
    summed = count > MAX_TILES
    by = _checked(asked["by"]) or telling_label(labels, RACKS_OR_POOLS) or CLUSTER
    if brief and summed and models.GpuCount.objects.exists():
        by, nodes = POOL, matching.annotate(value=F("pool"))
        groups = list(summed_groups(reading, nodes, colour, model, only_gpus=True))
    else:
        nodes = matching.annotate(value=F("cluster__name") if by == CLUSTER else Label(by))
        groups = list((summed_groups if summed else _tiled)(reading, nodes, colour, model))
    groups.sort(key=lambda group: (group.value is None, _natural(group.value or "")))
    shown = groups[: BRIEF_GROUPS if brief and summed else MAX_GROUPS]
    offered = [CLUSTER, *sorted({*labels, by} - {CLUSTER})]
    return FleetMap(by, colour, count, summed, offered, shown, len(groups) - len(shown))


def _checked(label: str) -> str:
    if label and not is_key(label):
        raise Invalid(fields={"by": "Give one label's key, such as topology.kubernetes.io/zone."})
    return label


def _labels_of(nodes: QuerySet) -> set[str]:
    ends = (nodes.order_by(order).only("body")[:SAMPLED] for order in ("name", "-name"))
    return {key for end in ends for node in end for key in node.parsed.metadata.labels}


def _natural(name: str) -> tuple[str, int, str]:
    """`r2` before `r10`."""
    return name.rstrip("0123456789"), len(name), name


def _tiled(reading: Reading, nodes: QuerySet, colour: Colour, model: str) -> Iterator[Group]:
    fields = "pk", "name", "cluster_id", "ready", "unschedulable", "agent", "value"
    listed = sorted(nodes.values_list(*fields, named=True), key=lambda node: _natural(node.name))
    pairs = zip(listed, tiles_of(reading, listed, colour, model), strict=True)
    for value, own in grouped(pairs, lambda pair: pair[0].value).items():
        tiles = [tile for _, tile in own]
        cells = [cell for tile in tiles for cell in tile.cells]
        of_gpus = any(cell.gpus for cell in cells)
        amounts: Amounts = defaultdict(float)
        for cell in cells:
            amounts[cell.shade] += cell.gpus if of_gpus else 1
        not_ready = sum(not tile.ready for tile in tiles)
        yield Group(value, len(tiles), not_ready, of_gpus, in_order(amounts), tiles)
