"""Background checks wait a while for sync to work off a backlog, and for a burst of bindings."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, Model, OuterRef, Q
from django.utils import timezone

from devices.claims.queries import node_cache
from devices.inventory.events import Kind
from devices.models import Cluster, Outdated, SyncSource
from devices.models.clusters import SOURCE_TTL

GIVES_WAY_FOR = timedelta(seconds=30)


def busy(cluster: str, now: datetime) -> Q:
    """A filter for the rows whose cluster is busy. `cluster` names their field for it."""
    backlog = Outdated.objects.filter(cluster=OuterRef(cluster), since__lte=now)
    return Q((f"{cluster}__in", node_cache.in_burst())) | Q(Exists(backlog))


def due_clusters(queue: type[Model], rests_on: Iterable[Kind]) -> list[int]:
    """Those with a row of `queue` to judge now. None is judged in a cluster long out of reach.

    A round takes sync's lock, and shares a core with an extender in the same process.
    """
    now, own = timezone.now(), Q(cluster=OuterRef("pk"))
    due, late = (
        Exists(queue._default_manager.filter(own, due_at__lte=at))
        for at in (now, now - GIVES_WAY_FOR)
    )
    lapsed = SyncSource.objects.filter(own, kind__in=rests_on, heard_at__lt=now - SOURCE_TTL)
    ready = Cluster.objects.filter(due, late | ~busy("pk", now), ~Exists(lapsed), paused=False)
    return list(ready.values_list("pk", flat=True))
