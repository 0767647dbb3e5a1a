"""Teams' usage against their limits, with what is held apart from what only waits."""

from collections import Counter, defaultdict
from collections.abc import Collection

from django.db.models import Sum

from devices.core.listing import Row
from devices.models import ChargeState
from devices.teams.queries.usage import Meter, charged_twice, counted, has_classes, told_apart
from quotas import consumers
from quotas.family import share
from quotas.models import Consumer


class Tally(Row, frozen=True):
    resource: str  # a limit's name or pattern, or a resource that is in use
    limit: int | None
    used: int  # the sum of the next three
    held: int
    pending: int
    reserved: int
    over: bool


class Tallies:
    """All the teams of some families, counted in one reading."""

    def __init__(self, families: Collection[int]) -> None:
        self._meter = Meter()
        self.family = consumers.read(Consumer.objects.filter(family__in=families))
        self._usage: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        sums = counted().filter(team__in=self.family.members, amount__gt=0)
        rows = list(sums.values_list("team", "resource", "state").annotate(Sum("amount")))
        for team_id, resource, state, amount in rows:
            self._usage[_shown(state)][team_id][resource] += int(amount)
        if has_classes(row[1] for row in rows):
            for charge, extended, twice in charged_twice(self.family.members):
                usage, team_id = self._usage[_shown(charge.state)], charge.team_id
                usage[team_id] = Counter(
                    told_apart(usage[team_id], charge.resource, extended, twice)
                )
        patterns = [name for member in self.family.members.values() for name in member.limits]
        self._meter.learn([*patterns, *(row[1] for row in rows)])

    def of(self, team_id: int) -> list[Tally]:
        """With the teams below it: each limit, then each other resource that is in use."""
        limits = self.family.members[team_id].limits
        states = (ChargeState.HELD, ChargeState.PENDING, ChargeState.RESERVED)
        totals = [self.family.total(team_id, self._usage[state]) for state in states]
        in_use = {self._meter.pool(resource) for total in totals for resource in total}
        tallies = []
        for name in [*sorted(limits), *sorted(in_use - set(limits))]:
            held, pending, reserved = (share(name, total, self._meter.covers) for total in totals)
            used, limit = held + pending + reserved, limits.get(name)
            over = limit is not None and used > limit
            tallies.append(Tally(name, limit, used, held, pending, reserved, over))
        return tallies


def _shown(state: str) -> str:
    return ChargeState.PENDING if state == ChargeState.ADMITTED else state
