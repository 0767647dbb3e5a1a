"""Teams' usage over time, and the device-hours that they have held."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from django.db.models import (
    Case,
    DateTimeField,
    F,
    FloatField,
    Func,
    OuterRef,
    Q,
    Subquery,
    Sum,
    Value,
    When,
)
from django.db.models.functions import Coalesce, Greatest, Least
from django.db.models.lookups import LessThan
from django.utils import timezone

from devices.access import Viewer
from devices.access.teams import team_names
from devices.core.listing import Params, Row, grouped
from devices.core.reading import Reading
from devices.core.times import time_in
from devices.errors import Invalid
from devices.history.queries.holdings import lasting_past
from devices.inventory.events import Kind
from devices.models import (
    Charge,
    Cluster,
    DailyHours,
    Gap,
    RetiredCharge,
    Role,
    SyncSource,
    Team,
    UsageSample,
)
from devices.models.hours import NAMES
from devices.teams.queries.listings import TEAMS

DEFAULT_PERIOD = timedelta(days=30)
CHARGED_AS: dict[str, str] = {Kind.PODS: "Pod", Kind.RESOURCE_CLAIMS: "ResourceClaim"}


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime


class UsagePoint(Row, frozen=True):
    """It holds until the next."""

    at: datetime
    used: int
    held: int


class UsageSeries(Row, frozen=True):
    resource: str
    points: list[UsagePoint]


class DeviceHours(Row, frozen=True):
    """`uncertain_hours` is the part of `hours` that is an estimate.

    With `gaps`, the cluster went unobserved for a part of the period, so pods may be missing.
    """

    team: str
    organisation: str
    cluster: str
    namespace: str
    resource: str
    hours: float
    uncertain_hours: float
    gaps: bool


class HoursBetween(Func):
    """The first time less the second. On SQLite, Django would subtract each pair in Python."""

    template, arg_joiner = "EXTRACT(EPOCH FROM %(expressions)s) / 3600", " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        template, joiner = "((julianday(%(expressions)s)) * 24)", ") - julianday("
        return self.as_sql(compiler, connection, template=template, arg_joiner=joiner, **options)


def period_in(params: Params) -> Period:
    """`since` and `until`, as dates or times. It ends now at the latest."""
    now = timezone.now()
    until = min(time_in(params, "until") or now, now)
    since = time_in(params, "since") or until - DEFAULT_PERIOD
    if since > until:
        raise Invalid(fields={"since": "The period must start before it ends, and before now."})
    return Period(since, until)


def over_time(viewer: Viewer, team: str, period: Period) -> list[UsageSeries]:
    """For each limit, and each resource that was in use. Raises NotFound."""
    samples = UsageSample.objects.filter(team=TEAMS.record(Reading(viewer), team))
    before = samples.filter(resource=OuterRef("resource"), at__lte=period.since).order_by("-at")
    first = samples.values("resource").distinct().annotate(first=Subquery(before.values("pk")[:1]))
    within = Q(at__gt=period.since, at__lte=period.until)
    rows = samples.filter(within | Q(pk__in=[row["first"] for row in first])).order_by(
        "resource", "at"
    )
    series = grouped(rows.values_list("resource", "at", "used", "held"), lambda row: row[0])
    return [
        UsageSeries(resource, [UsagePoint(max(at, period.since), *rest) for _, at, *rest in own])
        for resource, own in series.items()
    ]


def device_hours(viewer: Viewer, params: Params) -> list[DeviceHours]:
    """Held time only. Takes a period, `cluster`, and `team`, which includes those below it."""
    period, parents = period_in(params), dict(Team.objects.values_list("name", "parent__name"))
    wanted = _teams_asked_for(viewer, params.get("team", "").strip(), parents)
    kept = Q() if wanted is None else Q(team__in=wanted)
    totals: defaultdict[tuple[str, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for team, organisation, *place, hours, uncertain in chain(
        _charged(period, wanted), _retired(period, kept), _daily(period, kept)
    ):
        total = totals[team, parents.get(team, organisation) or "", *place]
        total[0] += hours or 0
        total[1] += uncertain or 0
    only = params.get("cluster", "").strip().lower()
    gaps = Gap.objects.filter(lasting_past(period.since), node="", since__lt=period.until)
    unobserved = set(chain(*gaps.values_list("cluster__name", "removed__name").distinct()))
    return [
        DeviceHours(
            team,
            org,
            cluster,
            namespace,
            resource,
            round(hours, 4),
            round(uncertain, 4),
            cluster in unobserved,
        )
        for (team, org, cluster, namespace, resource), (hours, uncertain) in sorted(totals.items())
        if only in ("", cluster.lower())
    ]


def _teams_asked_for(
    viewer: Viewer, name: str, parents: Mapping[str, str | None]
) -> set[str] | None:
    """None for all. Those who see every team also see the deleted ones. Raises NotFound."""
    seen = None if viewer.can(Role.VIEWER) else set(team_names(viewer))
    if not name:
        return seen
    deleted = {
        pair
        for model in (DailyHours, RetiredCharge)
        for pair in model.objects.exclude(team__in=parents)
        .values_list("team", "organisation")
        .distinct()
    }
    known = {*parents, *chain(*deleted)} if seen is None else seen
    if name not in known:
        name = next((each for each in sorted(known) if each.lower() == name.lower()), name)
    if name not in known:
        TEAMS.record(Reading(viewer), name)
    links, wanted = {*parents.items(), *deleted}, {name}
    while below := {team for team, parent in links if parent in wanted} - wanted:
        wanted |= below
    return wanted if seen is None else wanted & seen


def _charged(period: Period, wanted: set[str] | None) -> Iterator[tuple[Any, ...]]:
    teams = dict(Team.objects.values_list("pk", "name"))
    clusters = dict(Cluster.objects.values_list("pk", "name"))
    charges = Charge.objects.filter(held_since__lt=period.until)
    charges = charges.filter(Q(closed_at=None) | Q(closed_at__gt=period.since))
    if wanted is not None:
        charges = charges.filter(team__in=[pk for pk in teams if teams[pk] in wanted])
    # What is open in a cluster that is paused or out of reach may have ended already.
    lapsed = SyncSource.objects.filter(SyncSource.lapsed(timezone.now()), kind__in=CHARGED_AS)
    last_heard = [
        When(
            closed_at=None, cluster=source.cluster_id, kind=CHARGED_AS[source.kind], then=Value(at)
        )
        for source in lapsed
        if (at := source.heard_at or source.listed_at)
    ]
    unseen = Case(*last_heard, default=F("unseen_since"), output_field=DateTimeField())
    # By ids, as the index has them: joining each charge to its names would take most of the time.
    totals = charges.values_list("team", "cluster", "namespace", "resource").annotate(
        **_sums(period, "held_since", "closed_at", unseen)
    )
    for team, cluster, *rest in totals:
        if team in teams and cluster in clusters:  # unless removed just now
            yield teams[team], "", clusters[cluster], *rest


def _retired(period: Period, teams: Q) -> Iterable[tuple[Any, ...]]:
    rows = RetiredCharge.objects.filter(teams, since__lt=period.until, until__gt=period.since)
    return rows.values_list(*NAMES).annotate(**_sums(period, "since", "until", F("unseen_since")))


def _sums(period: Period, since: str, until: str, unseen: Any) -> dict[str, Sum]:
    end = Least(Coalesce(until, Value(period.until)), Value(period.until))
    start = Greatest(since, Value(period.since))
    doubtful = Case(When(LessThan(unseen, end), then=HoursBetween(end, Greatest(start, unseen))))
    return {
        "held": Sum(HoursBetween(end, start) * F("amount"), output_field=FloatField()),
        "uncertain": Sum(doubtful * F("amount"), output_field=FloatField()),
    }


def _daily(period: Period, teams: Q) -> Iterator[tuple[Any, ...]]:
    rows = DailyHours.objects.filter(teams, since__lt=period.until, until__gt=period.since)
    whole = Q(since__gte=period.since, until__lte=period.until)
    yield from rows.filter(whole).values_list(*NAMES).annotate(Sum("hours"), Sum("uncertain_hours"))
    for row in rows.exclude(whole):  # A total does not say when in its day the hours were held.
        inside = min(row.until, period.until) - max(row.since, period.since)
        estimate = row.hours * (inside / (row.until - row.since))
        yield *(getattr(row, name) for name in NAMES), estimate, estimate
