"""Keeping new pods off a device, and undoing exactly that."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from devices import models
from devices.access import Viewer, require
from devices.core import audit, feed
from devices.core.gateway import Gateway, gateway_to
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.core.writes import require_writes
from devices.errors import Conflict, Unavailable
from devices.health.queries.records import KEPT_OFF, LET_ON, SERVICE_RECORDS, guard_kind, topics_of
from devices.health.rules import guards
from devices.health.rules.guards import CORDON, TAINT
from devices.models import Role, ServiceEvent, ServiceRecord, ServiceState
from devices.text.writing import as_yaml

TRIES = 3
NEWEST = "v1beta2"  # of DeviceTaintRule, for a cluster that cannot be asked


class Export(Row, frozen=True):
    """What would keep pods off a device. A taint has a `manifest` for its `command` to read."""

    kind: str
    manifest: str | None
    command: str
    undo: str


def export(viewer: Viewer, record_id: str) -> Export:
    """It changes nothing, and needs no writes."""
    record, cluster = _record(viewer, record_id, Role.VIEWER)
    kind, manifest = _kind(record), None
    if kind == TAINT:
        version = None
        with suppress(Unavailable), gateway_to(cluster) as gateway:
            version = gateway.taint_rule_version()
        manifest = as_yaml(guards.taint_rule(record.pk, record.key, version or NEWEST))
    return Export(kind, manifest, *guards.commands(kind, record.pk, record.node))


def apply(viewer: Viewer, record_id: str) -> None:
    record, cluster = _record(viewer, record_id, Role.OPERATOR)
    if record.state == ServiceState.BACK:
        raise Conflict(f"{record.device} is back in service. Mark it first.", code="in_service")
    kind, row = _kind(record), ServiceRecord.objects.filter(pk=record.pk)
    require_writes(cluster)
    with gateway_to(cluster) as gateway:
        # Noted first: if the answer is lost, the write may have happened, and must be undone.
        row.update(applied=kind)
        try:
            done = _cordon(gateway, record) if kind == CORDON else _taint(gateway, record)
        except Conflict:
            row.update(applied=record.applied)
            raise
    _note(viewer, record, KEPT_OFF, kind, done)


def lift(viewer: Viewer, record_id: str) -> None:
    record, cluster = _record(viewer, record_id, Role.OPERATOR)
    if not record.applied:
        raise Conflict("Slotboard has done nothing to keep pods off it.", code="not_applied")
    require_writes(cluster)
    with gateway_to(cluster) as gateway:
        if record.applied == TAINT:
            gateway.delete_taint_rule(name := guards.rule_name(record.pk))
            done = f"Deleted DeviceTaintRule {name}."
        else:
            done = _uncordon(gateway, record)
    _note(viewer, record, LET_ON, "", done)


def _record(viewer: Viewer, record_id: str, role: Role) -> tuple[ServiceRecord, models.Cluster]:
    record = SERVICE_RECORDS.record(Reading(viewer), record_id)
    if role > Role.VIEWER:
        require(viewer, role, record.cluster_id)
    return record, record.cluster


def _kind(record: ServiceRecord) -> str:
    if kind := guard_kind(record):
        return kind
    why = f"Several nodes reach {record.device}, and no rule can name it. Disconnect it instead."
    raise Conflict(why, code="no_guard")


def _taint(gateway: Gateway, record: ServiceRecord) -> str:
    if not (version := gateway.taint_rule_version()):
        raise Conflict("The cluster does not serve DeviceTaintRules.", code="no_guard")
    rule = guards.taint_rule(record.pk, record.key, version)
    if record.applied:  # It may name the device that was in this place before.
        gateway.delete_taint_rule(rule["metadata"]["name"])
    gateway.create_taint_rule(rule)
    return f"Created DeviceTaintRule {rule['metadata']['name']}."


def _cordon(gateway: Gateway, record: ServiceRecord) -> str:
    for _ in range(TRIES):
        if (node := gateway.node(record.node)) is None:
            raise Conflict(f"{record.node} has left the cluster.", code="no_node")
        if (patch := guards.cordon_patch(node, record.pk, record.device)) is None:
            why = f"Somebody else has cordoned {record.node}, so Slotboard leaves that to them."
            raise Conflict(why, code="already_cordoned")
        if gateway.patch_node(record.node, patch):
            return f"Cordoned {record.node}."
    raise Conflict(f"{record.node} keeps changing. Try again.", code="changed")


def _uncordon(gateway: Gateway, record: ServiceRecord) -> str:
    for _ in range(TRIES):
        node = gateway.node(record.node)
        if (patch := guards.uncordon_patch(node, record.pk) if node else None) is None:
            return f"{record.node} no longer had Slotboard's cordon."
        if gateway.patch_node(record.node, patch):
            if "spec" in patch or not (node or {})["spec"].get("unschedulable"):
                return f"Uncordoned {record.node}."
            return f"{record.node} stays cordoned, for another device or by somebody else."
    raise Conflict(f"{record.node} keeps changing. Try again.", code="changed")


@transaction.atomic
def _note(viewer: Viewer, record: ServiceRecord, what: str, applied: str, done: str) -> None:
    ServiceRecord.objects.filter(pk=record.pk).update(applied=applied)
    ServiceEvent.objects.create(
        record=record,
        at=timezone.now(),
        author=viewer.name,
        what=what,
        device=record.device,
        note=done,
    )
    action = "device.keep_off" if applied else "device.let_on"
    before, after = {"applied": record.applied}, {"applied": applied}
    audit.record(
        viewer, action, record.key, cluster=record.cluster, before=before, after=after, reason=done
    )
    feed.publish(record.cluster_id, topics_of(record))
