"""Which held GPUs are busy, and which idle. One that has no reading is neither."""

from collections.abc import Iterator
from typing import NamedTuple

from devices import models
from devices.core.reading import Reading
from devices.fleet.queries.utilisation import problems


class Measured(NamedTuple):
    device_id: str
    cluster_id: int
    node: str
    namespace: str
    model: str
    gpus: float
    use: str  # busy or idle


def measured_slots(reading: Reading) -> Iterator[Measured]:
    current = [pk for pk, problem in problems(reading).items() if not problem]
    idle = dict(models.GpuUsage.objects.filter(cluster__in=current).values_list("pk", "idle_since"))
    seen = models.Sighting.objects.filter(cluster__in=current, slot__stale=False).order_by()
    fields = "cluster", "node", "namespace", "slot__device__gpu_model", "slot__gpus"
    rows = seen.filter(slot__gpus__gt=0).values_list("slot", "slot__device", *fields)
    for _, device_id, *holder in {row[0]: row for row in rows}.values():
        if device_id in idle:
            yield Measured._make((device_id, *holder, "idle" if idle[device_id] else "busy"))
