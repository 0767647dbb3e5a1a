"""Aliases and notes, which are joined to devices by natural key."""

from collections.abc import Iterable

from devices.models import Device, DeviceLabel


def labels_of(devices: Iterable[Device]) -> dict[str, DeviceLabel]:
    """By device id, for those that have one."""
    ids = {(each.cluster_id, each.source, each.key): each.pk for each in devices}
    labels = DeviceLabel.objects.filter(key__in={key for _, _, key in ids})
    keyed = {(label.cluster_id, label.source, label.key): label for label in labels}
    return {ids[key]: label for key, label in keyed.items() if key in ids}
