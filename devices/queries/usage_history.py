"""Teams' usage over time, and the device-hours that they have held."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.db.models import F, FloatField, Func, OuterRef, Q, Subquery, Sum, Value
from django.db.models.functions import Coalesce, Greatest, Least
from django.utils import timezone

from devices.access import Viewer
from devices.errors import Invalid
from devices.models import Charge, Cluster, Team, UsageSample
from devices.queries.listing import Params, Row, grouped
from devices.queries.reading import Reading
from devices.queries.teams import TEAMS, in_teams
from quotas import claims

DEFAULT_PERIOD = timedelta(days=30)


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
    team: str
    organisation: str
    cluster: str
    namespace: str
    resource: str
    hours: float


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
    until = min(_moment(params, "until") or now, now)
    since = _moment(params, "since") or until - DEFAULT_PERIOD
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
    """Held time only. Takes `since`, `until`, and `team`, which includes the teams below it."""
    period = period_in(params)
    charges = Charge.objects.filter(in_teams(viewer), held_since__lt=period.until)
    charges = charges.filter(Q(closed_at=None) | Q(closed_at__gt=period.since))
    if name := params.get("team", "").strip():
        team = TEAMS.record(Reading(viewer), name)
        charges = charges.filter(team__in=claims.read(claims.families([team.pk])).subtree(team.pk))
    until = Value(period.until)
    hours = HoursBetween(
        Least(Coalesce("closed_at", until), until), Greatest("held_since", Value(period.since))
    )
    # By ids, as the index has them: joining each charge to its names would take most of the time.
    totals = list(
        charges.values_list("team", "cluster", "namespace", "resource").annotate(
            hours=Sum(hours * F("amount"), output_field=FloatField())
        )
    )
    teams = Team.objects.values_list("pk", "name", "parent__name")
    names = {pk: (name, parent or "") for pk, name, parent in teams}
    clusters = dict(Cluster.objects.values_list("pk", "name"))
    rows = [
        (*names[team], clusters[cluster], namespace, resource, round(total, 4))
        for team, cluster, namespace, resource, total in totals
        if team in names and cluster in clusters  # unless removed just now
    ]
    return [DeviceHours(*row) for row in sorted(rows)]


def _moment(params: Params, name: str) -> datetime | None:
    try:
        moment = forms.DateTimeField(required=False).clean(params.get(name, ""))
        if moment is None or moment.year >= 1970:
            return moment and moment.astimezone(UTC)  # type: ignore[no-any-return]
    except (forms.ValidationError, OverflowError):
        pass
    raise Invalid(fields={name: "Give a date or time, such as 2026-03-01 or 2026-03-01T12:00Z."})
