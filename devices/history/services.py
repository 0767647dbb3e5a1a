"""The upkeep of history. Its holdings are written by `observe.holdings`."""

from datetime import datetime, timedelta
from operator import attrgetter

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from devices.chunks import grouped
from devices.core import feed
from devices.core.reading import ESSENTIAL, is_current
from devices.core.times import history_cutoff
from devices.models import Cluster, Coverage, Device, Gap, Holding, Node, Outdated, SyncSource

# A live source is heard from about every ten seconds.
UNBROKEN = timedelta(seconds=30)
AT_ONCE = 5000


def note_coverage() -> None:
    """Mark the times at which a cluster was out of reach, or Slotboard was not running."""
    now = timezone.now()
    covered = dict(Coverage.objects.values_list("cluster_id", "until"))
    broken = set(Gap.objects.filter(node="", until=None).values_list("cluster_id", flat=True))
    essential = grouped(SyncSource.objects.filter(kind__in=ESSENTIAL), attrgetter("cluster_id"))
    advanced = []
    for cluster in Cluster.objects.only("pk"):
        sources = essential.get(cluster.pk, [])
        heard = [s.heard_at for s in sources if s.heard_at and s.is_current(now)]
        until = covered.get(cluster.pk)
        if heard and len(heard) == len(sources):
            if cluster.pk in broken:
                _mark(cluster, until=min(heard))
            elif until and min(heard) - until > UNBROKEN:
                _mark(cluster, since=until, until=min(heard))
            if min(heard) != until:
                advanced.append(Coverage(cluster_id=cluster.pk, until=min(heard)))
        elif until and cluster.pk not in broken:
            _mark(cluster, since=until)
    Coverage.objects.bulk_create(
        advanced, update_conflicts=True, unique_fields=["cluster"], update_fields=["until"]
    )


@transaction.atomic
def _mark(cluster: Cluster, since: datetime | None = None, until: datetime | None = None) -> None:
    """Without `since`, end the gap that is open."""
    if since:
        Gap.objects.bulk_create(
            [Gap(cluster=cluster, since=since, until=until)], ignore_conflicts=True
        )
    else:
        Gap.objects.filter(cluster=cluster, node="", until=None).update(until=until)
    feed.publish(cluster.pk, ["gaps"])


def prune() -> None:
    now = timezone.now()
    expired = history_cutoff(now)
    old = Holding.objects.filter(since__lt=expired, until__lt=expired).values("pk")
    while Holding.objects.filter(pk__in=old[:AT_ONCE]).delete()[0]:
        pass
    gaps = Gap.objects.filter(until__lt=expired)
    gaps.exclude(node="").delete()
    gaps.filter(until__lt=now - KEPT_FOR).delete()  # A whole cluster's mark its device-hours.
    _close_orphans(now)


def _close_orphans(now: datetime) -> None:
    """Sync closes the holdings of what it sees go, not of what went while its rows were wiped."""
    for cluster_id in Cluster.objects.values_list("pk", flat=True):
        if is_current(cluster_id, now) and not Outdated.objects.filter(cluster=cluster_id).exists():
            gone = (~Exists(model.objects.filter(pk=OuterRef("place"))) for model in (Device, Node))
            orphans = Holding.objects.filter(*gone, cluster=cluster_id, until=None)
            if ids := list(orphans.values_list("pk", flat=True)[:AT_ONCE]):
                Holding.objects.filter(pk__in=ids, until=None).update(until=now)


KEPT_FOR = timedelta(days=3653)  # ten years
