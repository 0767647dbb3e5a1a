"""The queue of objects whose derived rows must be rebuilt.

It is a table, so that a long backlog is worked off in short transactions and survives a crash.
"""

from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from devices.core import bulk, mirror
from devices.core.batch import Batch
from devices.inventory.events import Kind
from devices.models import Outdated
from devices.models.observed import stable_id
from devices.models.prepared import prepared
from devices.observe import instances, nodes, pools
from devices.observe.kinds import Dependent

AT_ONCE = 200
BRIEFLY = 40

# Each takes row ids with their keys, and returns what it outdates in turn, further down this list.
PROJECTIONS: dict[Kind, Callable[[Batch, dict[str, str]], Iterable[Dependent]]] = {
    Kind.SLICES: pools.project,
    Kind.NODES: nodes.project,
    Kind.INSTANCES: instances.project,
}


def mark(batch: Batch, dependents: Iterable[Dependent]) -> None:
    cluster = batch.cluster
    rows = [
        {"id": stable_id(cluster.name, kind, key), "kind": kind.value, "name": key}
        for kind, key in set(dependents)
    ]
    bulk.upsert(Outdated, rows, cluster_id=cluster.pk)


def rebuild(batch: Batch, *, briefly: bool = False) -> bool:
    """Work off a part of the queue, oldest first, and say whether more may be left."""
    limit = BRIEFLY if briefly else AT_ONCE
    more = False
    for kind, project in PROJECTIONS.items():
        if keys := dict(_due(batch.cluster.pk, kind.value, limit=limit)):
            mirror.delete(Outdated, keys)
            mark(batch, project(batch, keys))
            more |= len(keys) == limit
    return more


@prepared
def _due(cluster_id: int, kind: str, *, limit: int) -> QuerySet[Outdated, Any]:
    queue = Outdated.objects.filter(cluster=cluster_id, kind=kind, since__lte=Now())
    return queue.order_by("since").values_list("id", "name")[:limit]
