"""Registering clusters, and making sure that each name keeps meaning one cluster."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from devices.clusters.services import copies, removals
from devices.core import feed, writes
from devices.errors import Conflict
from devices.inventory.events import Kind
from devices.inventory.names import cluster_name_for
from devices.models import Cluster, SyncLease, SyncSource


class WrongCluster(Exception):
    """A known name leads to another cluster than before."""


@transaction.atomic
def register(name: str, **fields: Any) -> Cluster:
    """Create or update a cluster, with the rows that its sync needs."""
    cluster, created = Cluster.objects.update_or_create(name=name, defaults=fields)
    SyncLease.objects.get_or_create(cluster=cluster)
    sources = [SyncSource(cluster=cluster, kind=kind) for kind in Kind]
    SyncSource.objects.bulk_create(sources, ignore_conflicts=True)
    if created:
        removals.recall(cluster)
    feed.publish(None, [feed.EVERYTHING])
    return cluster


@transaction.atomic
def adopt(kubeconfig: str, contexts: Sequence[str], *, allow_writes: bool) -> list[Cluster]:
    """Make these contexts the command line's clusters. Its earlier ones are paused, not removed."""
    if Cluster.objects.filter(demo=True).exists():
        raise Conflict("This database holds the demo, which never mixes with real clusters.")
    named = {cluster_name_for(context): context for context in contexts}
    if clash := next((each for each in contexts if named[cluster_name_for(each)] != each), None):
        name = cluster_name_for(clash)
        raise Conflict(f"Contexts {clash} and {named[name]} would both be {name}. Rename one.")
    if uploaded := Cluster.objects.filter(name__in=named).exclude(credential="").first():
        raise Conflict(
            f"An administrator has added a cluster called {uploaded}. Rename the context."
        )
    copies.notice()
    for cluster in Cluster.objects.filter(on_command_line=True).exclude(name__in=named):
        writes.switch(cluster, "Slotboard was started without its context.", paused=True)
    for cluster in Cluster.objects.filter(name__in=named, on_command_line=False):
        writes.switch(cluster, "Slotboard was started with its context.", paused=False)
    Cluster.objects.exclude(name__in=named).update(on_command_line=False)
    for name, context in named.items():
        register(name, kubeconfig=kubeconfig, context=context, on_command_line=True)
    for cluster in Cluster.objects.all():
        flagged = allow_writes and cluster.name in named
        if cluster.writes_by_flag and not flagged:
            why = "Slotboard was started without --allow-writes for it."
            writes.switch(cluster, why, allow_writes=False)
        elif flagged and not (cluster.allow_writes or cluster.writes_forbidden):
            why = "Slotboard was started with --allow-writes."
            writes.switch(cluster, why, allow_writes=True, writes_by_flag=True, auto_repair=False)
    add_new_sources()
    return list(Cluster.objects.filter(name__in=named))


def add_new_sources() -> None:
    """A new release may watch further kinds."""
    copies.notice()
    for cluster in Cluster.objects.all():
        register(cluster.name)


@transaction.atomic
def confirm_identity(cluster_id: int, uid: str) -> None:
    """Remember the cluster's UID on first contact; later, raise WrongCluster if it differs."""
    if Cluster.objects.filter(pk=cluster_id, uid="").exists():
        list(SyncLease.objects.filter(pk=cluster_id).select_for_update())  # the first lock
        if Cluster.objects.filter(pk=cluster_id, uid="").update(uid=uid):
            removals.recall(Cluster.objects.get(pk=cluster_id))
    if other := Cluster.objects.filter(pk=cluster_id).exclude(uid=uid).first():
        raise WrongCluster(
            f"The name {other.name} now leads to another cluster than the one whose data is stored "
            f"(kube-system has UID {uid}, not {other.uid}). Give the new one another name, or "
            "remove the old one on the Clusters page, or use another --data-dir."
        )
