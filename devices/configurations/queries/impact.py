"""What depends on a Configuration. Unmasked: it is for the cluster's administrators."""

from django.db.models import Q

from devices import models
from devices.core.listing import Row

MOST_NAMED = 50


class Impact(Row, frozen=True):
    """`slots_needed` is the least capacity that covers every booked slot."""

    devices: int
    shared: int
    held: int
    slots_needed: int
    old_format: bool
    holders: list[str]
    bindings: list[str]


def impact_of(cluster_id: int, namespace: str, name: str) -> Impact:
    its = {"cluster": cluster_id, "namespace": namespace, "configuration": name}
    instances = {row.pk: row.parsed for row in models.DeviceInstance.objects.filter(**its)}
    usages = (instance.spec.device_usage for instance in instances.values())
    numbers = [slot.rpartition("-")[2] for usage in usages for slot in usage if usage[slot]]
    sightings = models.Sighting.objects.filter(
        ~Q(pod=""), slot__device__in=models.Device.objects.filter(**its)
    )
    holders = sightings.order_by("namespace", "pod").values_list("namespace", "pod").distinct()
    bindings = models.Binding.objects.filter(cluster=cluster_id).only(
        "namespace", "name", "subjects"
    )
    subjects = {name, *instances}
    return Impact(
        devices=len(instances),
        shared=sum(len(instance.spec.nodes) > 1 for instance in instances.values()),
        held=len(numbers),
        slots_needed=max((int(n[:9]) + 1 for n in numbers if n.isdecimal()), default=0),
        old_format=any(not instance.sparse for instance in instances.values()),
        holders=["/".join(holder) for holder in holders[:MOST_NAMED]],
        bindings=sorted(str(b) for b in bindings if not subjects.isdisjoint(b.subjects.split())),
    )
