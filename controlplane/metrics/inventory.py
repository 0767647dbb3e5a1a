"""How far sync is behind, and what it has found."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Count, Min
from prometheus_client.core import GaugeMetricFamily

from devices.access import SYSTEM
from devices.core.reading import CORE, Reading
from devices.fleet.queries.slots import visible_slots
from devices.models import Node, Outdated, Problem, SyncSource


def collect() -> Iterator[GaugeMetricFamily]:
    reading = Reading(SYSTEM)
    yield from _sources(reading)
    yield _backlog(reading)
    yield _slots(reading)
    for name, meaning, rows, labels in (
        ("nodes", "Nodes, by their agent's state.", Node.objects, {"agent": "agent"}),
        ("problems", "What could not be read.", Problem.objects, {"source": "kind"}),
    ):
        family = GaugeMetricFamily(f"slotboard_{name}", meaning, labels=["cluster", *labels])
        known = rows.filter(cluster__in=reading.cluster_names)  # One may be added meanwhile.
        groups = known.values_list("cluster_id", *labels.values()).annotate(n=Count("*")).order_by()
        for cluster_id, *values, count in groups:
            family.add_metric([reading.cluster_names[cluster_id], *values], count)
        yield family


def _slots(reading: Reading) -> GaugeMetricFamily:
    family = GaugeMetricFamily("slotboard_slots", "Slots.", labels=["cluster", "source", "state"])
    # Grouped as an index lists them, which spares a sort. All of a group are shown alike.
    alike = visible_slots(reading).values_list("state", "fault", "stale", "source", "cluster_id")
    counts: Counter[tuple[str, str, str]] = Counter()
    groups = alike.annotate(seen_as=Min("shown"), slots=Count("*")).order_by()
    for *_, source, cluster_id, state, count in groups:
        if name := reading.cluster_names.get(cluster_id):
            counts[name, source, state] += count
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family


def _sources(reading: Reading) -> list[GaugeMetricFamily]:
    lag = GaugeMetricFamily(
        "slotboard_sync_lag_seconds",
        "Since a source was last known to be current. A quiet one says so every 10 or 20 s.",
        labels=["cluster", "source"],
    )
    current = GaugeMetricFamily(
        "slotboard_cluster_current",
        "1 while a cluster's nodes and pods are watched. Otherwise its findings are frozen.",
        labels=["cluster"],
    )
    watched = SyncSource.objects.filter(cluster__paused=False, cluster__in=reading.cluster_names)
    for cluster_id, kind, heard_at in watched.values_list("cluster_id", "kind", "heard_at"):
        name = reading.cluster_names[cluster_id]
        if heard_at:
            lag.add_metric([name, kind], max((reading.now - heard_at).total_seconds(), 0))
        if kind == CORE[0]:
            current.add_metric([name], not reading.lapses(cluster_id))
    return [lag, current]


def _backlog(reading: Reading) -> GaugeMetricFamily:
    family = GaugeMetricFamily(
        "slotboard_sync_backlog_seconds",
        "How long the oldest change has waited for its slots and counts to be rebuilt.",
        labels=["cluster"],
    )
    oldest = dict(Outdated.objects.values_list("cluster_id").annotate(Min("since")))
    for cluster_id, name in reading.cluster_names.items():
        waited = reading.now - oldest.get(cluster_id, reading.now)
        family.add_metric([name], max(waited.total_seconds(), 0))
    return family
