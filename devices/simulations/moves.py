"""The search for the fewest moves: iterative deepening over which pods leave which nodes.

A pod that is evicted needs a place in turn, on any node, and may evict others to get it.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.simulations import scheduling
from devices.simulations.budgets import Budgets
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
    pass


Changed = dict[str, Snapshot]
Way = tuple[tuple[Tenant, ...], Snapshot]  # who leaves, and the node with the pod on it


class Search:
    """Nodes of which too little is known take no part. Nor does a verdict that is not sure."""

    def __init__(self, pod: Pod, snapshots: Iterable[Snapshot], budgets: Budgets) -> None:
        self._pod, self._budgets, self._effort = pod, budgets, 0
        self.fleet: dict[str, Snapshot] = {}
        self.exhaustive, self.protected = True, 0
        self._free: Counter[str] = Counter()
        nearest = heapq.nlargest(MAX_SOURCES + 1, self._survey(snapshots), key=self._nearness)
        self.exhaustive &= len(nearest) <= MAX_SOURCES
        self.whole = {each.node.metadata.name: each for each in nearest[:MAX_SOURCES]}
        self.fleet |= self.whole
        self._takers: dict[bytes, list[str]] = {}
        self._movers: dict[tuple[bytes, str], list[Tenant]] = {}
        self._ways: dict[tuple[bytes, str, int], list[Way]] = {}

    @property
    def lacking(self) -> str:
        """A resource of which all nodes together have too little free. Moves free nothing."""
        requests = demand_of(self._pod.spec).requests
        return (
            next((name for name, n in requests if n > self._free[name]), "") if self.fleet else ""
        )

    def fewest(self) -> list[Step]:
        """The pod's own step and then each move; empty if there is no plan."""
        for moves in range(0 if self.lacking else MAX_MOVES + 1):
            self._effort = EFFORT
            with suppress(_Spent):
                if steps := self._house((self._pod,), {}, (), moves):
                    return steps
                continue
            self.exhaustive = False
        return []

    def _survey(self, snapshots: Iterable[Snapshot]) -> Iterator[Snapshot]:
        """Note every node as a destination, and yield those that have pods to move."""
        for snapshot in (each for each in snapshots if not (each.missing or each.estimate)):
            self.fleet[snapshot.node.metadata.name] = snapshot.slim()
            self._free += Counter(dict(snapshot.allocatable)) - Counter(
                dict(snapshot.worlds[0].used)
            )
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
        return pod.owner[0] != "Pod" and constraints.is_movable(pod) and self._budgets.allow([pod])

    def _house(
        self, queue: tuple[Pod, ...], changed: Changed, away: tuple[Pod, ...], moves: int
    ) -> list[Step] | None:
        """Steps that place every pod in the queue, with at most that many further moves."""
        if not queue:
            return []
        pod, rest = queue[0], queue[1:]
        for name, (evicted, after) in self._options(_unbound(pod), changed, moves):
            self._spend(1)
            leaving = tuple(tenant.pod for tenant in evicted if tenant.pod)
            if self._budgets.allow(away + leaving):
                now = changed | {name: after}
                steps = self._house(rest + leaving, now, away + leaving, moves - len(leaving))
                if steps is not None:
                    return [Step(pod, name, evicted), *steps]
        return None

    def _options(self, pod: Pod, changed: Changed, moves: int) -> Iterator[tuple[str, Way]]:
        kind = msgspec.json.encode(pod.spec)
        if kind not in self._takers:
            self._takers[kind] = [name for name, each in self.fleet.items() if _fits(each, pod)]
        untouched = (name for name in self._takers[kind] if name not in changed)
        unlike = {self.fleet[name].key: name for name in islice(untouched, 10 * MAX_TAKERS)}
        for name in (*islice(unlike.values(), MAX_TAKERS), *changed):
            if _fits(snapshot := changed.get(name) or self.fleet[name], pod):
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
            if short <= freed and _fits(emptier := without(snapshot, leaving), pod):
                yield leaving, admit(emptier.slim(), pod).after

    def _in_the_way(self, snapshot: Snapshot, pod: Pod) -> list[Tenant]:
        """The pods whose leaving could help, lowest priority first; none if nothing would."""
        short = _shortfall(snapshot, pod)

        def share(tenant: Tenant) -> float:
            return sum(n / short[name] for name, n in tenant.requests if short[name])

        helpful = [t for t in snapshot.tenants if self._may_move(t) and (t.grants or share(t))]
        self._spend(REBUILD_EFFORT)
        if not (helpful and _fits(without(snapshot, helpful), pod)):
            return []
        self.exhaustive &= len(helpful) <= MAX_MOVABLE
        most = heapq.nlargest(MAX_MOVABLE, helpful, key=lambda t: (bool(t.grants), share(t)))
        return sorted(most, key=lambda tenant: tenant.pod.spec.priority if tenant.pod else 0)

    def _spend(self, effort: int) -> None:
        self._effort -= effort
        if self._effort < 0:
            raise _Spent


def _fits(snapshot: Snapshot, pod: Pod) -> bool:
    if scheduling.objection(snapshot, pod, demand_of(pod.spec)):
        return False
    return admit(snapshot, pod).verdict == ADMITTED


def _shortfall(snapshot: Snapshot, pod: Pod) -> Counter[str]:
    wanted = Counter(dict(demand_of(pod.spec).requests))
    over = wanted + Counter(dict(snapshot.worlds[0].used)) - Counter(dict(snapshot.allocatable))
    return Counter({name: amount for name, amount in over.items() if wanted[name]})


def _unbound(pod: Pod) -> Pod:
    return replace(pod, spec=replace(pod.spec, node_name=""))
