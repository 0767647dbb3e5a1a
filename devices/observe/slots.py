"""Stores devices of any source, with their attachments, slots and sightings."""

import re
from collections.abc import Collection

from msgspec.structs import asdict, astuple

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.core.bulk import Row
from devices.core.mirror import COVERS, mirror
from devices.inventory import slots as shapes
from devices.inventory.akri import RESOURCE_PREFIX
from devices.models import Attachment, Device, Sighting, Slot
from devices.models.observed import stable_id

MAX_ORDER = 600  # characters; PostgreSQL limits the size of an index entry
# PCI addresses and UUIDs are hexadecimal and of one width, so they sort as they are.
_NUMBER = re.compile(
    r"[0-9a-f]{4}[:-][0-9a-f]{2}[:-][0-9a-f]{2}[.-][0-7]|[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}|(\d+)"
)


def store(batch: Batch, scope: Collection[str], devices: dict[str, shapes.Device]) -> None:
    """Make `devices` the only ones among the ids in `scope`."""
    for ids in chunks(scope):
        _store(batch, ids, {key: devices[key] for key in ids if key in devices})
    batch.devices |= {key: devices.get(key) for key in scope}


def _store(batch: Batch, scope: list[str], devices: dict[str, shapes.Device]) -> None:
    cluster_id = batch.cluster.pk
    device_rows, attachments, slots, sightings = [], [], [], []
    for device_id, device in devices.items():
        row = _device_row(device) | {"id": device_id, "cluster_id": cluster_id}
        device_rows.append(row)
        own = {"cluster_id": cluster_id, "device_id": device_id}
        attachments += [own | {"id": stable_id(device_id, n), "node": n} for n in device.nodes]
        for slot in device.slots:
            slot_id = stable_id(device_id, slot.name)
            slots.append(own | {"id": slot_id} | _slot_row(row, slot))
            sightings += [
                asdict(each)
                | {"id": stable_id(slot_id, *astuple(each)), "slot_id": slot_id}
                | {"cluster_id": cluster_id, "witness": each.witness.value}
                for each in slot.sightings
            ]

    # A slot's digest covers its sightings and its device, so a changed slot stands for them too.
    before = dict(Slot.objects.filter(device__in=scope).order_by().values_list("id", "device"))
    left = set(Attachment.objects.filter(device__in=scope).order_by().values_list("device", "node"))
    if absent := [key for key in scope if key not in devices]:
        batch.departed += Device.objects.filter(pk__in=absent)
    batch.arrived |= devices.keys() - before.values()
    written, gone = mirror(Device, {"pk__in": scope}, device_rows)
    changed_devices = gone | {row["id"] for row in written}
    mirror(Attachment, {"device__in": scope}, attachments)
    written, _ = mirror(Slot, {"device__in": scope}, slots, fault="")
    mirror(Sighting, {"slot__device__in": scope}, sightings, since=batch.now)

    changed_slots = {row["id"]: row["device_id"] for row in written}
    changed_slots |= {key: before[key] for key in before.keys() - {row["id"] for row in slots}}
    changed_devices.update(changed_slots.values())
    if changed_devices:
        places = left | {(row["device_id"], row["node"]) for row in attachments}
        batch.topics |= {"devices", "slots", "nodes"}  # Nodes count shared devices' free slots.
        batch.topics.update(f"device:{key}" for key in changed_devices)
        batch.topics.update(f"slot:{key}" for key in changed_slots)
        batch.topics.update(f"node:{node}" for key, node in places if key in changed_devices)


def _device_row(device: shapes.Device) -> Row:
    node = device.nodes[0] if len(device.nodes) == 1 and not device.shared else ""
    group = RESOURCE_PREFIX + device.configuration if device.configuration else device.resource
    words = [device.name, device.resource, *device.nodes]
    if device.pool:  # `rdma=true` finds what `true` would not.
        words += [device.pool, *device.classes, *map("=".join, device.properties.items())]
    else:
        words += device.properties.values()
    return {
        "source": device.source.value,
        "key": device.key,
        "name": device.name,
        "resource": device.resource,
        "node": node,
        "shared": device.shared,
        "namespace": device.namespace,
        "configuration": device.configuration,
        "numa_nodes": device.numa_nodes,
        "properties": device.properties,
        "gpu_model": device.gpu_model,
        "gpus": device.gpus,
        "pool": device.pool,
        "classes": f" {' '.join(device.classes)} " if device.classes else "",
        "capacity": device.capacity,
        "notes": device.notes,
        "order": _sortable(f"{group} {node} {device.name}"),
        "search": "\n".join(words).lower(),
    }


def _slot_row(device: Row, slot: shapes.Slot) -> Row:
    return {
        "source": device["source"],
        "name": slot.name,
        "order": f"{device['order']} {_sortable(slot.name.removeprefix(device['name']))}",
        "state": slot.state.value,
        "healthy": slot.healthy,
        "stale": slot.stale,
        "gpus": slot.gpus,
        COVERS: (slot.sightings, device["numa_nodes"], device["search"]),
    }


def _sortable(text: str) -> str:
    """Text in which `gpu-2` comes before `gpu-10`: each number is led by its length."""
    return _NUMBER.sub(lambda n: f"{min(len(n[1]), 9)}{n[1]}" if n[1] else n[0], text)[:MAX_ORDER]
