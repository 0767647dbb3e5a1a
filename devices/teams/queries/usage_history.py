"""Teams' usage of their limits over time."""

from datetime import datetime

from django.db.models import OuterRef, Q, Subquery

from devices.access import Viewer
from devices.chunks import grouped
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.core.times import Period
from devices.models import UsageSample
from devices.teams.queries.listings import TEAMS


class UsagePoint(Row, frozen=True):
    """It holds until the next."""

    at: datetime
    used: int
    held: int


class UsageSeries(Row, frozen=True):
    resource: str
    points: list[UsagePoint]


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
