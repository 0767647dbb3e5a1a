"""Reads each cluster's Prometheus."""

from contextlib import suppress

from django.utils import timezone

from controlplane import prometheus
from controlplane.celery import app, every
from devices.health.services import telemetry
from devices.models import Prometheus
from devices.utilisation.services import readings as utilisation


@app.task(expires=utilisation.READ_EVERY.total_seconds())
def read_prometheus(source_id: int) -> None:
    for source in Prometheus.objects.filter(pk=source_id).select_related("cluster"):
        now = timezone.now().replace(microsecond=0)
        try:
            utilisation.record(source, prometheus.measure(source, now), now)
        except prometheus.Unreadable as error:
            utilisation.record_failure(source, str(error))
            if not isinstance(error, prometheus.NoUtilisation):
                continue
        with suppress(prometheus.Unreadable):
            telemetry.record(source.cluster_id, prometheus.read_errors(source, now))


@every(seconds=5)
def read_utilisation() -> None:
    for source_id in utilisation.take_due():
        read_prometheus.delay(source_id)
