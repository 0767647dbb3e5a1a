"""Storing what a Prometheus knows of each GPU's identity and errors."""

import msgspec
from django.db import transaction
from django.utils import timezone

from devices.core import feed
from devices.core.bulk import upsert
from devices.core.mirror import differing
from devices.health.queries.evidence import telemetry_in
from devices.health.rules.dcgm import Readings, Telemetry
from devices.inventory.slots import DeviceSource
from devices.models import Device, FormerDevice, GpuTelemetry, NodeHealth


def record(cluster_id: int, readings: Readings) -> None:
    """Nothing is removed: a GPU that has fallen off the bus has no series, and needs them most."""
    stored = {row.pk: row for row in GpuTelemetry.objects.filter(cluster=cluster_id)}
    rows, nodes = [], {}
    for model in (Device, FormerDevice):
        devices = model.objects.filter(cluster=cluster_id).exclude(source=DeviceSource.AKRI)
        facts = devices.values_list("id", "resource", "name", "node", "properties")
        for pk, resource, name, node, properties in facts:
            if pk not in nodes and (read := readings.of(resource, name, node, properties)):
                earlier = telemetry_in(stored[pk]) if pk in stored else Telemetry()
                rows.append(msgspec.to_builtins(read.after(earlier)) | {"id": pk})
                nodes[pk] = node
    changed = differing(rows, {pk: row.digest for pk, row in stored.items()})
    if not changed:
        return
    with transaction.atomic():
        upsert(GpuTelemetry, changed, cluster_id=cluster_id)
        troubled = NodeHealth.objects.filter(cluster=cluster_id, troubled=True)
        affected = {nodes[row["id"]] for row in changed}
        for pk, node in troubled.values_list("pk", "node"):
            if node in affected:
                troubled.filter(pk=pk).update(due_at=timezone.now())
        feed.publish(cluster_id, ["telemetry"])
