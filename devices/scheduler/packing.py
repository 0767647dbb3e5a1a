"""Placing many pods together. That is bin packing.

A placement that was found proves that they fit. Only a bound, or a search that has tried
everything, proves that they do not.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement
from devices.topology import ADMITTED, REFUSED

MAX_JUDGED = 50_000  # by the search, once the first attempts have failed
MAX_SEARCHED = 200  # pods; a larger job gets only the first attempts


class Role(NamedTuple):
    candidate: Candidate
    count: int  # type: ignore[assignment]


class Packing(NamedTuple):
    fits: bool | None
    placements: Sequence[tuple[Role, Judgement]] = ()
    doubtful: bool = False  # they might fit, on nodes that cannot be judged


class _Spent(Exception):
    """The search has used up its effort."""


def pack(roles: Sequence[Role], domains: Sequence[Sequence[str]]) -> Packing:
    """All the pods on the nodes of one of the domains. It leaves the fleet as it found it."""
    roles = sorted((role for role in roles if role.count), key=hardest_first)
    if not roles:
        return Packing(True)
    sure = _Search(roles, surely=True)
    found = sure.across(domains)
    if found.fits or not sure.met_doubt:
        return found
    hopeful = _Search(roles, surely=False).across(domains)
    return hopeful if hopeful.fits is False else Packing(None, doubtful=bool(hopeful.fits))


def fill(
    candidate: Candidate, nodes: Sequence[str], most: int, *, surely: bool = True
) -> list[Judgement]:
    """Place replicas until there are `most`, or no node takes another."""
    # Nodes in the same spread domains wait in one queue, and the queues take turns.
    queues: dict[tuple[str | None, ...], deque[str]] = {}
    for name in nodes:
        labels = candidate.fleet.nodes[name].node.metadata.labels
        queues.setdefault(tuple(labels.get(s.key) for s in candidate.spreads), deque()).append(name)
    turns, placed = _interleaved(queues), list[Judgement]()
    while turns and len(placed) < most:
        before = len(placed)
        for queue in turns:
            if len(placed) < most and (judgement := _first(candidate, queue, surely)):
                candidate.place(judgement)
                placed.append(judgement)
        turns = [queue for queue in turns if queue] if len(placed) > before else []
    return placed


def are_independent(candidates: Sequence[Candidate]) -> bool:
    """Whether such a pod changes nothing for the next but its node's totals and kubelet."""
    return not any(_links(each, candidates) or _takes_devices(each) for each in candidates)


def is_local(candidate: Candidate) -> bool:
    """Whether a replica changes nothing for the next on any other node."""
    if _links(candidate, [candidate]):
        return False
    shared = candidate.fleet.claims.devices.shared() if _takes_devices(candidate) else ()
    return not any(map(candidate.claims.may_take, shared))


def _first(candidate: Candidate, queue: deque[str], surely: bool) -> Judgement | None:
    """Drops the nodes that will take no more. A spread constraint may relent, so it drops none."""
    while queue:
        judgement = candidate.judge(queue[0])
        if _takes(judgement, surely):
            return judgement
        if (why := judgement.reason) and why.check == reasons.SPREAD and not why.lasting:
            return None
        queue.popleft()
    return None


def _interleaved(queues: dict[tuple[str | None, ...], deque[str]]) -> list[deque[str]]:
    """So that neighbours differ in the constraint with the fewest domains, such as the zone."""
    columns = [set(column) for column in zip(*queues, strict=True)]
    if len(columns) < 2:
        return list(queues.values())
    coarsest = min(range(len(columns)), key=lambda index: len(columns[index]))
    lanes: dict[str | None, list[deque[str]]] = {}
    for key, queue in queues.items():
        lanes.setdefault(key[coarsest], []).append(queue)
    return [queue for row in zip_longest(*lanes.values()) for queue in row if queue]


def _takes(judgement: Judgement, surely: bool) -> bool:
    return judgement.verdict == ADMITTED if surely else judgement.verdict != REFUSED


def _takes_devices(candidate: Candidate) -> bool:
    return bool(candidate.claims.wanted or candidate.claims.served)


def _links(candidate: Candidate, others: Sequence[Candidate]) -> set[tuple[str, str]]:
    """The ways in which the others' pods bear on this one, beyond taking room on its node."""
    found = {("slots", name) for name, _ in candidate.slots}
    found |= {("volume", name) for _, name in candidate.volumes.exclusive}
    found |= {("claim", claim.title) for claim in candidate.claims.wanted if claim.name}
    found |= {("nominated", "")} if candidate.fleet.nominated else set()
    for other in others:
        found |= {("affinity", key) for key in candidate.affinity.keys_between(other.group)}
        found |= {("spread", each.key) for each in candidate.spreads if each.counts(other.group)}
    return found


def hardest_first(role: Role) -> tuple[int, ...]:
    """A pod that wants to be near others goes after them."""
    candidate = role.candidate
    requests = candidate.pod.spec.requests()
    devices = sum(n for name, n in requests.items() if "/" in name) + len(candidate.claims.wanted)
    follows = candidate.affinity.has_affinity and not candidate.affinity.attracts_itself
    return follows, -devices, -requests.get("cpu", 0), -requests.get("memory", 0)


class _Search:
    def __init__(self, roles: Sequence[Role], *, surely: bool) -> None:
        self._roles, self._surely, self._effort = roles, surely, MAX_JUDGED
        self._fleet, everyone = roles[0].candidate.fleet, [role.candidate for role in roles]
        self._alike = are_independent(everyone)
        self._path: list[tuple[Role, Judgement]] = []
        self._tried: set[Hashable] = set()
        self.met_doubt = False

    def across(self, domains: Sequence[Sequence[str]]) -> Packing:
        for nodes in domains:
            with self._fleet.trial():
                if placements := self._greedy(self._roles, nodes):
                    return Packing(True, placements)
        proven = True
        for nodes in domains:
            with self._fleet.trial():
                found = self._thorough(nodes)
            if found.fits:
                return found
            proven &= found.fits is False
        return Packing(False if proven else None)

    def _greedy(self, roles: Sequence[Role], nodes: Sequence[str]) -> list[tuple[Role, Judgement]]:
        placements = []
        for role in roles:
            placed = fill(role.candidate, nodes, role.count, surely=self._surely)
            if len(placed) < role.count:
                return []
            placements += [(role, judgement) for judgement in placed]
        return placements

    def _thorough(self, nodes: Sequence[str]) -> Packing:
        usable = [self._usable(role, nodes) for role in self._roles]
        if any(map(self._lacks_room, self._roles, usable)) or self._lacks_totals(usable):
            return Packing(False)
        # The roles with the fewest nodes to choose from may have lost them to the others.
        pairs = sorted(zip(self._roles, usable, strict=True), key=lambda pair: len(pair[1]))
        with self._fleet.trial():
            if placements := self._greedy([role for role, _ in pairs], nodes):
                return Packing(True, placements)
        if sum(role.count for role in self._roles) > MAX_SEARCHED:
            return Packing(None)
        self._path, self._tried = [], set()
        try:
            found = self._descend(tuple(role.count for role in self._roles), usable)
        except _Spent:
            return Packing(None)
        return Packing(found, self._path)

    def _usable(self, role: Role, nodes: Sequence[str]) -> dict[str, Judgement]:
        """The nodes that take it now, and those that may once other pods have been placed."""
        usable, attracted = {}, role.candidate.affinity.has_affinity
        relenting = (reasons.SPREAD, reasons.AFFINITY) if attracted else (reasons.SPREAD,)
        for judgement in map(role.candidate.judge, nodes):
            why = judgement.reason
            self.met_doubt |= judgement.verdict not in (ADMITTED, REFUSED)
            if _takes(judgement, self._surely) or (
                why and not why.lasting and why.check in relenting
            ):
                usable[judgement.node] = judgement
        return usable

    def _lacks_room(self, role: Role, usable: dict[str, Judgement]) -> bool:
        candidate = role.candidate
        if sum(candidate.room(each, surely=False) for each in usable.values()) < role.count:
            return True
        if not self._is_monotone(candidate):
            return False
        with self._fleet.trial():
            placed = len(fill(candidate, list(usable), role.count, surely=self._surely))
            if placed < role.count:  # A later replica may be in doubt where the first was not.
                later = (candidate.judge(name).verdict for name in usable)
                self.met_doubt |= any(each not in (ADMITTED, REFUSED) for each in later)
        return placed < role.count

    def _is_monotone(self, candidate: Candidate) -> bool:
        """Whether no choice of nodes places more replicas than `fill` does by itself."""
        others = [role.candidate for role in self._roles if role.candidate is not candidate]
        helped = any(kind == "spread" for kind, _ in _links(candidate, others))
        links = _links(candidate, [candidate]) - {("nominated", "")}
        if helped or candidate.affinity.has_affinity or any(kind == "claim" for kind, _ in links):
            return False
        links = {
            (kind, key) for kind, key in links if kind != "affinity" or not self._is_unique(key)
        }
        # Two links, such as two devices that different sets of nodes share, need a better choice.
        shared = len(self._fleet.slots.serving(candidate.slots))
        if _takes_devices(candidate):
            shared += sum(map(candidate.claims.may_take, self._fleet.claims.devices.shared()))
        return shared + sum(kind != "slots" for kind, _ in links) <= 1

    def _is_unique(self, key: str) -> bool:
        values = Counter(info.node.metadata.labels.get(key) for info in self._fleet.nodes.values())
        return all(count == 1 for value, count in values.items() if value is not None)

    def _lacks_totals(self, usable: Sequence[dict[str, Judgement]]) -> bool:
        wanted: Counter[str] = Counter()
        nodes: dict[str, set[str]] = {}
        for role, judged in zip(self._roles, usable, strict=True):
            for name, amount in role.candidate.pod.spec.requests().items():
                if name not in role.candidate.by_dra:
                    wanted[name] += amount * role.count
                    nodes.setdefault(name, set()).update(judged)
        return any(n > self._fleet.free(name, nodes[name]) for name, n in wanted.items())

    def _descend(self, left: tuple[int, ...], usable: Sequence[dict[str, Judgement]]) -> bool:
        """Any pod may come next: a kubelet, and a spread constraint, care about the order."""
        if not any(left):
            return True
        touched = {judgement.node for _, judgement in self._path}
        state = left, frozenset(Counter(self._likeness(name, usable) for name in touched).items())
        if state in self._tried:
            return False
        self._tried.add(state)
        for index, role in enumerate(self._roles):
            for judgement in self._options(role, usable[index], usable) if left[index] else ():
                mark = self._fleet.mark()
                role.candidate.place(judgement)
                self._path.append((role, judgement))
                if self._descend((*left[:index], left[index] - 1, *left[index + 1 :]), usable):
                    return True
                self._path.pop()
                self._fleet.undo(mark)
        return False

    def _options(
        self, role: Role, nodes: dict[str, Judgement], usable: Sequence[dict[str, Judgement]]
    ) -> Iterator[Judgement]:
        seen = set()
        for name in nodes:
            self._effort -= 1
            if self._effort < 0:
                raise _Spent
            if (likeness := self._likeness(name, usable)) not in seen:
                seen.add(likeness)
                judgement = role.candidate.judge(name)
                self.met_doubt |= judgement.verdict not in (ADMITTED, REFUSED)
                if _takes(judgement, self._surely):
                    yield judgement

    def _likeness(self, name: str, usable: Sequence[dict[str, Judgement]]) -> Hashable:
        """Equal for nodes that are interchangeable, or else for one node in one state."""
        load = self._fleet.load(name)
        if not self._alike:
            return name, tuple(id(role) for role, judgement in self._path if judgement.node == name)
        amounts = frozenset(load.requested.items()), frozenset(load.allocatable.items())
        return amounts, load.host_ports, load.kubelet, tuple(name in each for each in usable)
