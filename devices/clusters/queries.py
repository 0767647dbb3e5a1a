"""Clusters, the state of their sources, and what could not be read."""

from datetime import datetime
from operator import attrgetter

from django.db.models import Count, Q, QuerySet

from devices import models
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, Filters, OneOf, Text
from devices.core.listing import Listing, Row
from devices.core.reading import CORE, Reading, earliest
from devices.inventory.events import Kind, SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.text.wording import several


class Source(Row, frozen=True):
    """One kind of object that is listed and watched."""

    kind: str
    state: SourceState
    detail: str
    current: bool
    listed_at: datetime | None
    heard_at: datetime | None
    problems: int


class Cluster(Row, frozen=True):
    """`synced` is true once every source has been listed and stored, or found absent.

    `server` is an uploaded kubeconfig's address, and is shown only to administrators. Until it
    is synced, `progress` says how far that has come.
    """

    name: str
    synced: bool
    progress: str
    stale: bool
    last_seen: datetime | None
    demo: bool
    paused: bool
    allow_writes: bool
    auto_repair: bool
    server: str | None
    credential_expires_at: datetime | None
    sources: list[Source]


class Problem(Row, frozen=True):
    """An object that was skipped, or a part of a node's report that could not be read."""

    cluster: str
    source: str
    subject: str
    message: str
    seen_at: datetime


class ClusterListFilters(Filters):
    name = Text("The cluster's name.")
    q = Text("A part of its name.", field_name="name", lookup_expr="icontains")


class ProblemFilters(ClusterFilters):
    source = OneOf(Kind, "The source that has the problem.", field_name="kind")


def _visible_problems(reading: Reading) -> QuerySet[models.Problem]:
    # A problem with a namespace's object names it, so those need a role in the whole cluster.
    whole = [pk for pk in reading.cluster_names if reading.viewer.sees(pk, "")]
    return models.Problem.objects.filter(
        reading.viewer.in_clusters(),
        ~Q(kind__in=[Kind.PODS, *OPTIONAL_KINDS]) | Q(cluster_id__in=whole),
    )


def _describe_problems(reading: Reading, problems: list[models.Problem]) -> list[Problem]:
    names = reading.cluster_names
    return [Problem(names[p.cluster_id], p.kind, p.subject, p.message, p.seen_at) for p in problems]


def _describe(reading: Reading, clusters: list[models.Cluster]) -> list[Cluster]:
    stored = grouped(
        models.SyncSource.objects.filter(cluster__in=clusters), attrgetter("cluster_id")
    )
    counts = _visible_problems(reading).values_list("cluster_id", "kind").annotate(Count("pk"))
    problems = {(cluster_id, kind): count for cluster_id, kind, count in counts.order_by()}

    def source(row: models.SyncSource) -> Source:
        return Source(
            kind=row.kind,
            state=SourceState(row.state),
            detail=row.detail,
            current=row.is_current(reading.now),
            listed_at=row.listed_at,
            heard_at=row.heard_at,
            problems=problems.get((row.cluster_id, row.kind), 0),
        )

    return [_cluster(reading, row, [source(s) for s in stored.get(row.pk, [])]) for row in clusters]


def can_go_without(source: Source | models.SyncSource) -> bool:
    return source.kind in OPTIONAL_KINDS and source.state == SourceState.FORBIDDEN


def _progress(cluster: models.Cluster, sources: list[Source]) -> str:
    listing = [
        f"{s.kind}: {s.detail}" for s in sources if s.state == SourceState.LISTING and s.detail
    ]
    if listing or not any(source.heard_at for source in sources):
        return " ".join(listing)
    left = models.Outdated.objects.filter(cluster=cluster, kind=Kind.NODES).count()
    return f"Working out who holds what: {several(left, 'node')} to go." if left else ""


def _cluster(reading: Reading, row: models.Cluster, sources: list[Source]) -> Cluster:
    lapses = [source.heard_at for source in sources if source.kind in CORE and not source.current]
    synced = all(source.listed_at or can_go_without(source) for source in sources)
    return Cluster(
        name=row.name,
        synced=synced,
        progress="" if synced or row.paused else _progress(row, sources),
        stale=bool(lapses),
        last_seen=earliest(lapses),
        demo=row.demo,
        paused=row.paused,
        allow_writes=row.allow_writes,
        auto_repair=row.auto_repair,
        server=row.server or None
        if reading.viewer.can(models.Role.ADMINISTRATOR, row.pk)
        else None,
        credential_expires_at=row.credential_expires_at,
        sources=sources,
    )


CLUSTERS = Listing(
    noun="cluster",
    row=Cluster,
    filters=ClusterListFilters,
    order=("name",),
    visible=lambda reading: models.Cluster.objects.filter(reading.viewer.in_clusters("pk")),
    describe=_describe,
    key="name",
)
PROBLEMS = Listing(
    noun="problem",
    row=Problem,
    filters=ProblemFilters,
    order=("id",),
    visible=_visible_problems,
    describe=_describe_problems,
)
