"""The fleet map's groups, summed from counts where there are too many nodes to draw."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Count, F, Q, QuerySet, Sum

from devices import models
from devices.core.filters import FEW
from devices.core.listing import Row
from devices.core.reading import RESTS_ON, Reading
from devices.fleet.queries.gpu_use import measured_slots
from devices.fleet.queries.gpus import as_known
from devices.fleet.queries.service import marked_slots
from devices.inventory.events import Kind
from devices.inventory.slots import PINNED_CPUS, AgentState, DeviceSource
from devices.models.derived import GPU_COUNTS
from devices.models.observed import stable_id
from devices.overview.queries import shades
from devices.overview.queries.shades import Amounts, Colour, Shade
from devices.overview.queries.tiles import Tile, team_shades

Sums = defaultdict[str | None, Amounts]  # by the label's value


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


def summed_groups(
    reading: Reading, nodes: QuerySet, colour: Colour, model: str, *, only_gpus: bool = False
) -> Iterator[Group]:
    """`nodes` have the label's `value`. Reading that is the dear part, so one query does most."""
    gpus: Sums = defaultdict(lambda: defaultdict(float))
    members, not_ready = Counter[str | None](), Counter[str | None]()
    of_model = Q(gpu_counts__model=model) if model else Q()
    sums = {
        f"{name}_sum": Sum(f"gpu_counts__{name}", filter=of_model, default=0) for name in GPU_COUNTS
    }
    alike = nodes.values_list("value", "cluster", "agent", "ready").annotate(
        Count("pk", distinct=True),
        dra=Count("gpu_counts__source", filter=Q(gpu_counts__source=DeviceSource.DRA)),
        **sums,
    )
    for value, cluster_id, agent, ready, count, dra, *counts in alike:
        members[value] += count
        not_ready[value] += 0 if ready else count
        if any(counts):
            source = DeviceSource.DRA if dra else DeviceSource.PLUGIN
            _add(gpus[value], reading, (cluster_id, agent, source), counts, colour)
    moves = list(_closer(reading, colour, model))
    ids = {node_id for node_id, *_ in moves}
    values = dict(
        (nodes if len(ids) > FEW else nodes.filter(pk__in=ids)).values_list("pk", "value")
    )
    for node_id, amount, sources, shade in moves:
        if node_id in values and values[node_id] in gpus:
            shades.move(gpus[values[node_id]], amount, sources, shade)
    if only_gpus:
        members = Counter({value: members[value] for value in gpus})
    others = _other_devices(reading, nodes, colour) if members.keys() - gpus.keys() else gpus
    for value, count in members.items():
        amounts = (gpus if value in gpus else others).get(value, defaultdict(float))
        yield Group(value, count, not_ready[value], value in gpus, shades.in_order(amounts), [])


def _add(
    amounts: Amounts,
    reading: Reading,
    origin: tuple[int, str, str],
    counts: Sequence[float],
    colour: Colour,
) -> None:
    cluster_id, agent, source = origin
    stale = agent == AgentState.SILENT or bool(reading.lapses(cluster_id, RESTS_ON[source]))
    known = as_known(reading, cluster_id, source, counts)
    for shade, amount in shades.of_counts(known, colour, stale=stale).items():
        amounts[shade] += amount


def _other_devices(reading: Reading, nodes: QuerySet, colour: Colour) -> Sums:
    """Their counts tell neither team nor use. A device that several nodes reach counts on each."""
    sums: Sums = defaultdict(lambda: defaultdict(float))
    devices = Q(resources__resource__lt=PINNED_CPUS) | Q(resources__resource__gt=PINNED_CPUS)
    counts = (F(f"resources__{name}") for name in ("total", "healthy", "held", "reserved", "free"))
    alike = nodes.filter(devices, resources__gpu_model="").values_list(
        "value", "cluster", "agent", "resources__source", *counts
    )
    for value, cluster_id, agent, source, *row in alike.annotate(times=Count("*")):
        total, healthy, held, reserved, free, times = row
        unknown = max(healthy - held - reserved, 0) if free is None else 0
        each = total, held, reserved, free or 0, 0, total - healthy, unknown
        plain = colour if colour == Colour.HEALTH else Colour.STATE
        _add(sums[value], reading, (cluster_id, agent, source), [n * times for n in each], plain)
    return sums


def _closer(
    reading: Reading, colour: Colour, model: str
) -> Iterator[tuple[str, float, Sequence[str], str]]:
    """On which node how many GPUs leave some shades for another."""

    def node_id(cluster_id: int, name: str) -> str:
        return stable_id(reading.cluster_names.get(cluster_id, ""), Kind.NODES, name)

    held = [shades.HELD_AS[colour]]
    for each in marked_slots(reading):
        if model in ("", each.model):
            sources = shades.counted_as(each.state, colour)
            yield each.node_id, each.gpus, sources, Shade.OUT_OF_SERVICE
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
