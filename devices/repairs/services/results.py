"""Faults become findings, and colour their slots."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Exists, OuterRef
from msgspec.structs import replace

from devices.chunks import chunks
from devices.findings import services as findings
from devices.findings.services import SEVERAL_NAMESPACES
from devices.inventory.events import Kind
from devices.models import Attachment, Device, Holding, ReconcileRequest, Slot
from devices.models.observed import stable_id
from devices.repairs.rules.faults import Fault

ORIGIN = "reconciler"


def store(cluster_id: int, faults: Mapping[ReconcileRequest, list[Fault]]) -> set[str]:
    """Returns the topics to publish."""
    found = [_found(cluster_id, request, fault) for request in faults for fault in faults[request]]
    devices = [request for request in faults if request.kind == Kind.INSTANCES]
    colours = {
        stable_id(device.pk, fault.slot): fault.colour.value
        for device in devices
        for fault in faults[device]
        if fault.colour
    }
    topics = findings.settle(cluster_id, ORIGIN, [request.pk for request in faults], found)
    return topics | _colour([device.pk for device in devices], colours)


def _found(cluster_id: int, request: ReconcileRequest, fault: Fault) -> Fault:
    evidence: dict[str, Any] = {"statements": fault.statements, "pods": fault.pods}
    if fault.plan:
        evidence["plan"] = fault.plan
    if fault.resource:
        evidence["resource"] = fault.resource
    namespaces = {pod.namespace for pod in fault.pods}
    if request.kind == Kind.PODS:
        namespaces.add(request.name.partition("/")[0])
    device_id, slot_id = _place(cluster_id, request, fault)
    return replace(
        fault,
        scope=request.pk,
        key=stable_id(fault.subject, fault.key),
        evidence=evidence,
        namespace=SEVERAL_NAMESPACES if len(namespaces) > 1 else "".join(namespaces),
        harms=tuple(namespaces),
        device_id=device_id,
        slot_id=slot_id,
    )


def _place(cluster_id: int, request: ReconcileRequest, fault: Fault) -> tuple[str, str]:
    if request.kind == Kind.INSTANCES:
        return request.pk, fault.slot and stable_id(request.pk, fault.slot)
    if fault.pods and not fault.slot:  # The device is gone, so only history knows which it was.
        pod = fault.pods[0]
        held = Holding.objects.filter(pod=pod.name, namespace=pod.namespace, cluster=cluster_id)
        held = held.filter(node=pod.node, resource=fault.resource).order_by("-since")
        lost = held.exclude(Exists(Device.objects.filter(pk=OuterRef("place"))))
        return lost.values_list("place", flat=True).first() or "", ""
    slots = Slot.objects.filter(
        cluster=cluster_id,
        device__node=fault.node,
        device__resource=fault.resource,
        name=fault.slot,
    )
    return (fault.slot and slots.values_list("device_id", "pk").first()) or ("", "")


def _colour(device_ids: Collection[str], colours: dict[str, str]) -> set[str]:
    slots = Slot.objects.filter(device__in=device_ids).order_by()
    repainted: dict[str, list[str]] = {}
    touched = set()
    for slot_id, device_id, fault in slots.values_list("pk", "device_id", "fault"):
        if fault != colours.get(slot_id, ""):
            repainted.setdefault(colours.get(slot_id, ""), []).append(slot_id)
            touched.add(device_id)
    if not touched:
        return set()
    for colour, slot_ids in repainted.items():
        for ids in chunks(slot_ids):
            Slot.objects.filter(pk__in=ids).update(fault=colour)
    nodes = Attachment.objects.filter(device__in=touched).values_list("node", flat=True)
    return {
        "devices",
        "slots",
        *(f"slot:{slot_id}" for slot_ids in repainted.values() for slot_id in slot_ids),
        *(f"device:{device_id}" for device_id in touched),
        *(f"node:{node}" for node in nodes),
    }
