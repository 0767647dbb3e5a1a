"""Tells the reconciler what to look at."""

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.core.bulk import upsert
from devices.inventory.events import Kind
from devices.inventory.objects import namespaced_name
from devices.inventory.slots import DeviceSource
from devices.models import DeviceInstance, ReconcileRequest
from devices.models.observed import stable_id
from devices.repairs.queries.evidence import MAX_PEERS
from devices.repairs.rules.nodes import repeated_resources
from devices.sources.akri import bookings_of


def follow(batch: Batch) -> None:
    cluster = batch.cluster
    rows = [
        {"id": stable_id(cluster.name, kind, name), "kind": kind.value, "name": name}
        for kind, name in _touched(batch)
    ]
    upsert(ReconcileRequest, rows, cluster_id=cluster.pk, due_at=batch.now)
    for ids in chunks([key for key, device in batch.devices.items() if device is None]):
        ReconcileRequest.objects.filter(pk__in=ids).update(due_at=batch.now)


def _touched(batch: Batch) -> set[tuple[Kind, str]]:
    touched = {(Kind.NODES, name) for name in batch.nodes}
    touched.update(
        (Kind.INSTANCES, device.key)
        for device in batch.devices.values()
        if device and device.source == DeviceSource.AKRI
    )
    for instance in (*batch.changed[Kind.INSTANCES], *batch.removed[Kind.INSTANCES]):
        booked = [booking.node for booking in bookings_of(instance).values()]
        touched.update((Kind.NODES, name) for name in (*instance.spec.nodes[:MAX_PEERS], *booked))

    configurations = [*batch.changed[Kind.CONFIGURATIONS], *batch.removed[Kind.CONFIGURATIONS]]
    touched.update((Kind.CONFIGURATIONS, namespaced_name(each.metadata)) for each in configurations)
    for names in chunks({each.metadata.name for each in configurations}):
        found = DeviceInstance.objects.filter(cluster=batch.cluster, configuration__in=names)
        touched.update(
            (Kind.INSTANCES, "/".join(key)) for key in found.values_list("namespace", "name")
        )

    # Pods are judged by owner, as one that fails admission is replaced again and again.
    for pod in (*batch.pods, *batch.removed_pods):
        if repeated_resources(pod):
            touched.add((Kind.PODS, "/".join([pod.metadata.namespace, *pod.owner])))
    return touched
