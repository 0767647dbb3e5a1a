"""Akri's stored slots, as the scheduler's rules take them."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q

from devices import models
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Pod
from devices.inventory.slots import Device, DeviceSource, Sighting, Slot, SlotState, Witness
from devices.scheduler.slots import SharedDevice, SharedSlots
from devices.topology.demand import demand_of


def slots_for(cluster_id: int, pods: Iterable[Pod]) -> SharedSlots | None:
    """Those that the pods ask for. If they ask for none, nothing is read."""
    names = {
        name.removeprefix(RESOURCE_PREFIX)
        for pod in pods
        for name, _ in demand_of(pod.spec).whole.devices
        if name.startswith(RESOURCE_PREFIX)
    }
    return SharedSlots(akri_devices(cluster_id, names)) if names else None


def akri_devices(cluster_id: int, names: Collection[str] = ()) -> list[SharedDevice]:
    """All, or those of these Instances and Configurations."""
    devices = models.Device.objects.filter(cluster=cluster_id, source=DeviceSource.AKRI)
    if names:
        devices = devices.filter(Q(name__in=names) | Q(configuration__in=names))
    rows = list(devices.values_list("pk", "name", "configuration", "shared"))
    if not rows:
        return []
    nodes, slots, seen = defaultdict(list), defaultdict(list), defaultdict(list)
    attachments = models.Attachment.objects.filter(device__in=devices)
    for device, node in attachments.values_list("device", "node"):
        nodes[device].append(node)
    sightings = models.Sighting.objects.filter(slot__device__in=devices)
    for slot, witness, node, resource, uid in sightings.values_list(
        "slot", "witness", "node", "resource", "pod_uid"
    ):
        seen[slot].append(Sighting(Witness(witness), node, resource, pod_uid=uid))
    own = models.Slot.objects.filter(device__in=devices)
    for pk, device, state, fault in own.values_list("pk", "device", "state", "fault"):
        slots[device].append(Slot("", SlotState(fault or state), tuple(seen[pk])))
    return [
        SharedDevice.of(
            Device(
                DeviceSource.AKRI,
                pk,
                name,
                RESOURCE_PREFIX + name,
                tuple(nodes[pk]),
                tuple(slots[pk]),
                shared=shared,
                configuration=configuration,
            )
        )
        for pk, name, configuration, shared in rows
    ]
