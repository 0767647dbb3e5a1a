"""Devices' aliases and notes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction

from devices.access import Viewer, require
from devices.chunks import chunks
from devices.core import audit, bulk, feed
from devices.core.reading import Reading
from devices.errors import PreconditionFailed
from devices.fleet.queries.aliases import stored_labels
from devices.fleet.queries.devices import DEVICES
from devices.models import Cluster, Device, DeviceLabel, Role
from devices.models.observed import stable_id
from devices.text.notes import check_note
from devices.text.wording import few
from devices.text.writing import difference

MAX_ALIAS = 100
MOST_WARNINGS = 20

Key = tuple[str, str]  # a device's source and key


class Edit(NamedTuple):
    """None leaves a field as it is."""

    alias: str | None
    note: str | None

    def over(self, label: DeviceLabel | None) -> dict[str, str]:
        return _fields(label) | {k: v for k, v in self._asdict().items() if v is not None}


def tidied(alias: str | None, note: str | None) -> Edit:
    """Raises Invalid."""
    edit = Edit(alias and " ".join(alias.split()), note and "\n".join(note.strip().splitlines()))
    check_note("alias", edit.alias or "", MAX_ALIAS)
    check_note("note", edit.note or "")
    return edit


@transaction.atomic
def relabel(
    viewer: Viewer,
    device_id: str,
    *,
    alias: str | None = None,
    note: str | None = None,
    version: str | None = None,
) -> list[str]:
    """None leaves a field as it is. Returns warnings."""
    device: Device = DEVICES.record(Reading(viewer), device_id)
    require(viewer, Role.OPERATOR, device.cluster_id)
    edit = tidied(alias, note)
    label, _ = DeviceLabel.objects.select_for_update().get_or_create(
        cluster=device.cluster, source=device.source, key=device.key
    )
    if version not in (None, str(label.version)):
        raise PreconditionFailed(
            "Someone changed this alias or note in the meantime.",
            version=label.version,
            difference=difference(_fields(label), edit.over(label)),
        )
    edits = {(device.source, device.key): edit}
    feed.publish(device.cluster_id, store(viewer, device.cluster, edits))
    return duplicates(device.cluster, edits)


def duplicates(cluster: Cluster, edits: Mapping[Key, Edit]) -> list[str]:
    """A warning for each alias of the edits that another device of the cluster has too."""
    given = {key: edit.alias for key, edit in edits.items() if edit.alias is not None}
    stored = DeviceLabel.objects.filter(cluster=cluster).exclude(alias="")
    aliases = {(s, key): alias for s, key, alias in stored.values_list("source", "key", "alias")}
    holders = defaultdict(list)
    for (_, key), alias in (aliases | given).items():
        holders[alias.casefold()].append(key)
    warnings = [
        f"{len(keys):,} devices of {cluster.name} have the alias “{alias}”: "
        f"{few(sorted(keys), 3)}. People may take one for another."
        for folded, alias in {each.casefold(): each for each in given.values() if each}.items()
        if len(keys := holders[folded]) > 1
    ]
    return warnings[:MOST_WARNINGS]


def store(viewer: Viewer, cluster: Cluster, edits: Mapping[Key, Edit]) -> set[str]:
    """Within a transaction. Returns the topics to publish, none if nothing has changed."""
    require(viewer, Role.OPERATOR, cluster.pk)
    stored, rows, changed = _stored(cluster, edits), list[bulk.Row](), []
    for (source, key), edit in edits.items():
        label = stored[source, key]
        if (after := edit.over(label)) != (before := _fields(label)):
            search, version = "\n".join(after.values()).lower(), label.version + 1 if label else 1
            rows.append(
                {"source": source, "key": key, "search": search, "version": version} | after
            )
            changed.append(audit.Edit(key, before, after))
    if not rows:
        return set()
    bulk.upsert(DeviceLabel, rows, ("key", "cluster_id", "source"), cluster_id=cluster.pk)
    audit.record_each(viewer, "device.label", changed, cluster=cluster)
    if len(rows) > feed.MAX_TOPICS:
        return {feed.EVERYTHING}
    topics = {"devices", "bindings"}
    for ids in chunks(stable_id(cluster.name, row["source"], row["key"]) for row in rows):
        for pk, node in Device.objects.filter(pk__in=ids).values_list("pk", "attachments__node"):
            topics |= {f"device:{pk}", f"node:{node}"}
    return topics


def _stored(cluster: Cluster, edits: Mapping[Key, Edit]) -> dict[Key, DeviceLabel | None]:
    found = stored_labels(cluster.pk, {key for _, key in edits}, lock=True)
    return dict.fromkeys(edits) | {(label.source, label.key): label for label in found}


def _fields(label: DeviceLabel | None) -> dict[str, str]:
    return {"alias": label.alias if label else "", "note": label.note if label else ""}
