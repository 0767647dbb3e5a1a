"""GPUs' real utilisation, and those that are held but idle. Missing data is never idle."""

from datetime import datetime, timedelta

import django_filters
from django.db.models import Count, Exists, Min, OuterRef, QuerySet

from devices import models
from devices.access import Viewer
from devices.core.filters import ClusterFilters, Text
from devices.core.listing import Listing, Params, Row
from devices.core.reading import Reading
from devices.fleet.queries.device_search import devices_called
from devices.fleet.queries.utilisation import problem_of, problems
from devices.fleet.queries.workload_facts import its_team

TOPIC = "utilisation"
SHORTEST = timedelta(hours=1)
MAX_TEAMS = 100


class Prometheus(Row, frozen=True):
    """`problem` is empty while its readings are current."""

    cluster: str
    url: str
    labels: dict[str, str]
    has_credential: bool
    read_at: datetime | None
    problem: str


class IdleGpu(Row, frozen=True):
    """A GPU that has been held by this pod, and measured idle without a break, `since` then."""

    id: str
    cluster: str
    node: str
    device: str
    device_id: str
    resource: str
    namespace: str
    pod: str
    team: str | None
    since: datetime
    hours: float


class IdleTeam(Row, frozen=True):
    """`team` is null for namespaces that have none."""

    team: str | None
    gpus: int
    longest_hours: float


def describe_prometheus(source: models.Prometheus, now: datetime) -> Prometheus:
    return Prometheus(
        cluster=source.cluster.name,
        url=source.url,
        labels=source.labels,
        has_credential=bool(source.credential),
        read_at=source.read_at,
        problem=problem_of(source, now),
    )


class IdleFilters(ClusterFilters):
    namespace = Text("The holder's namespace.")
    pod = Text("The holder's pod.")
    device = Text("The GPU's name, alias or id.", method="of_device")
    team = Text("The team that owns that namespace.")
    hours = django_filters.NumberFilter(
        help_text="Idle for at least so many hours.",
        method="for_hours",
        min_value=1,
        max_value=100_000,
    )

    def of_device(self, rows: QuerySet, _: str, device: str) -> QuerySet:
        return rows.filter(device_id__in=devices_called(device))

    def for_hours(self, rows: QuerySet, _: str, hours: float) -> QuerySet:
        return rows.filter(since__lte=self.reading.now - timedelta(hours=float(hours)))


def _visible(reading: Reading) -> QuerySet:
    current = {pk for pk, problem in problems(reading).items() if not problem}
    still_held = models.Sighting.objects.filter(
        pod=OuterRef("pod"),
        pod_uid=OuterRef("pod_uid"),
        slot__device_id=OuterRef("device_id"),
        slot__stale=False,
    )
    return models.IdleHold.objects.filter(
        reading.viewer.in_namespaces(),
        Exists(still_held),
        cluster__in=current.difference(reading.stale_clusters()),
        since__lte=reading.now - SHORTEST,
    ).annotate(team=its_team())


def _describe(reading: Reading, holds: list[models.IdleHold]) -> list[IdleGpu]:
    devices = models.Device.objects.in_bulk({hold.device_id for hold in holds})
    return [
        IdleGpu(
            id=hold.pk,
            cluster=reading.cluster_names[hold.cluster_id],
            node=device.node,
            device=device.name,
            device_id=device.pk,
            resource=device.resource,
            namespace=hold.namespace,
            pod=hold.pod,
            team=hold.team,  # type: ignore[attr-defined]
            since=hold.since,
            hours=_hours(reading, hold.since),
        )
        for hold in holds
        if (device := devices.get(hold.device_id))
    ]


def _hours(reading: Reading, since: datetime) -> float:
    return round((reading.now - since) / timedelta(hours=1), 1)


IDLE_GPUS = Listing(
    noun="idle GPU",
    row=IdleGpu,
    filters=IdleFilters,
    order=("since", "id"),
    visible=_visible,
    describe=_describe,
)


def idle_by_team(viewer: Viewer, params: Params) -> list[IdleTeam]:
    """The teams with most idle GPUs, under the listing's filters."""
    reading = Reading(viewer)
    teams = IDLE_GPUS.matching(reading, params).values_list("team")
    totals = teams.annotate(gpus=Count("device_id", distinct=True), first=Min("since"))
    most = totals.order_by("-gpus", "team")[:MAX_TEAMS]
    return [IdleTeam(team, gpus, _hours(reading, first)) for team, gpus, first in most]
