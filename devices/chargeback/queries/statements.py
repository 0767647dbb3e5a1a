"""A month's GPUs, by team and model. Its lines add up to the fleet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from operator import attrgetter

import msgspec
from django.conf import settings
from django.db.models import F, Min, Sum
from django.utils import timezone
from msgspec.structs import replace

from devices.access import Viewer
from devices.chargeback.queries import hours
from devices.chargeback.queries.ledger import Hours, hours_in
from devices.chargeback.queries.rates import PriceList
from devices.chunks import grouped
from devices.core.listing import Row
from devices.core.times import Period
from devices.errors import NotFound
from devices.inventory.durations import DAY, HOUR, SECOND
from devices.models import Account, ClosedMonth, DailyHours, Rollup, UsageRecord
from devices.models.hours import CAPACITY

_MONTH = re.compile(r"(2[0-9]{3})-(0?[1-9]|1[0-2])")


class Payer(StrEnum):
    TEAM = "team"
    UNOWNED = "unowned"  # namespaces that no team owned
    UNUSED = "unused"  # capacity that nobody held


class StatementLine(Row, frozen=True):
    """`organisation` is the team's topmost ancestor, or else the team itself.

    `idle_hours` are among `gpu_hours`, and null where none of them was measured. `cost` is null
    with no rate, and leaves out the `unpriced_gpu_hours`.
    """

    payer: Payer
    organisation: str
    team: str
    model: str
    gpu_hours: float
    idle_hours: float | None
    uncertain_hours: float
    unpriced_gpu_hours: float
    cost: str | None


class StatementTotal(Row, frozen=True):
    """The sum of lines, each as it is shown. `name` is a team's, an organisation's, or empty."""

    name: str
    gpu_hours: float
    idle_hours: float | None
    unpriced_gpu_hours: float
    cost: str | None


class Statement(Row, frozen=True):
    """Months are in UTC. Members of teams get only their own lines, and the totals of those.

    Unused capacity counts from `capacity_since`. `gaps` are clusters that went unobserved.
    Each of `teams` sums a team's own lines, without those of the teams below it.
    """

    month: str
    since: datetime
    until: datetime
    currency: str
    closed_at: datetime | None
    closed_by: str
    capacity_since: datetime | None
    gaps: list[str]
    lines: list[StatementLine]
    organisations: list[StatementTotal]
    total: StatementTotal
    teams: list[StatementTotal] = []


class Month(Row, frozen=True):
    month: str
    closed: bool


def month_named(text: str) -> Period:
    """Raises NotFound unless it has begun."""
    match = _MONTH.fullmatch(text.strip())
    since = match and datetime(int(match[1]), int(match[2]), 1, tzinfo=UTC)
    if not since or since > timezone.now():
        raise NotFound("There is no such month. Give one that has begun, such as 2026-03.")
    return Period(since, (since + timedelta(days=31)).replace(day=1))


def months() -> list[Month]:
    """Newest first, back to the first that has hours."""
    closed, now = set(ClosedMonth.objects.values_list("pk", flat=True)), timezone.now()
    first = DailyHours.objects.aggregate(at=Min("since"))["at"] or now
    numbers = range(first.year * 12 + first.month - 1, now.year * 12 + now.month)
    names = {f"{number // 12}-{number % 12 + 1:02}" for number in numbers} | closed
    return [Month(name, name in closed) for name in sorted(names, reverse=True)]


def statement(viewer: Viewer, month: str, team: str = "") -> Statement:
    """With `team`, only its lines and those of the teams below it. Raises NotFound."""
    period, parents = month_named(month), hours.parents_of_teams()
    wanted = hours.teams_asked_for(viewer, team, parents)
    if closed := ClosedMonth.objects.filter(pk=f"{period.since:%Y-%m}").first():
        whole = msgspec.json.decode(closed.body, type=Statement)
    else:
        whole = _draw_up(Period(period.since, min(period.until, timezone.now())), parents)
    if wanted is None:
        return _summed(whole, whole.lines)
    own = Account.objects.filter(team__in=wanted).values_list("cluster", flat=True)
    lines = [line for line in whole.lines if line.team in wanted]
    return _summed(replace(whole, gaps=sorted(set(whole.gaps) & set(own))), lines)


def _draw_up(period: Period, parents: dict[str, str]) -> Statement:
    prices, first = PriceList(), _first_capacity(period)
    totals: defaultdict[tuple[Payer, str, str], hours.Priced] = defaultdict(hours.Priced)
    for part in prices.steady(period, *filter(None, [first])):
        for payer, team, model, held in _payers(hours_in(part, hours.of_teams(None))):
            totals[payer, team, model].charge(held, prices.at(model, part.since))
    idle = _idle_hours(period)
    lines = [
        StatementLine(
            payer=payer,
            organisation=_topmost(team, parents),
            team=team,
            model=model,
            gpu_hours=round(total.gpu_hours, 4),
            idle_hours=None
            if payer == Payer.UNUSED or (team, model) not in idle
            else round(min(max(idle[team, model], 0), total.gpu_hours), 4),
            uncertain_hours=round(total.uncertain_hours, 4),
            unpriced_gpu_hours=round(total.unpriced_gpu_hours, 4),
            cost=hours.money(total.cost),
        )
        for (payer, team, model), total in totals.items()
    ]
    empty = Statement(
        month=f"{period.since:%Y-%m}",
        since=period.since,
        until=period.until,
        currency=settings.CURRENCY,
        closed_at=None,
        closed_by="",
        capacity_since=first,
        gaps=sorted(filter(None, hours.unobserved_in(period))),
        lines=[],
        organisations=[],
        total=total_of("", []),
    )
    lines.sort(key=attrgetter("payer", "organisation", "team", "model"))
    return replace(empty, lines=lines)


def _payers(held: dict[Account, Hours]) -> Iterator[tuple[Payer, str, str, Hours]]:
    """Here all hours are of whole GPUs, the uncertain ones too."""
    unused: defaultdict[tuple[str, str], Hours] = defaultdict(Hours)
    for account, total in held.items():
        if not account.model:
            continue
        gpus, uncertain = total.gpu_hours, total.uncertain_hours * total.gpu_hours / total.hours
        if account.resource == CAPACITY:
            unused[account.cluster, account.model].add(gpus, gpus, uncertain)
        else:
            unused[account.cluster, account.model].add(-gpus, -gpus, 0)
            payer = Payer.TEAM if account.team else Payer.UNOWNED
            yield payer, account.team, account.model, Hours(gpus, gpus, uncertain)
    for (_, model), rest in unused.items():
        if rest.gpu_hours > 1e-6:
            rest.uncertain_hours = min(rest.uncertain_hours, rest.gpu_hours)
            yield Payer.UNUSED, "", model, rest


def _first_capacity(period: Period) -> datetime | None:
    accounts = Account.objects.filter(resource=CAPACITY)
    days = DailyHours.objects.filter(since__gte=period.since, since__lt=period.until)
    booked = days.filter(account__in=accounts).order_by("since").values_list("since", flat=True)
    if first := booked.first():
        return first
    unbooked = UsageRecord.objects.filter(account__in=accounts, unbooked_since__lt=period.until)
    first = unbooked.aggregate(at=Min("unbooked_since"))["at"]
    return first and max(first, period.since)


def _idle_hours(period: Period) -> dict[tuple[str, str], float]:
    """By team and model, where anything was measured. With no team, it is what no team had."""
    days = Rollup.objects.filter(step=DAY // SECOND, at__gte=period.since, at__lt=period.until)
    measured = days.exclude(busy=0, idle=0).values_list("team", "model")
    idle: defaultdict[tuple[str, str], float] = defaultdict(float)
    for team, model, seconds in measured.annotate(seconds=Sum(F("idle") * F("observed"))):
        idle[team, model] += seconds / HOUR.total_seconds()
        if team:
            idle["", model] -= seconds / HOUR.total_seconds()
    return idle


def _topmost(team: str, parents: dict[str, str]) -> str:
    seen = {team}  # A deleted team's last parent may since have been put below its namesake.
    while (parent := parents.get(team)) and parent not in seen:
        seen.add(team := parent)
    return team


def _summed(whole: Statement, lines: list[StatementLine]) -> Statement:
    def totals_by(field: str) -> list[StatementTotal]:
        groups = grouped((line for line in lines if line.team), attrgetter(field))
        return [total_of(name, own) for name, own in groups.items()]

    sums = {"teams": totals_by("team"), "organisations": totals_by("organisation")}
    return replace(whole, lines=lines, total=total_of("", lines), **sums)


def total_of(name: str, lines: Iterable[StatementLine]) -> StatementTotal:
    own = list(lines)
    costs = [Decimal(line.cost) for line in own if line.cost is not None]
    idle = [line.idle_hours for line in own if line.idle_hours is not None]
    return StatementTotal(
        name=name,
        gpu_hours=round(sum(line.gpu_hours for line in own), 4),
        idle_hours=round(sum(idle), 4) if idle else None,
        unpriced_gpu_hours=round(sum(line.unpriced_gpu_hours for line in own), 4),
        cost=hours.money(sum(costs, Decimal()) if costs else None),
    )
