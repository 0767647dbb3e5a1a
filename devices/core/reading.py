"""Who is reading, and how far each cluster's rows can be trusted at this moment."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils import timezone

from devices.access import Viewer
from devices.inventory.events import Kind
from devices.inventory.slots import DeviceSource
from devices.models import Cluster, NodeReport, Role, SyncSource
from devices.models.prepared import prepared

# The sources that must be current before anything is called free.
CORE = (Kind.NODES, Kind.PODS)
RESTS_ON: dict[str, tuple[Kind, ...]] = {
    DeviceSource.PLUGIN: CORE,
    DeviceSource.AKRI: (*CORE, Kind.INSTANCES),
    DeviceSource.DRA: (*CORE, Kind.SLICES, Kind.RESOURCE_CLAIMS),
}


class Reading:
    """The context of one query. Each fact is fetched once, when it is first needed."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.now = timezone.now()

    @cached_property
    def cluster_names(self) -> dict[int, str]:
        """The clusters in which the viewer has a role, by id."""
        return dict(Cluster.objects.filter(self.viewer.in_clusters("pk")).values_list("pk", "name"))

    def clusters_with(self, role: Role) -> list[str]:
        """The names of the clusters in all of which the viewer has this role."""
        return [name for pk, name in self.cluster_names.items() if self.viewer.can(role, pk)]

    @cached_property
    def _lapsed(self) -> dict[int, dict[str, datetime | None]]:
        """By cluster and kind, when each source that is not current last was."""
        lapsed: dict[int, dict[str, datetime | None]] = {}
        sources = SyncSource.objects.filter(self.viewer.in_clusters(), SyncSource.lapsed(self.now))
        for cluster_id, kind, heard_at in sources.values_list("cluster", "kind", "heard_at"):
            lapsed.setdefault(cluster_id, {})[kind] = heard_at
        return lapsed

    def lapses(self, cluster_id: int, kinds: Iterable[Kind] = CORE) -> list[datetime | None]:
        """When each of these sources was last current, leaving out those that still are."""
        lapsed = self._lapsed.get(cluster_id, {})
        return [lapsed[kind] for kind in kinds if kind in lapsed]

    def stale_clusters(self, kinds: tuple[Kind, ...] = CORE) -> list[int]:
        return [cluster_id for cluster_id in self._lapsed if self.lapses(cluster_id, kinds)]

    def out_of_reach(self) -> Q:
        """A filter for rows, with a `cluster` and a `source`, that rest on a lapsed source."""
        stale = Q(pk__in=[])
        for source, kinds in RESTS_ON.items():
            stale |= Q(source=source, cluster_id__in=self.stale_clusters(kinds))
        return stale


def last_heartbeats(nodes: Iterable[str]) -> dict[tuple[int, str], datetime | None]:
    """By cluster and name, when the agents of those of these nodes that are silent last spoke."""
    silent = NodeReport.objects.filter(name__in=set(nodes), fresh=False)
    rows = silent.values_list("cluster_id", "name", "heartbeat_at")
    return {(cluster_id, name): heartbeat_at for cluster_id, name, heartbeat_at in rows}


def earliest(lapses: Iterable[datetime | None]) -> datetime | None:
    return min(filter(None, lapses), default=None)


def are_current(cluster_id: int, kinds: Collection[Kind], now: datetime) -> bool:
    """Whether an object of these kinds that is not stored can be taken not to exist."""
    sources = _sources(cluster_id, [kind.value for kind in kinds])
    return all(source.listed_at and source.is_current(now) for source in sources)


@prepared
def _sources(cluster_id: int, kinds: list[str]) -> QuerySet[SyncSource]:
    return SyncSource.objects.filter(cluster=cluster_id, kind__in=kinds)


ESSENTIAL = (Kind.NODES, Kind.PODS, Kind.INSTANCES)


def is_current(cluster_id: int, now: datetime) -> bool:
    return are_current(cluster_id, ESSENTIAL, now)
