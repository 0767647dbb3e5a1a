"""The extender's view of a cluster, kept in memory for as long as each node's generation stands."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeVar

import msgspec
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from devices.chunks import chunks
from devices.claims.rules import Judgement, NodeView
from devices.core.reading import CORE, are_current
from devices.fleet.queries.akri_slots import slots_for
from devices.fleet.queries.facts import node_facts
from devices.inventory.objects import MIRROR_OF, Pod
from devices.models import Node
from devices.models.prepared import prepared
from devices.scheduler import filters as scheduling
from devices.text.wording import sentence
from devices.topology.demand import demand_of

AT_ONCE = 100
MAX_KINDS_OF_POD = 64  # remembered for each node
# So many bindings in a cluster, within so many seconds, are a burst.
BURST_BINDINGS, BURST_SECONDS = 10, 2
MAX_AGE_IN_BURST = 0.5  # seconds

T = TypeVar("T")
Version = tuple[int, str]  # a generation, and the digest that tells a Node from its namesake


@dataclass
class _Entry:
    version: Version
    view: NodeView
    judged: dict[int, Judgement] = field(default_factory=dict)
    offered: dict[int, bool] = field(default_factory=dict)


class NodeViews:
    """Some nodes at one moment. Pods with equal specs are judged once for each node."""

    def __init__(self, cluster_id: int, entries: dict[str, _Entry]) -> None:
        self._cluster_id, self._entries = cluster_id, entries

    def judge(self, pod: Pod) -> dict[str, Judgement]:
        kind = kind_of(pod)
        judged = {
            name: entry.judged.get(kind) or _keep(entry.judged, kind, entry.view.judge, pod)
            for name, entry in self._entries.items()
        }
        # Akri's bookings change without any node's generation, so they are read each time.
        if judged and (slots := slots_for(self._cluster_id, [pod])):
            wanted = slots.among(demand_of(pod.spec).requests)
            for name, each in judged.items():
                if not each.refuses and (reason := slots.book(name, wanted)[0]) and reason.sure:
                    judged[name] = Judgement(sentence(reason.text))
        return judged

    def offered_to(self, pod: Pod, by_dra: frozenset[str]) -> "NodeViews":
        """Those that the scheduler's own filters would let through, as far as we model them."""
        kind, demand = hash((kind_of(pod), by_dra)), demand_of(pod.spec)

        def offers(entry: _Entry) -> bool:
            if (known := entry.offered.get(kind)) is not None:
                return known
            snapshot = entry.view.snapshot
            return _keep(
                entry.offered,
                kind,
                lambda p: not scheduling.objection(snapshot, p, demand, by_dra),
                pod,
            )

        offered = {name: entry for name, entry in self._entries.items() if offers(entry)}
        return NodeViews(self._cluster_id, offered)

    def generation(self, name: str) -> int:
        return self._entries[name].version[0]


@dataclass
class _Cache:
    entries: dict[str, _Entry] = field(default_factory=dict)
    versions: dict[str, Version] = field(default_factory=dict)
    checked_at: float = -inf
    bound_at: deque[float] = field(default_factory=lambda: deque(maxlen=BURST_BINDINGS))
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def in_burst(self) -> bool:
        latest = self.bound_at
        return len(latest) == BURST_BINDINGS and time.monotonic() - latest[0] < BURST_SECONDS


_caches: defaultdict[int, _Cache] = defaultdict(_Cache)


def node_views(
    cluster_id: int, names: Collection[str] | None = None, *, max_age: float = 0
) -> NodeViews:
    """Those of the nodes that we know, which is none while the cluster is out of reach.

    With `max_age`, changes of the last so many seconds may be missing, except those `remember`ed.
    """
    cache = _caches[cluster_id]
    with cache.lock:
        if time.monotonic() - cache.checked_at >= max_age:
            # Versions are read first, so an entry is never older than its version says.
            cache.versions = _versions(cluster_id)
            for name, entry in list(cache.entries.items()):
                if entry.version != cache.versions.get(name):
                    cache.entries.pop(name, None)
            cache.checked_at = time.monotonic()
        wanted = [
            name for name in (cache.versions if names is None else names) if name in cache.versions
        ]
        due = [name for name in wanted if name not in cache.entries]
        for some in chunks(due, AT_ONCE):
            for name, facts in node_facts(cluster_id, some).items():
                cache.entries[name] = _Entry(cache.versions[name], NodeView.of(facts))
        known = {name: cache.entries[name] for name in wanted if name in cache.entries}
        return NodeViews(cluster_id, known)


def note_binding(cluster_id: int) -> None:
    _caches[cluster_id].bound_at.append(time.monotonic())


def tolerable_age(cluster_id: int) -> float:
    """In a burst, nodes change faster than they can be read again. Bind checks afresh anyway."""
    return MAX_AGE_IN_BURST if _caches[cluster_id].in_burst else 0


def in_burst() -> list[int]:
    """The clusters in which this process is binding a burst of pods."""
    return [pk for pk, cache in list(_caches.items()) if cache.in_burst]


def view_of(cluster_id: int, name: str) -> tuple[Version, NodeView] | None:
    """One node as it is now, if we know it."""
    version = _versions(cluster_id, name).get(name)
    entry = _caches[cluster_id].entries.get(name)
    if entry and entry.version == version:
        return entry.version, entry.view
    facts = version and node_facts(cluster_id, [name]).get(name)
    return (version, NodeView.of(facts)) if version and facts else None


def is_known(cluster_id: int, name: str) -> bool:
    return name in _caches[cluster_id].versions or bool(_nodes(cluster_id, name, every=False))


def remember(cluster_id: int, name: str, version: Version, view: NodeView) -> None:
    """Cache the version of a node that the caller has just committed."""
    _caches[cluster_id].entries[name] = _Entry(version, view)


def _versions(cluster_id: int, only: str = "") -> dict[str, Version]:
    rows = _nodes(cluster_id, only, every=not only) if in_reach(cluster_id) else []
    return {name: (generation, digest) for name, generation, digest in rows}


@prepared
def _nodes(cluster_id: int, name: str, *, every: bool) -> QuerySet[Node, Any]:
    nodes = Node.objects.filter(cluster=cluster_id)
    return (nodes if every else nodes.filter(name=name)).values_list("name", "generation", "digest")


def in_reach(cluster_id: int) -> bool:
    return are_current(cluster_id, CORE, timezone.now())


def kind_of(pod: Pod) -> int:
    """Equal for pods that every node treats alike."""
    spec = replace(pod.spec, volumes=())  # A StatefulSet's pods differ in their claims' names.
    return hash((msgspec.json.encode(spec), MIRROR_OF in pod.metadata.annotations))


def _keep(known: dict[int, T], kind: int, work: Callable[[Pod], T], pod: Pod) -> T:
    if len(known) >= MAX_KINDS_OF_POD:
        known.clear()
    known[kind] = result = work(pod)
    return result
