"""All that the filters of slots could find some slots by, unmasked: never show it."""

from collections import defaultdict
from collections.abc import Collection

from devices.chunks import chunks
from devices.fleet.queries.aliases import labels_of
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import SlotState
from devices.models import Device, Sighting, Slot


def slots_of(device_ids: Collection[str]) -> list[str]:
    found = (Slot.objects.filter(device__in=ids).order_by() for ids in chunks(device_ids))
    return [pk for slots in found for pk in slots.values_list("pk", flat=True)]


def words_of_slots(device_ids: Collection[str]) -> dict[str, str]:
    """By id, for the slots of these devices, in lower case."""
    words: defaultdict[str, list[str]] = defaultdict(list)
    for ids in chunks(device_ids):
        devices = Device.objects.select_related("cluster").in_bulk(ids)
        labels = labels_of(devices.values())
        slots = Slot.objects.filter(device__in=devices).order_by()
        for pk, device_id, *own in slots.values_list("pk", "device", "name", "state", "fault"):
            device, label = devices[device_id], labels.get(device_id)
            words[pk] += (*own, SlotState.UNKNOWN, device_id, device.cluster.name, device.source)
            words[pk] += (device.search, RESOURCE_PREFIX, device.configuration)
            words[pk].append(label.search if label else "")
        holders = Sighting.objects.filter(slot__device__in=devices).order_by()
        for pk, *holder in holders.values_list("slot", "namespace", "pod"):
            words[pk] += holder
    return {pk: " ".join(own).lower() for pk, own in words.items()}
