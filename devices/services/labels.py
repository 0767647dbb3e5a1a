"""Devices' aliases and notes."""

from typing import Any

from django.db import transaction

from devices.access import Viewer, require
from devices.errors import Invalid, PreconditionFailed
from devices.models import Cluster, Device, DeviceLabel, Role
from devices.queries.devices import DEVICES
from devices.queries.reading import Reading
from devices.services import audit, feed
from devices.sources.writing import difference

MAX_ALIAS = 100
MAX_NOTE = 2000


@transaction.atomic
def relabel(
    viewer: Viewer,
    device_id: str,
    *,
    alias: str | None = None,
    note: str | None = None,
    version: str | None = None,
) -> None:
    """None leaves a field as it is."""
    device: Device = DEVICES.record(Reading(viewer), device_id)
    require(viewer, Role.OPERATOR, device.cluster_id)
    topics = store(viewer, device.cluster, device.source, device.key, alias, note, version)
    feed.publish(device.cluster_id, topics)


def store(
    viewer: Viewer,
    cluster: Cluster,
    source: str,
    key: str,
    alias: str | None,
    note: str | None,
    version: str | None = None,
) -> set[str]:
    """Within a transaction. Returns the topics to publish, none if nothing has changed."""
    its: dict[str, Any] = {"cluster": cluster, "source": source, "key": key}
    label, _ = DeviceLabel.objects.select_for_update().get_or_create(**its)
    before = {"alias": label.alias, "note": label.note}
    after = _tidied(label.alias if alias is None else alias, label.note if note is None else note)
    if version not in (None, str(label.version)):
        raise PreconditionFailed(
            "Someone changed this alias or note in the meantime.",
            version=label.version,
            difference=difference(before, after),
        )
    if after == before:
        return set()
    require(viewer, Role.OPERATOR, cluster.pk)
    search = "\n".join(after.values()).lower()
    DeviceLabel.objects.filter(**its).update(**after, search=search, version=label.version + 1)
    audit.record(viewer, "device.label", key, cluster=cluster, before=before, after=after)
    topics = {"devices", "bindings"}
    for device_id, node in Device.objects.filter(**its).values_list("pk", "attachments__node"):
        topics |= {f"device:{device_id}", f"node:{node}"}
    return topics


def _tidied(alias: str, note: str) -> dict[str, str]:
    tidy = {"alias": " ".join(alias.split()), "note": "\n".join(note.strip().splitlines())}
    for field, most in ("alias", MAX_ALIAS), ("note", MAX_NOTE):
        if len(tidy[field]) > most:
            raise Invalid(fields={field: f"Use at most {most:,} characters."})
    return tidy
