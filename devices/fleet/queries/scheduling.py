"""A stored cluster as the scheduler's rules take it. It names every pod: mask what is shown.

Reading 5,000 nodes takes seconds, so a process remembers what it has read, and reads again only
the nodes and objects whose version has changed.
"""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from django.db.models import QuerySet

from devices import models
from devices.chunks import chunks
from devices.core.reading import Reading
from devices.fleet.queries.akri_slots import akri_devices
from devices.fleet.queries.snapshots import OUT_OF_REACH, whole_nodes
from devices.inventory import dra
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models.observed import SchedulingObject
from devices.scheduler.cluster import Cluster, NodeInfo
from devices.sources.dra.pools import Pool, pools_of

T = TypeVar("T")

KEPT_FOR = 900  # seconds since a cluster was last asked about

_KINDS = {shape: kind for kind, shape in OPTIONAL_KINDS.items()}
_OWN_TABLES: dict[type, tuple[Kind, Any]] = {
    dra.DeviceClass: (Kind.CLASSES, models.DeviceClass),
    dra.ResourceClaim: (Kind.RESOURCE_CLAIMS, models.ResourceClaim),
    dra.ResourceSlice: (Kind.SLICES, models.ResourceSlice),
}

Progress = Callable[[int, int], None]  # nodes done, and nodes in all


@dataclass
class _Memory:
    nodes: dict[str, tuple[Hashable, NodeInfo]] = field(default_factory=dict)
    # By kind, and then by id and digest.
    objects: dict[type, dict[tuple[str, str], Any]] = field(default_factory=dict)
    pools: list[Pool] = field(default_factory=list)
    used_at: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_memories: dict[int, _Memory] = {}


def stored_cluster(
    reading: Reading, cluster_id: int, progress: Progress = lambda *_: None
) -> Cluster:
    memory = _memory(cluster_id)
    read = partial(_objects, reading, cluster_id, memory)

    def read_pools() -> list[Pool] | None:
        slices, claims = read(dra.ResourceSlice), read(dra.ResourceClaim)
        if slices is None or claims is None:
            return None
        pools = memory.pools = pools_of(slices, claims, memory.pools)
        return pools

    with memory.lock:  # A second simulation waits, and then finds the nodes read.
        nodes = _nodes(reading, cluster_id, memory, progress)
    return Cluster(
        nodes,
        read,
        read_pools,
        partial(whole_nodes, reading, cluster_id),
        _nominated(cluster_id),
        partial(akri_devices, cluster_id),
        doubt=OUT_OF_REACH if reading.lapses(cluster_id) else "",
    )


def served_by_dra(cluster_id: int) -> frozenset[str]:
    """The extended resources that DeviceClasses serve, on nodes where no plugin does."""
    classes = [row.parsed for row in models.DeviceClass.objects.filter(cluster=cluster_id)]
    names = {each.spec.extended_resource_name for each in classes} - {""}
    return frozenset(names | {dra.CLASS_PREFIX + each.metadata.name for each in classes})


def stored_objects(reading: Reading, cluster_id: int, shape: type[T]) -> list[T] | None:
    """All of one kind, without the cost of reading the nodes. None if they cannot be read."""
    return _objects(reading, cluster_id, _memory(cluster_id), shape)


def _memory(cluster_id: int) -> _Memory:
    memory = _memories.setdefault(cluster_id, _Memory())
    memory.used_at = time.monotonic()
    forget_unused()
    return memory


def forget_unused() -> None:
    for key, memory in list(_memories.items()):
        if time.monotonic() - memory.used_at > KEPT_FOR:
            _memories.pop(key, None)


def forget() -> None:
    """Drop all that this process remembers."""
    _memories.clear()


def _nodes(
    reading: Reading, cluster_id: int, memory: _Memory, progress: Progress
) -> dict[str, NodeInfo]:
    # Versions are read first, so an entry is never older than its version says.
    trusted = not reading.lapses(cluster_id), not reading.lapses(cluster_id, [Kind.TOPOLOGIES])
    rows = models.Node.objects.filter(cluster=cluster_id).values_list(
        "name", "generation", "digest"
    )
    versions = {name: (*version, trusted) for name, *version in sorted(rows)}
    known = memory.nodes = {
        n: entry for n, entry in memory.nodes.items() if entry[0] == versions.get(n)
    }
    for whole in whole_nodes(reading, cluster_id, [name for name in versions if name not in known]):
        known[whole.name] = versions[whole.name], NodeInfo.of(whole)
        progress(len(known), len(versions))
    return {name: known[name][1] for name in versions if name in known}


def _objects(reading: Reading, cluster_id: int, memory: _Memory, shape: type) -> list[Any] | None:
    rows: QuerySet
    if shape in _OWN_TABLES:
        kind, model = _OWN_TABLES[shape]
        rows = model.objects.filter(cluster=cluster_id)
    else:
        kind = _KINDS[shape]
        rows = SchedulingObject.objects.filter(cluster=cluster_id, kind=kind)
    # In a cluster that is out of reach every verdict is in doubt, and says that. But a kind that
    # was never read must not pass for empty.
    lapses = reading.lapses(cluster_id, [kind])
    if None in lapses or (lapses and not reading.lapses(cluster_id)):
        return None
    known, versions = memory.objects.get(shape, {}), list(rows.values_list("id", "digest"))
    current = {version: known[version] for version in versions if version in known}
    for ids in chunks([version[0] for version in versions if version not in known]):
        current |= {
            (row.pk, row.digest): row.parsed for row in rows.model.objects.filter(pk__in=ids)
        }
    memory.objects[shape] = current
    return list(current.values())


def _nominated(cluster_id: int) -> list[Pod]:
    waiting = models.Pod.objects.filter(cluster=cluster_id, node="", finished=False)
    return [row.parsed for row in waiting.filter(body__contains='"nominatedNodeName"')]
