"""Removing a cluster without losing its history, and giving that back if the cluster returns."""

from django.db.models import Q
from django.utils import timezone

from devices.chargeback.services import records
from devices.core import feed, writes
from devices.models import (
    Cluster,
    Coverage,
    Gap,
    Holding,
    NamespaceOwner,
    RemovedCluster,
    ServiceRecord,
)
from devices.teams.services import charges
from devices.teams.services import edits as teams

PERIODS = (Holding, Gap)
HISTORY = (*PERIODS, ServiceRecord)


def remove(cluster: Cluster) -> None:
    """Call it while holding the row of the cluster's sync lease."""
    now = timezone.now()
    owners = NamespaceOwner.objects.filter(cluster=cluster)
    removed = RemovedCluster.objects.create(
        name=cluster.name,
        uid=cluster.uid,
        removed_at=now,
        namespaces=dict(owners.values_list("name", "team__name")),
        writes_forbidden=cluster.writes_forbidden,
    )
    charges.forget_cluster(cluster.pk)
    records.close_cluster(cluster, now)
    covered = Coverage.objects.filter(cluster=cluster).first()
    if covered and cluster.paused:  # Its gap may not have been noted yet.
        Gap.objects.bulk_create([Gap(cluster=cluster, since=covered.until)], ignore_conflicts=True)
    for period in PERIODS:
        period.objects.filter(cluster=cluster, until=None).update(until=now)
    for model in HISTORY:
        model.objects.filter(cluster=cluster).update(cluster=None, removed=removed)
    cluster.delete()


def recall(cluster: Cluster) -> None:
    """Call it when a cluster is added, and again when its UID is first known.

    The UID says whether it is one that was removed. Only where that had none, the name does.
    """
    namesake = RemovedCluster.objects.filter(name=cluster.name).order_by("removed_at").last()
    if namesake and namesake.writes_forbidden and not (cluster.uid or cluster.allow_writes):
        why = "An administrator had turned writes off before it was removed."
        writes.switch(cluster, why, writes_forbidden=True)
    same = Q(name=cluster.name, uid="") | Q(uid=cluster.uid) & ~Q(uid="")
    for removed in RemovedCluster.objects.filter(same).order_by("-removed_at"):
        teams.give_back(cluster, removed.namespaces)
        for model in HISTORY:
            model.objects.filter(removed=removed).update(cluster=cluster, removed=None)
        Gap.objects.create(cluster=cluster, since=removed.removed_at, until=timezone.now())
        removed.delete()
        feed.publish(None, [feed.EVERYTHING])
