"""Aliases and notes, which are joined to devices by natural key."""

from collections.abc import Iterable

from devices.chunks import chunks
from devices.models import Device, DeviceLabel, FormerDevice


def labels_of(devices: Iterable[Device | FormerDevice]) -> dict[str, DeviceLabel]:
    """By device id, for those that have one."""
    ids = {(each.cluster_id, each.source, each.key): each.pk for each in devices}
    labels = DeviceLabel.objects.filter(key__in={key for _, _, key in ids})
    keyed = {(label.cluster_id, label.source, label.key): label for label in labels}
    return {ids[key]: label for key, label in keyed.items() if key in ids}


def stored_labels(cluster_id: int, keys: Iterable[str], *, lock: bool = False) -> list[DeviceLabel]:
    labels = DeviceLabel.objects.select_for_update() if lock else DeviceLabel.objects.all()
    found = (label for some in chunks(sorted(keys)) for label in labels.filter(key__in=some))
    return [label for label in found if label.cluster_id == cluster_id]
