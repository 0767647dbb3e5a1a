"""Fills in what the first release knew, but did not keep in a column."""

import json
from typing import Any

from django.db import migrations


def remember_switches(apps: Any, editor: Any) -> None:
    alias = editor.connection.alias
    read_only = apps.get_model("devices", "Cluster").objects.using(alias).filter(allow_writes=False)
    read_only.update(auto_repair=False)
    entries = apps.get_model("devices", "AuditEntry").objects.using(alias)
    edits = entries.filter(action__in=["cluster.update", "cluster.replace_credential"])
    forbidden = {}
    for cluster, before, after in edits.order_by("pk").values_list("cluster", "before", "after"):
        if before["allow_writes"] != after["allow_writes"]:
            forbidden[cluster] = before["allow_writes"]
    read_only.filter(pk__in=[pk for pk in forbidden if forbidden[pk]]).update(writes_forbidden=True)


def pair_charges(apps: Any, editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("devices", model).objects.using(editor.connection.alias)

    for pod in rows("Workload").filter(body__contains='"extendedResourceClaimStatus"'):
        status = json.loads(pod.body).get("status", {}).get("extendedResourceClaimStatus", {})
        key, claim = f"{pod.cluster_id}/{pod.uid}", status.get("resourceClaimName", "")
        charges = rows("Charge").filter(cluster=pod.cluster_id, closed_at=None)
        charges.filter(key=key).update(via_claim=claim)
        charges.filter(kind="ResourceClaim", namespace=pod.namespace, name=claim).update(
            for_pod=key
        )


class Migration(migrations.Migration):
    dependencies = [("devices", "0005_ledgers_outlive_what_they_name")]

    operations = [migrations.RunPython(remember_switches), migrations.RunPython(pair_charges)]
