"""Sums over the fleet, in all and by cluster."""

from collections import Counter, defaultdict

from django.db.models import Count, Q, QuerySet, Value

from devices import models
from devices.access import Viewer
from devices.chunks import grouped
from devices.clusters.queries import CLUSTERS, Cluster
from devices.core.filters import ClusterFilters
from devices.core.listing import NO_PARAMS, Params, Row
from devices.core.reading import RESTS_ON, Reading
from devices.fleet.queries.gpus import ModelTotal, sums_by_cluster, totals_of
from devices.fleet.queries.slots import visible_slots
from devices.fleet.queries.totals import Total, akri_sums, total_of
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import AgentState, DeviceSource
from devices.models.derived import COUNTS
from devices.sources.gpus import is_gpu


class ClusterTotals(Row, frozen=True):
    cluster: Cluster
    nodes: int
    ready: int
    agents: int
    silent_agents: int
    gpus: list[ModelTotal]
    resources: list[Total]


class Overview(Row, frozen=True):
    """`gpus` counts by model, in whole GPUs, what `resources` counts as pods request it."""

    gpus: list[ModelTotal]
    resources: list[Total]
    clusters: list[ClusterTotals]


Sums = dict[str, Counter[str]]  # by resource, then by field of Total


def overview(viewer: Viewer, params: Params = NO_PARAMS) -> Overview:
    """Takes the `cluster` filter."""
    reading = Reading(viewer)

    def scoped(rows: QuerySet) -> QuerySet:
        return ClusterFilters(params, rows.filter(viewer.in_clusters()), reading).narrowed()

    sums: dict[str, Sums] = defaultdict(lambda: defaultdict(Counter))
    _add_counted(
        reading, scoped(models.NodeResource.objects.filter(source=DeviceSource.PLUGIN)), sums
    )
    # A pool may serve several nodes, or one that is missing.
    _add_counted(
        reading, scoped(models.Pool.objects.annotate(stranded=Value(0), gpu_model=Value(""))), sums
    )
    akri = scoped(visible_slots(reading))
    for (cluster_id, _, name), counts in akri_sums(akri).items():
        sums[reading.cluster_names[cluster_id]][RESOURCE_PREFIX + name].update(counts)
    nodes = _count_nodes(reading, scoped(models.Node.objects.all()))

    everywhere: Sums = defaultdict(Counter)
    for by_resource in sums.values():
        for resource, counts in by_resource.items():
            everywhere[resource].update(counts)
    gpus = sums_by_cluster(reading, scoped(models.GpuCount.objects.all()))
    of_cluster = grouped(gpus.items(), lambda each: reading.cluster_names[each[0][0]])
    clusters = [
        ClusterTotals(
            one,
            *nodes.get(one.name, (0, 0, 0, 0)),
            gpus=totals_of((model, own) for (_, model), own in of_cluster.get(one.name, [])),
            resources=_totals(sums[one.name]),
        )
        for one in CLUSTERS.each(viewer, {"name": params.get("cluster", "")})
    ]
    by_model = totals_of((model, own) for (_, model), own in gpus.items())
    return Overview(by_model, _totals(everywhere), clusters)


def _totals(sums: Sums) -> list[Total]:
    return [total_of(resource, sums[resource]) for resource in sorted(sums)]


def _add_counted(reading: Reading, resources: QuerySet, sums: dict[str, Sums]) -> None:
    """Most nodes have the same counts as many others, and an index lists those side by side."""
    alike = resources.values_list(
        "source", "cluster_id", "resource", "gpu_model", *COUNTS
    ).annotate(times=Count("*"))
    for source, cluster_id, resource, model, *row in alike.order_by():
        total, healthy, held, reserved, free, stranded, times = row
        counts = sums[reading.cluster_names[cluster_id]][resource]
        counts["total"] += times * total
        counts["gpu"] += bool(model) or is_gpu(resource)
        counts["on_nodes"] += source == DeviceSource.PLUGIN
        counts["held"] += times * held
        counts["reserved"] += times * reserved
        counts["unhealthy"] += times * (total - healthy)
        if free is None or reading.lapses(cluster_id, RESTS_ON[source]):
            counts["unknown"] += times * max(healthy - held - reserved, 0)
        else:
            counts["free"] += times * free
            counts["stranded"] += times * (stranded or 0)


def _count_nodes(reading: Reading, nodes: QuerySet) -> dict[str, tuple[int, int, int, int]]:
    groups = nodes.values_list("cluster_id").annotate(
        all_nodes=Count("*"),
        ready_nodes=Count("ready", filter=Q(ready=True)),
        fresh=Count("agent", filter=Q(agent=AgentState.FRESH)),
        silent=Count("agent", filter=Q(agent=AgentState.SILENT)),
    )
    return {reading.cluster_names[group[0]]: group[1:] for group in groups}
