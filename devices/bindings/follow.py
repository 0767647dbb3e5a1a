"""Has the bindings that a batch may affect checked again. The check itself asks the cluster."""

from devices.core.batch import Batch
from devices.inventory.events import Kind
from devices.inventory.objects import creator_of
from devices.models import Binding


def follow(batch: Batch) -> None:
    pods = batch.pods + batch.removed_pods
    owners = {(pod.metadata.namespace, *creator_of(pod.metadata, "Pod")) for pod in pods}
    owners |= {(ns, "CronJob", job.rpartition("-")[0]) for ns, kind, job in owners if kind == "Job"}
    subjects = {
        key
        for key, device in batch.devices.items()
        if f"device:{key}" in batch.topics or not device
    }
    subjects |= {device.configuration for key in subjects if (device := batch.devices[key])}
    for configuration in batch.changed[Kind.CONFIGURATIONS] + batch.removed[Kind.CONFIGURATIONS]:
        subjects.add(configuration.metadata.name)
    if not owners and not subjects:
        return
    not_due = Binding.objects.filter(cluster=batch.cluster, check_at__gt=batch.now)
    fields = "pk", "subjects", "state", "namespace", "workload_kind", "workload_name"
    affected = [
        pk
        for pk, its_subjects, state, *owner in not_due.values_list(*fields)
        if tuple(owner) in owners
        or not subjects.isdisjoint(its_subjects.split())
        or (state == "broken" and batch.changed[Kind.INSTANCES])  # It may be a successor.
    ]
    if affected:
        Binding.objects.filter(pk__in=affected).update(check_at=batch.now)
