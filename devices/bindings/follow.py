"""Has the bindings that a batch may affect checked again. The check itself asks the cluster."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from devices.core.batch import Batch
from devices.inventory.events import Kind
from devices.models import Binding
from quotas.prepared import prepared


def follow(batch: Batch) -> None:
    owners = {(pod.metadata.namespace, *pod.owner) for pod in batch.pods + batch.removed_pods}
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
    affected = [
        pk
        for pk, its_subjects, state, *owner in _not_due(batch.cluster.pk, batch.now)
        if tuple(owner) in owners
        or not subjects.isdisjoint(its_subjects.split())
        or (state == "broken" and batch.changed[Kind.INSTANCES])  # It may be a successor.
    ]
    if affected:
        Binding.objects.filter(pk__in=affected).update(check_at=batch.now)


@prepared
def _not_due(cluster_id: int, now: datetime) -> QuerySet[Binding, Any]:
    fields = "pk", "subjects", "state", "namespace", "workload_kind", "workload_name"
    return Binding.objects.filter(cluster=cluster_id, check_at__gt=now).values_list(*fields)
