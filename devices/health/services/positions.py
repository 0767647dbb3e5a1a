"""Keeping a position's story together when another device takes it."""

from collections.abc import Iterable

from django.db.models import F
from django.utils import timezone

from devices.access import SYSTEM, Viewer
from devices.core import audit
from devices.health.queries.records import REPLACED, topics_of
from devices.health.rules.dcgm import attribute
from devices.health.rules.evidence import NodeEvidence
from devices.models import Cluster, Device, FormerDevice, ServiceEvent, ServiceRecord


def serial_of(properties: dict[str, str]) -> str:
    return attribute(properties, "uuid", "serial", "serialNumber")


def succeed(old_id: str, new_id: str, viewer: Viewer = SYSTEM) -> set[str]:
    """Within a transaction. Returns the topics to publish."""
    FormerDevice.objects.filter(pk=old_id).update(successor=new_id)
    topics = {f"device:{old_id}", f"device:{new_id}"}
    records = {r.device_id: r for r in ServiceRecord.objects.filter(device_id__in=[old_id, new_id])}
    if old_id in records and new_id not in records:
        record, new = records[old_id], Device.objects.get(pk=new_id)
        moved = {"device_id": new.pk, "key": new.key, "serial": serial_of(new.properties)}
        _replace(viewer, record, record.device, new.name, device=new.name, **moved)
        topics |= topics_of(record)
    return topics


def note_new_serials(cluster: Cluster, nodes: Iterable[NodeEvidence]) -> set[str]:
    """A DRA driver names a device by its position, so only an attribute shows a replacement."""
    own = [node for node in nodes if any(not unit.of_plugin for unit in node.devices)]
    serials = {unit.id: serial_of(unit.properties) for node in own for unit in node.devices}
    marked = ServiceRecord.objects.filter(cluster=cluster, node__in=[node.name for node in own])
    topics = set()
    for record in marked.exclude(serial=""):
        if (serial := serials.get(record.device_id)) and serial != record.serial:
            _replace(SYSTEM, record, record.serial, serial, serial=serial)
            topics |= topics_of(record)
    return topics


def _replace(viewer: Viewer, record: ServiceRecord, old: str, new: str, **fields: str) -> None:
    ServiceRecord.objects.filter(pk=record.pk).update(version=F("version") + 1, **fields)
    ServiceEvent.objects.create(
        record=record,
        at=timezone.now(),
        author=viewer.name,
        what=REPLACED,
        device=fields.get("device", record.device),
        note=f"{new} took the place of {old}.",
    )
    before, after = {"device": old}, {"device": new}
    audit.record(
        viewer, "device.replace", record.key, cluster=record.cluster, before=before, after=after
    )
