"""A GPU's latest utilisation, as its device shows it. Missing data is never zero."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from devices import models
from devices.core.listing import Row
from devices.core.reading import Reading

READING_TTL = timedelta(minutes=5)


class Utilisation(Row, frozen=True):
    """`percent` is null if unknown, and `reason` then says why."""

    percent: int | None
    idle_since: datetime | None
    reason: str


def problem_of(source: models.Prometheus, now: datetime) -> str:
    if source.error:
        return source.error
    if source.read_at is None:
        return "Prometheus has not been read yet."
    return "Prometheus has not been read lately." if now - source.read_at > READING_TTL else ""


def problems(reading: Reading) -> dict[int, str]:
    """For each visible cluster that has a Prometheus, why it is of no use now; empty if it is."""
    sources = models.Prometheus.objects.filter(reading.viewer.in_clusters())
    return {source.cluster_id: problem_of(source, reading.now) for source in sources}


def utilisation_of(reading: Reading, devices: Sequence[models.Device]) -> dict[str, Utilisation]:
    """By id, for the GPUs among them whose cluster has a Prometheus."""
    known = problems(reading)
    covered = {device.pk: device for device in devices if device.cluster_id in known}
    usages = models.GpuUsage.objects.in_bulk(covered)
    found = {}
    for pk, device in covered.items():
        usage, problem = usages.get(pk), known[device.cluster_id]
        if usage and not problem:
            found[pk] = Utilisation(usage.percent, usage.idle_since, "")
        elif usage or "gpu" in device.resource or "/mig-" in device.resource:
            found[pk] = Utilisation(None, None, problem or "Prometheus has no sample for it.")
    return found
