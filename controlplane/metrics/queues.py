"""Work that waits for a worker."""

from collections.abc import Iterator

from django.db.models import Count
from prometheus_client.core import GaugeMetricFamily

from controlplane.celery import queue_depths
from devices.core.jobs.services import UNFINISHED
from devices.models import Job


def collect() -> Iterator[GaugeMetricFamily]:
    depth = GaugeMetricFamily(
        "slotboard_queue_depth",
        "Tasks that no worker has taken. Missing while the broker is unreachable.",
        labels=["queue"],
    )
    for queue, count in (queue_depths() or {}).items():
        depth.add_metric([queue], count)
    yield depth

    jobs = GaugeMetricFamily("slotboard_jobs", "Unfinished jobs.", labels=["state"])
    unfinished = Job.objects.filter(state__in=UNFINISHED)
    counts = dict(unfinished.values_list("state").annotate(Count("pk")))
    for state in UNFINISHED:
        jobs.add_metric([state], counts.get(state, 0))
    yield jobs
