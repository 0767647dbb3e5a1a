"""Room for the database."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from devices.core import disk


def collect() -> Iterator[GaugeMetricFamily]:
    yield GaugeMetricFamily("slotboard_disk_full", "1 while nothing can be saved.", disk.is_full())
    if (free := disk.free_bytes()) is not None:
        yield GaugeMetricFamily("slotboard_disk_free_bytes", "Beside the embedded database.", free)
