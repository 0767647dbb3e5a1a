"""The search for the fewest moves: iterative deepening over which pods leave which nodes.

A pod that is evicted needs a place in turn, on any node, and may evict others to get it.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from devices.inventory.objects import Pod
from devices.scheduler.candidate import Candidate, Judgement
from devices.scheduler.cluster import NodeInfo
from devices.scheduler.evictions import Replacements
from devices.scheduler.fleet import Fleet
from devices.scheduler.packing import are_independent
from devices.scheduler.terms import group_of
from devices.simulations.rules.budgets import Budgets
from devices.simulations.rules.commands import TAINT
from devices.topology import ADMITTED, constraints, largest_request
from devices.topology.demand import demand_of

MAX_MOVES = 8
MAX_SOURCES = 300  # nodes that pods may leave; only these are kept whole in memory
MAX_MOVABLE = 16  # pods on each of them
MAX_TAKERS = 8  # unlike nodes that are tried for a pod which fits as things are
EFFORT = 20_000  # for each number of moves
REBUILD_EFFORT = 5


class Seeker(NamedTuple):
    candidate: Candidate
    replaces: Pod | None = None  # None for a pod of the job itself


class Step(NamedTuple):
    seeker: Seeker
    judgement: Judgement
    evicted: tuple[Pod, ...] = ()  # from its node, to make room


class _Spent(Exception):
    """The effort allowed for one number of moves is used up."""


def can_be_steered(pod: Pod) -> bool:
    """Whether a plan's taints and cordons would keep it off a node."""
    return not any(
        constraints.tolerates(pod.spec.tolerations, t) for t in (TAINT, constraints.CORDON)
    )


class Search:
    """Only sure verdicts count. It leaves the fleet as it found it."""

    def __init__(
        self, fleet: Fleet, first: Candidate, nodes: Sequence[str], budgets: Budgets
    ) -> None:
        """Pods leave the nodes that are nearest to taking `first`."""
        self._fleet, self._nodes, self._budgets, self._effort = fleet, nodes, budgets, 0
        self._replacements = Replacements(fleet)
        occupied = [name for name in nodes if fleet.nodes[name].pods]
        nearest = heapq.nlargest(
            MAX_SOURCES, occupied, key=lambda name: self._nearness(first, name)
        )
        self.exhaustive = len(occupied) <= MAX_SOURCES  # no limit has cut the search short
        self._whole = {whole.name: whole for whole in fleet.cluster.read_nodes(nearest)}
        self._movable: dict[str, list[Pod]] = {}
        self._pinned: set[str] = set()  # the uids of pods with devices or pinned CPUs
        self.protected = 0  # those of them that may not move
        for name, whole in self._whole.items():
            tenants = [(t.pod, t) for t in whole.snapshot.tenants if t.pod]
            pinned = {
                pod.metadata.uid for pod, t in tenants if t.grants or pod.spec.resource_claims
            }
            self._movable[name] = [
                pod for pod, t in tenants if not t.assumed and self._may_move(pod)
            ]
            self._pinned |= pinned
            self.protected += len(pinned - {pod.metadata.uid for pod in self._movable[name]})
        self._emptier: dict[tuple[str, ...], NodeInfo] = {}
        self._movers: dict[tuple[Candidate, str], list[Pod]] = {}
        self._takers: dict[Candidate, list[str]] = {}
        self._steps: list[Step] = []
        self._places: Sequence[str] = ()
        self._holds: Callable[[list[Step]], bool] = bool

    def fewest(
        self,
        seated: Sequence[Step],
        rest: Sequence[Candidate],
        places: Sequence[str],
        holds: Callable[[list[Step]], bool],
    ) -> list[Step]:
        """The job's pods, on `places`, and then each move; empty if there is no plan.

        The `seated` are placed already. `holds` checks a whole plan.
        """
        self._places, self._holds = places, holds
        for moves in range(MAX_MOVES + 1):
            self._effort, self._steps = EFFORT, list(seated)
            try:
                with self._fleet.trial():
                    if self._house(tuple(map(Seeker, rest)), (), moves):
                        return self._steps
            except _Spent:
                self.exhaustive = False
        return []

    def _nearness(self, candidate: Candidate, name: str) -> tuple[bool, int]:
        devices = demand_of(candidate.pod.spec).whole.devices
        wanted, snapshot = (
            [n for n, count in devices if count] or ["cpu"],
            self._fleet.nodes[name].snapshot,
        )
        judgement = candidate.judge(name)
        hopeful = judgement.verdict == ADMITTED or not candidate.is_hopeless(judgement)
        return hopeful, sum(largest_request(snapshot, resource) or 0 for resource in wanted)

    def _may_move(self, pod: Pod) -> bool:
        if pod.metadata.deletion_timestamp or pod.owner[0] == "Pod":
            return False
        return constraints.is_movable(pod) and can_be_steered(pod) and self._budgets.allow([pod])

    def _house(self, queue: tuple[Seeker, ...], away: tuple[Pod, ...], moves: int) -> bool:
        """Whether every pod in the queue gets a place, with at most that many further moves."""
        if not queue:
            self._spend(len(self._nodes) // 10)
            return self._holds(self._steps)
        seeker, fleet = queue[0], self._fleet
        for name, leaving in self._options(seeker, moves):
            self._spend(REBUILD_EFFORT if leaving else 1)
            if not self._budgets.allow(away + leaving):
                continue
            mark = fleet.mark()
            if leaving:
                fleet.evict(self._without(name, leaving), leaving)
            if (judgement := seeker.candidate.judge(name)).verdict == ADMITTED:
                seeker.candidate.place(judgement)
                self._steps.append(Step(seeker, judgement, leaving))
                for order in _orders(
                    tuple(Seeker(self._replacements.of(pod), pod) for pod in leaving)
                ):
                    if self._house(queue[1:] + order, away + leaving, moves - len(leaving)):
                        return True
                self._steps.pop()
            fleet.undo(mark)
        return False

    def _options(self, seeker: Seeker, moves: int) -> Iterator[tuple[str, tuple[Pod, ...]]]:
        """The nodes that may take the pod: as they are, and then with more and more evicted."""
        candidate, allowed = seeker.candidate, set(self._nodes if seeker.replaces else self._places)
        touched = dict.fromkeys(step.judgement.node for step in self._steps)
        untouched: Iterator[str] = (
            n for n in self._fitting(candidate) if n in allowed and n not in touched
        )
        if are_independent([candidate]):
            loads = ((name, self._fleet.load(name)) for name in islice(untouched, 10 * MAX_TAKERS))
            untouched = iter(
                {(load.kubelet, *load.requested.items()): n for n, load in loads}.values()
            )
        yield from (
            (name, ()) for name in (*islice(untouched, MAX_TAKERS), *touched) if name in allowed
        )
        for size in range(1, moves + 1):
            for name in self._whole:
                if name in allowed and name not in touched:
                    yield from (
                        (name, leaving) for leaving in self._evictions(candidate, name, size)
                    )
            self._spend(len(self._whole) // 10)

    def _fitting(self, candidate: Candidate) -> list[str]:
        """What fits an independent pod changes only on the nodes that the plan touches."""
        if candidate not in self._takers or not are_independent([candidate]):
            self._spend(len(self._nodes) // 10)
            touched = {step.judgement.node for step in self._steps}
            self._takers[candidate] = [
                name
                for name in self._nodes
                if name in touched or candidate.judge(name).verdict == ADMITTED
            ]
        return self._takers[candidate]

    def _evictions(self, candidate: Candidate, name: str, size: int) -> Iterator[tuple[Pod, ...]]:
        if (candidate, name) not in self._movers:
            self._movers[candidate, name] = self._in_the_way(candidate, name)
        short = self._shortfall(candidate, name)
        for leaving in combinations(self._movers[candidate, name], size):
            self._spend(1)
            if short <= sum(
                (Counter(dict(demand_of(p.spec).requests)) for p in leaving), Counter[str]()
            ):
                yield leaving

    def _in_the_way(self, candidate: Candidate, name: str) -> list[Pod]:
        """The pods whose leaving could help, lowest priority first; none if nothing would."""
        short = self._shortfall(candidate, name)

        def share(pod: Pod) -> float:
            return sum(
                n / short[resource]
                for resource, n in demand_of(pod.spec).requests
                if short[resource]
            )

        def hinders(pod: Pod) -> bool:
            group, demand = group_of(pod), demand_of(pod.spec)
            ruled = candidate.affinity.keys_between(group) or any(
                s.counts(group) for s in candidate.spreads
            )
            return bool(ruled or demand.host_ports or pod.metadata.uid in self._pinned)

        helpful = [pod for pod in self._movable[name] if hinders(pod) or share(pod)]
        self._spend(REBUILD_EFFORT)
        if not helpful:
            return []
        with self._fleet.trial():
            self._fleet.evict(self._without(name, helpful), helpful)
            if candidate.judge(name).verdict != ADMITTED and not candidate.affinity.has_affinity:
                return []
        self.exhaustive &= len(helpful) <= MAX_MOVABLE
        most = heapq.nlargest(MAX_MOVABLE, helpful, key=lambda pod: (hinders(pod), share(pod)))
        return sorted(most, key=lambda pod: pod.spec.priority)

    def _shortfall(self, candidate: Candidate, name: str) -> Counter[str]:
        load, wanted = self._fleet.load(name), Counter(dict(candidate.demand_on(name).requests))
        over = wanted + Counter(load.requested) - Counter(load.allocatable)
        return Counter({resource: amount for resource, amount in over.items() if wanted[resource]})

    def _without(self, name: str, leaving: Sequence[Pod]) -> NodeInfo:
        key = name, *(pod.metadata.uid for pod in leaving)
        if key not in self._emptier:
            self._emptier[key] = NodeInfo.of(
                self._whole[name].without(leaving), self._fleet.nodes[name].idle
            )
        return self._emptier[key]

    def _spend(self, effort: int) -> None:
        self._effort -= effort
        if self._effort < 0:
            raise _Spent


def _orders(seekers: tuple[Seeker, ...]) -> Iterator[tuple[Seeker, ...]]:
    """Each order that differs by more than swapping equal pods.

    A kubelet gives a pod the first NUMA node that has room, which a later pod may have needed.
    """
    if not seekers:
        yield ()
    kinds = [seeker.candidate for seeker in seekers]
    for first in dict.fromkeys(map(kinds.index, kinds)):
        for rest in _orders(seekers[:first] + seekers[first + 1 :]):
            yield seekers[first], *rest
