"""The arithmetic of limits in one tree of consumers. Nothing here touches the database."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

Amounts = Mapping[str, int]
Usage = Mapping[int, Amounts]  # by consumer id: its own, without that of its children
Covers = Callable[[str, str], bool]  # whether a limit's name or pattern applies to a resource


def matches(pattern: str, resource: str) -> bool:
    return fnmatchcase(resource, pattern)


def share(pattern: str, amounts: Amounts, covers: Covers = matches) -> int:
    """How much of `amounts` counts against one limit."""
    return sum(amount for resource, amount in amounts.items() if covers(pattern, resource))


class Extra(NamedTuple):
    """A change to one limit, up or down, that holds between two Unix times."""

    resource: str
    amount: int
    since: float
    until: float


class Member(NamedTuple):
    id: int
    name: str
    parent_id: int | None
    limits: Amounts
    generation: int
    highest: Amounts = {}  # if its limits change with the time, the most that each may be

    def at(self, now: float, extras: Iterable[Extra]) -> "Member":
        limits, highest = dict(self.limits), dict(self.limits)
        for extra in extras:
            if extra.resource in limits:
                limits[extra.resource] += extra.amount * (extra.since <= now < extra.until)
                highest[extra.resource] += max(extra.amount, 0)
        return self._replace(
            limits={name: max(n, 0) for name, n in limits.items()}, highest=highest
        )


@dataclass(frozen=True)
class Standing:
    """One limit, with what is used of it and what a request would add."""

    consumer: str
    resource: str  # the limit's name or pattern
    limit: int
    used: int
    requested: int

    @property
    def exceeded(self) -> bool:
        # Whoever is over a limit may still do what makes it no worse.
        return self.requested > 0 and self.used + self.requested > self.limit


class Family:
    def __init__(self, members: Iterable[Member], covers: Covers = matches) -> None:
        self.members = {member.id: member for member in members}
        self._covers = covers
        self._children: dict[int | None, list[Member]] = defaultdict(list)
        for member in self.members.values():
            self._children[member.parent_id].append(member)

    def put(self, member: Member) -> None:
        """Add it, or replace the one with its id."""
        if member.id in self.members:
            self.remove(member.id)
        self.members[member.id] = member
        self._children[member.parent_id].append(member)

    def remove(self, consumer_id: int) -> None:
        member = self.members.pop(consumer_id)
        self._children[member.parent_id].remove(member)

    def lineage(self, consumer_id: int | None) -> Iterator[Member]:
        """The consumer, then its ancestors."""
        while consumer_id is not None:
            yield self.members[consumer_id]
            consumer_id = self.members[consumer_id].parent_id

    def children(self, consumer_id: int) -> list[Member]:
        return self._children[consumer_id]

    def subtree(self, consumer_id: int) -> Iterator[int]:
        yield consumer_id
        for child in self._children[consumer_id]:
            yield from self.subtree(child.id)

    def height(self, consumer_id: int) -> int:
        return 1 + max((self.height(child.id) for child in self._children[consumer_id]), default=0)

    def total(self, consumer_id: int, usage: Usage) -> Counter[str]:
        """What the consumer and all below it use."""
        total: Counter[str] = Counter()
        for member_id in self.subtree(consumer_id):
            total.update(usage.get(member_id, {}))
        return total

    def limits_on(self, consumer_id: int, request: Amounts) -> list[tuple[Member, str]]:
        """The limits that a request must pass, as owner and pattern, the nearest owner first."""
        return [
            (owner, pattern)
            for owner in self.lineage(consumer_id)
            for pattern in sorted(owner.limits)
            if any(self._covers(pattern, resource) for resource in request)
        ]

    def standing(self, owner: Member, pattern: str, usage: Usage, request: Amounts) -> Standing:
        used = share(pattern, self.total(owner.id, usage), self._covers)
        requested = share(pattern, request, self._covers)
        return Standing(owner.name, pattern, owner.limits[pattern], used, requested)

    def oversubscribed(self, owner: Member, pattern: str, usage: Usage) -> bool:
        """Whether its children could pass this limit together while each keeps within its own."""
        most = share(pattern, usage.get(owner.id, {}), self._covers)
        for child in self._children[owner.id]:
            if pattern not in child.limits:
                return True
            standing = self.standing(child, pattern, usage, {})
            # A rival may have been checked just before a limit changed with the time.
            most += max(standing.limit, standing.used, child.highest.get(pattern, 0))
        return most > owner.limits[pattern]
