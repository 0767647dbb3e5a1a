"""The search for the fewest moves: iterative deepening over which pods leave which nodes.

A pod that is evicted needs a place in turn, on any node, and may evict others to get it.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import msgspec

from devices.inventory.objects import Pod
from devices.scheduler import filters as scheduling
from devices.scheduler import unmodelled
from devices.scheduler.unmodelled import Surroundings
from devices.simulations.rules.budgets import Budgets
from devices.topology import (
    ADMITTED,
    Snapshot,
    Tenant,
    admit,
    constraints,
    largest_request,
    without,
)
from devices.topology.demand import demand_of

MAX_MOVES = 8
MAX_REPLICAS = 64  # that do not fit as things are
MAX_SOURCES = 300  # nodes that pods may leave; only these are kept whole in memory
MAX_MOVABLE = 16  # pods on each of them
MAX_TAKERS = 8  # unlike nodes that are tried for a pod which fits as things are
EFFORT = 20_000  # for each number of moves
REBUILD_EFFORT = 5


class Step(NamedTuple):
    pod: Pod
    node: str
    evicted: tuple[Tenant, ...] = ()  # from that node, to make room


class _Spent(Exception):
    """The effort allowed for one number of moves is used up."""


Changed = dict[str, Snapshot]  # by name, the nodes that the steps so far have touched
Way = tuple[tuple[Tenant, ...], Snapshot]  # who leaves, and the node with the pod on it


class Search:
    """Nodes of which too little is known take no part. Nor does a verdict that is not sure."""

    def __init__(
        self, pod: Pod, snapshots: Iterable[Snapshot], budgets: Budgets, around: Surroundings
    ) -> None:
        self._pod, self._budgets, self._around, self._effort = pod, budgets, around, 0
        self.fleet: dict[str, Snapshot] = {}
        self.exhaustive = True  # no limit has cut the search short
        self.protected = 0  # pods with devices or pinned CPUs that may not move
        self.unknown = 0  # nodes that take no part
        self.unmodelled: dict[str, None] = {}  # what kept a node from being tried
        self._free: Counter[str] = Counter()
        nearest = heapq.nlargest(MAX_SOURCES + 1, self._survey(snapshots), key=self._nearness)
        self.exhaustive &= len(nearest) <= MAX_SOURCES
        self.whole = {each.node.metadata.name: each for each in nearest[:MAX_SOURCES]}
        self.fleet |= self.whole
        # Remembered by a pod's kind, and then by node and number of pods that leave it.
        self._takers: dict[bytes, list[str]] = {}
        self._movers: dict[tuple[bytes, str], list[Tenant]] = {}
        self._ways: dict[tuple[bytes, str, int], list[Way]] = {}

    def lacking(self, replicas: int) -> str:
        """A resource of which all nodes together have too little free. Moves free nothing."""
        requests = demand_of(self._pod.spec).requests
        return next((name for name, n in requests if n * replicas > self._free[name]), "")

    def fewest(self, replicas: int) -> list[Step]:
        """A step for each replica and then each move; empty if there is no plan."""
        if self.lacking(replicas):
            return []
        # No pod leaves a node that has taken one, which could make room for a second replica.
        self.exhaustive &= replicas == 1
        if replicas > MAX_REPLICAS:
            return []
        for moves in range(MAX_MOVES + 1):
            self._effort = EFFORT
            try:
                if steps := self._house((self._pod,) * replicas, {}, (), moves):
                    return steps
            except _Spent:
                self.exhaustive = False
        return []

    def _survey(self, snapshots: Iterable[Snapshot]) -> Iterator[Snapshot]:
        """Note every node as a destination, and yield those that have pods to move."""
        for snapshot in snapshots:
            if snapshot.missing or snapshot.estimate:
                self.unknown += 1
                continue
            self.fleet[snapshot.node.metadata.name] = snapshot.slim()
            self._free += _free(snapshot)
            movable = [self._may_move(tenant) for tenant in snapshot.tenants]
            pairs = zip(snapshot.tenants, movable, strict=True)
            self.protected += sum(bool(tenant.grants) and not free for tenant, free in pairs)
            if any(movable):
                yield snapshot

    def _nearness(self, snapshot: Snapshot) -> tuple[bool, int]:
        spec = self._pod.spec
        wanted = [name for name, count in demand_of(spec).whole.devices if count] or ["cpu"]
        eligible = not constraints.scheduler_objection(spec, snapshot.node)
        return eligible, sum(largest_request(snapshot, name) or 0 for name in wanted)

    def _may_move(self, tenant: Tenant) -> bool:
        pod = tenant.pod
        if pod is None or tenant.assumed or pod.metadata.deletion_timestamp:
            return False
        if unmodelled.of_pod(pod.spec):  # We could not tell where it may go.
            return False
        return pod.owner[0] != "Pod" and constraints.is_movable(pod) and self._budgets.allow([pod])

    def _house(
        self, queue: tuple[Pod, ...], changed: Changed, away: tuple[Pod, ...], moves: int
    ) -> list[Step] | None:
        """Steps that place every pod in the queue, with at most that many further moves."""
        if not queue:
            return []
        pod, rest = queue[0], queue[1:]
        for name, (evicted, after) in self._options(pod, changed, moves):
            self._spend(1)
            leaving = tuple(scheduling.unbound(tenant.pod) for tenant in evicted if tenant.pod)
            if not self._budgets.allow(away + leaving):
                continue
            now = changed | {name: after}
            for order in _orders(leaving):
                steps = self._house(rest + order, now, away + leaving, moves - len(leaving))
                if steps is not None:
                    return [Step(pod, name, evicted), *steps]
        return None

    def _options(self, pod: Pod, changed: Changed, moves: int) -> Iterator[tuple[str, Way]]:
        """The nodes that would take the pod: as they are, and then with more and more evicted."""
        kind = _kind(pod)
        if kind not in self._takers:
            self._takers[kind] = [
                name for name, each in self.fleet.items() if self._fits(each, pod)
            ]
        untouched = (name for name in self._takers[kind] if name not in changed)
        unlike = {self.fleet[name].key: name for name in islice(untouched, 10 * MAX_TAKERS)}
        for name in (*islice(unlike.values(), MAX_TAKERS), *changed):
            if self._fits(snapshot := changed.get(name) or self.fleet[name], pod):
                yield name, ((), admit(snapshot, pod).after)
        for size in range(1, moves + 1):
            for name in self.whole:
                if name not in changed:
                    if (kind, name, size) not in self._ways:
                        self._ways[kind, name, size] = list(self._evictions(pod, kind, name, size))
                    yield from ((name, way) for way in self._ways[kind, name, size])
            self._spend(len(self.whole) // 10)

    def _evictions(self, pod: Pod, kind: bytes, name: str, size: int) -> Iterator[Way]:
        snapshot = self.whole[name]
        if (kind, name) not in self._movers:
            self._movers[kind, name] = self._in_the_way(snapshot, pod)
        short = _shortfall(snapshot, pod)
        for leaving in combinations(self._movers[kind, name], size):
            freed = sum((Counter(dict(tenant.requests)) for tenant in leaving), Counter[str]())
            self._spend(REBUILD_EFFORT if short <= freed else 1)
            if short <= freed and self._fits(emptier := without(snapshot, leaving), pod):
                yield leaving, admit(emptier.slim(), pod).after

    def _in_the_way(self, snapshot: Snapshot, pod: Pod) -> list[Tenant]:
        """The pods whose leaving could help, lowest priority first; none if nothing would."""
        short = _shortfall(snapshot, pod)

        def share(tenant: Tenant) -> float:
            return sum(n / short[name] for name, n in tenant.requests if short[name])

        helpful = [t for t in snapshot.tenants if self._may_move(t) and (t.grants or share(t))]
        self._spend(REBUILD_EFFORT)
        if not (helpful and self._fits(without(snapshot, helpful), pod)):
            return []
        self.exhaustive &= len(helpful) <= MAX_MOVABLE
        most = heapq.nlargest(MAX_MOVABLE, helpful, key=lambda t: (bool(t.grants), share(t)))
        return sorted(most, key=lambda tenant: tenant.pod.spec.priority if tenant.pod else 0)

    def _fits(self, snapshot: Snapshot, pod: Pod) -> bool:
        if scheduling.objection(snapshot, pod, demand_of(pod.spec)):
            return False
        if doubts := self._around.unmodelled(pod, snapshot.node):
            self.unmodelled |= dict.fromkeys(doubts)
            return False
        return admit(snapshot, pod).verdict == ADMITTED

    def _spend(self, effort: int) -> None:
        self._effort -= effort
        if self._effort < 0:
            raise _Spent


def _kind(pod: Pod) -> bytes:
    # Other pods' anti-affinity goes by namespace and labels.
    return msgspec.json.encode((pod.spec, pod.metadata.namespace, pod.metadata.labels))


def _orders(pods: tuple[Pod, ...]) -> Iterator[tuple[Pod, ...]]:
    """Each order that differs by more than swapping equal pods.

    A kubelet gives a pod the first NUMA node that has room, which a later pod may have needed.
    """
    if not pods:
        yield ()
    kinds = [pod.spec for pod in pods]
    for first in dict.fromkeys(map(kinds.index, kinds)):
        for rest in _orders(pods[:first] + pods[first + 1 :]):
            yield pods[first], *rest


def _free(snapshot: Snapshot) -> Counter[str]:
    return Counter(dict(snapshot.allocatable)) - Counter(dict(snapshot.used))


def _shortfall(snapshot: Snapshot, pod: Pod) -> Counter[str]:
    wanted = Counter(dict(demand_of(pod.spec).requests))
    over = wanted + Counter(dict(snapshot.used)) - Counter(dict(snapshot.allocatable))
    return Counter({name: amount for name, amount in over.items() if wanted[name]})
