"""Pods that kubelets refused, and how often the admission engine said otherwise."""

from collections.abc import Iterator

from django.db.models import Count
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from devices.admissions.services import WINDOW
from devices.models import Rejection

AGREEMENT = {True: "agrees", False: "disagrees", None: "undetermined"}


def collect() -> Iterator[GaugeMetricFamily]:
    family = GaugeMetricFamily(
        "slotboard_recent_rejections",
        "Pods that a kubelet refused in the last hour, by whether our verdict was the same.",
        labels=["cluster", "reason", "verdict"],
    )
    recent = Rejection.objects.filter(at__gt=timezone.now() - WINDOW)
    groups = recent.values_list("cluster__name", "reason", "agrees").annotate(Count("pk"))
    for cluster, reason, agrees, count in groups:
        family.add_metric([cluster, reason, AGREEMENT[agrees]], count)
    yield family
