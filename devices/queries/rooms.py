"""The extender's view of a cluster, kept in memory for as long as each node's generation stands."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from django.utils import timezone

from devices.inventory.objects import MIRROR_OF, Pod
from devices.models import Node, Source
from devices.queries.facts import node_facts
from devices.queries.reading import CORE
from devices.simulations import scheduling
from devices.simulations.placing import Judgement, Room
from devices.topology.demand import demand_of

AT_ONCE = 100
MAX_KINDS_OF_POD = 64  # remembered for each node

T = TypeVar("T")


@dataclass
class _Entry:
    version: tuple[int, str]
    room: Room
    judged: dict[int, Judgement] = field(default_factory=dict)
    offered: dict[int, bool] = field(default_factory=dict)


class Rooms:
    """Some nodes at one moment. Pods with equal specs are judged once for each node."""

    def __init__(self, entries: dict[str, _Entry]) -> None:
        self._entries = entries

    def judge(self, pod: Pod) -> dict[str, Judgement]:
        kind = kind_of(pod)
        return {
            name: entry.judged.get(kind) or _keep(entry.judged, kind, entry.room.judge, pod)
            for name, entry in self._entries.items()
        }

    def offered_to(self, pod: Pod) -> "Rooms":
        """Those that the scheduler's own filters would let through, as far as we model them."""
        kind, demand = kind_of(pod), demand_of(pod.spec)

        def offers(entry: _Entry) -> bool:
            if (known := entry.offered.get(kind)) is not None:
                return known
            snapshot = entry.room.snapshot
            return _keep(
                entry.offered, kind, lambda p: not scheduling.objection(snapshot, p, demand), pod
            )

        return Rooms({name: entry for name, entry in self._entries.items() if offers(entry)})

    def generation(self, name: str) -> int:
        return self._entries[name].version[0]


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.entries: dict[str, _Entry] = {}


_caches: defaultdict[int, _Cache] = defaultdict(_Cache)


def rooms(cluster_id: int, names: Collection[str] | None = None) -> Rooms:
    """Those of the nodes that we know, which is none while the cluster is out of reach."""
    if not in_reach(cluster_id):
        return Rooms({})
    cache = _caches[cluster_id]
    with cache.lock:
        # Versions are read first, so an entry is never older than its version says.
        rows = Node.objects.filter(cluster=cluster_id).values_list("name", "generation", "digest")
        versions = {name: (generation, digest) for name, generation, digest in rows}
        entries = {name: e for name, e in cache.entries.items() if e.version == versions.get(name)}
        wanted = list(versions) if names is None else [name for name in names if name in versions]
        due = [name for name in wanted if name not in entries]
        for start in range(0, len(due), AT_ONCE):
            for name, facts in node_facts(cluster_id, due[start : start + AT_ONCE]).items():
                entries[name] = _Entry(versions[name], Room.of(facts))
        cache.entries = entries
    return Rooms({name: entries[name] for name in wanted if name in entries})


def in_reach(cluster_id: int) -> bool:
    now, sources = timezone.now(), Source.objects.filter(cluster=cluster_id, kind__in=CORE)
    return all(source.listed_at and source.is_current(now) for source in sources)


def kind_of(pod: Pod) -> int:
    """Equal for pods that every node treats alike."""
    return hash((msgspec.json.encode(pod.spec), MIRROR_OF in pod.metadata.annotations))


def _keep(known: dict[int, T], kind: int, work: Callable[[Pod], T], pod: Pod) -> T:
    if len(known) >= MAX_KINDS_OF_POD:
        known.clear()
    known[kind] = result = work(pod)
    return result
