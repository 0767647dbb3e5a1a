"""Workloads that wait, and how often the scheduler and the engine differ on them."""

from collections.abc import Iterator

from django.db.models import Count, Min
from prometheus_client.core import GaugeMetricFamily

from controlplane.metrics.rejections import AGREEMENT
from devices.models import WorkloadWait


def collect() -> Iterator[GaugeMetricFamily]:
    labels = ["cluster", "stage", "outlook", "verdict"]
    waiting = GaugeMetricFamily(
        "slotboard_waiting_workloads",
        "Workloads that wait, by whether the scheduler's verdict is the same as ours.",
        labels=labels,
    )
    oldest = GaugeMetricFamily(
        "slotboard_oldest_wait_timestamp_seconds", "When the oldest of them began.", labels=labels
    )
    standing = WorkloadWait.objects.filter(until=None)
    groups = standing.values_list("cluster__name", "stage", "outlook", "agrees")
    for *group, agrees, count, since in groups.annotate(Count("pk"), Min("since")):
        waiting.add_metric([*group, AGREEMENT[agrees]], count)
        oldest.add_metric([*group, AGREEMENT[agrees]], since.timestamp())
    yield from (waiting, oldest)
