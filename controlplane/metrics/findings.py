"""Open findings and recent repairs."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from devices.inventory.severity import Severity
from devices.models import Finding, Repair


def collect() -> Iterator[GaugeMetricFamily]:
    yield from _findings()
    yield _repairs()


def _findings() -> list[GaugeMetricFamily]:
    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(name, meaning, labels=["cluster", "kind", "severity"])

    standing = gauge("slotboard_findings", "Open findings.")
    unseen = gauge("slotboard_findings_unacknowledged", "Open findings that nobody has taken on.")
    oldest = gauge("slotboard_oldest_finding_timestamp_seconds", "When the oldest of them opened.")
    groups = (
        Finding.objects.filter(closed_at=None, part_of="")
        .values_list("cluster__name", "kind", "severity")
        .annotate(Count("pk"), new=Count("pk", filter=Q(acknowledged_at=None)), at=Min("opened_at"))
    )
    for cluster, kind, severity, count, new, opened_at in groups:
        labels = [cluster or "", kind, Severity(severity).name.lower()]
        standing.add_metric(labels, count)
        unseen.add_metric(labels, new)
        oldest.add_metric(labels, opened_at.timestamp())
    return [standing, unseen, oldest]


def _repairs() -> GaugeMetricFamily:
    family = GaugeMetricFamily(
        "slotboard_recent_repairs",
        "Repairs that are running, or were begun in the last hour.",
        labels=["cluster", "outcome", "automatic"],
    )
    recent = Q(created_at__gt=timezone.now() - timedelta(hours=1)) | Q(due_at__isnull=False)
    groups = Repair.objects.filter(recent).values_list("cluster__name", "outcome", "automatic")
    for cluster, outcome, automatic, count in groups.annotate(Count("pk")):
        family.add_metric([cluster, outcome or "running", str(automatic).lower()], count)
    return family
