"""Device-hours move from charges to usage records, with a model where history can tell it."""

from datetime import timedelta
from functools import cache
from typing import Any

import msgspec
from django.db import migrations

from devices.chunks import chunks
from devices.models.observed import stable_id
from devices.sources import gpus

SAME_MOMENT = timedelta(minutes=1)


class History:
    def __init__(self, apps: Any, database: str) -> None:
        self._apps, self._database = apps, database
        self.node = cache(self._node)
        self.unit = cache(self._unit)

    def rows(self, name: str) -> Any:
        return self._apps.get_model("devices", name).objects.using(self._database)

    def _node(self, cluster_id: int, name: str) -> Any:
        row = self.rows("Node").filter(cluster=cluster_id, name=name).first()
        return row and msgspec.json.decode(row.body)

    def _unit(self, cluster_id: int, name: str, resource: str) -> gpus.Gpu | None:
        node = self.node(cluster_id, name)
        slots = self.rows("Slot").filter(device__cluster=cluster_id, device__node=name)
        ids = list(slots.filter(device__resource=resource).values_list("name", flat=True))
        offered = node.get("status", {}).get("capacity", {})
        return gpus.of_resource(resource, node["metadata"].get("labels", {}), offered, ids)

    def of_pod(self, charge: Any) -> tuple[str, gpus.Gpu | None]:
        """Its node's name, and one unit. A node that came later under that name tells nothing."""
        here, uid = {"cluster": charge.cluster_id}, charge.key.partition("/")[2]
        held = self.rows("Holding").filter(**here, pod=charge.name, pod_uid=uid).first()
        seen = held or self.rows("Pod").filter(**here, name=charge.name, uid=uid).first()
        if seen and (node := self.node(charge.cluster_id, seen.node)):
            created = msgspec.convert(
                node["metadata"].get("creationTimestamp"), type(charge.held_since) | None
            )
            if created is None or created <= charge.held_since + SAME_MOMENT:
                return seen.node, self.unit(charge.cluster_id, seen.node, charge.resource)
        return "", gpus.of_resource(charge.resource, {})

    def workload_of(self, charge: Any) -> str:
        pods = self.rows("Pod").filter(cluster=charge.cluster_id, name=charge.name)
        pod = None if charge.closed_at else pods.filter(uid=charge.key.partition("/")[2]).first()
        owner = pod and (pod.cluster_id, pod.namespace, pod.owner_kind, pod.owner_name)
        return stable_id(*owner) if owner else ""

    def of_claim(self, charge: Any) -> tuple[str, gpus.Gpu | None]:
        """Holdings do not name their claim, so those that began with it must all be alike."""
        held = self.rows("Holding").filter(
            cluster=charge.cluster_id,
            namespace=charge.namespace,
            resource=charge.resource,
            since__range=(charge.held_since - SAME_MOMENT, charge.held_since + SAME_MOMENT),
        )
        places = set(held.values_list("place", flat=True))
        devices = list(self.rows("Device").filter(pk__in=places))
        units = {
            gpus.of_attributes(d.properties) if gpus.is_gpu(d.resource) else None for d in devices
        }
        if len(units) == 1 and len(devices) == len(places):
            return devices[0].node, units.pop()
        return "", gpus.of_resource(charge.resource, {})


def move_hours(apps: Any, schema_editor: Any) -> None:
    history = History(apps, schema_editor.connection.alias)
    accounts, records, charges = map(history.rows, ("Account", "UsageRecord", "Charge"))
    held = charges.filter(held_since__isnull=False, cluster__isnull=False)
    for ids in chunks(held.values_list("pk", flat=True)):
        named, new = {}, []
        for charge in charges.filter(pk__in=ids).select_related("team__parent", "cluster"):
            node, unit = (history.of_pod if charge.kind == "Pod" else history.of_claim)(charge)
            model, size = unit or ("", 0)
            names = {
                "team": charge.team.name,
                "cluster": charge.cluster.name,
                "namespace": charge.namespace,
                "resource": charge.resource,
                "model": model,
            }
            parent, pk = charge.team.parent, stable_id(*names.values())
            named[pk] = accounts.model(pk=pk, organisation=parent.name if parent else "", **names)
            record = records.model(
                account_id=pk,
                key=charge.key,
                workload=history.workload_of(charge),
                node_id=node and stable_id(charge.cluster.name, "nodes", node),
                amount=charge.amount,
                gpus=charge.amount * size,
                since=charge.held_since,
                until=charge.closed_at,
                unbooked_since=charge.held_since,
            )
            new.append(record)
        accounts.bulk_create(named.values(), ignore_conflicts=True)
        records.bulk_create(new)


def name_models(apps: Any, schema_editor: Any) -> None:
    rows = History(apps, schema_editor.connection.alias).rows
    for device in list(rows("Device").exclude(source="akri").only("resource", "properties")):
        if gpus.is_gpu(device.resource):
            model = gpus.of_attributes(device.properties).model
            rows("Holding").filter(place=device.pk).update(model=model)
    for resource in list(rows("Holding").values_list("resource", flat=True).distinct()):
        if gpus.is_gpu(resource):
            rows("Holding").filter(resource=resource, model="").update(model=gpus.UNKNOWN)
    # The Observer then rebuilds every node and pool, with their models.
    rows("Node").update(needs_rebuild=True)
    rows("SyncSource").filter(kind="resourceslices").update(cursor="")


class Migration(migrations.Migration):
    dependencies = [("devices", "0012_gpus_by_model")]

    operations = [
        migrations.RunPython(move_hours, migrations.RunPython.noop),
        migrations.RunPython(name_models, migrations.RunPython.noop),
    ]
