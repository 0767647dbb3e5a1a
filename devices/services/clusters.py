"""Registering clusters, and making sure that each name keeps meaning one cluster."""

import re
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from devices.errors import Conflict
from devices.inventory.events import Kind
from devices.models import Cluster, Source, SyncLease
from devices.services import feed

MAX_NAME = 100


class WrongCluster(Exception):
    """A known name leads to another cluster than before."""


def name_for(context: str) -> str:
    """A context's name, made safe for URLs: `kind-gpu` stays, `admin@edge` becomes `admin-edge`."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", context).strip("-")[-MAX_NAME:] or "cluster"


@transaction.atomic
def register(name: str, **fields: Any) -> Cluster:
    """Create or update a cluster, with the rows that its sync needs."""
    cluster, _ = Cluster.objects.update_or_create(name=name, defaults=fields)
    SyncLease.objects.get_or_create(cluster=cluster)
    sources = [Source(cluster=cluster, kind=kind) for kind in Kind]
    Source.objects.bulk_create(sources, ignore_conflicts=True)
    feed.publish(None, [feed.EVERYTHING])
    return cluster


@transaction.atomic
def adopt(kubeconfig: str, contexts: Sequence[str], *, allow_writes: bool) -> list[Cluster]:
    """Make these contexts the command line's clusters. Its earlier ones are paused, not removed."""
    if Cluster.objects.filter(demo=True).exists():
        raise Conflict("This database holds the demo, which never mixes with real clusters.")
    named = {name_for(context): context for context in contexts}
    if clash := next((each for each in contexts if named[name_for(each)] != each), None):
        name = name_for(clash)
        raise Conflict(f"Contexts {clash} and {named[name]} would both be {name}. Rename one.")
    if uploaded := Cluster.objects.filter(name__in=named).exclude(credential="").first():
        raise Conflict(
            f"An administrator has added a cluster called {uploaded}. Rename the context."
        )
    Cluster.objects.filter(writes_by_flag=True).update(allow_writes=False, writes_by_flag=False)
    left_out = Cluster.objects.filter(on_command_line=True).exclude(name__in=named)
    left_out.update(paused=True, on_command_line=False)
    Cluster.objects.filter(name__in=named, on_command_line=False).update(paused=False)
    for name, context in named.items():
        register(name, kubeconfig=kubeconfig, context=context, on_command_line=True)
    adopted = Cluster.objects.filter(name__in=named)
    if allow_writes:
        adopted.filter(allow_writes=False).update(allow_writes=True, writes_by_flag=True)
    add_new_sources()
    return list(adopted)


def add_new_sources() -> None:
    """A new release may watch further kinds."""
    for cluster in Cluster.objects.all():
        register(cluster.name)


def confirm_identity(cluster_id: int, uid: str) -> None:
    """Remember the cluster's UID on first contact; later, raise WrongCluster if it differs."""
    Cluster.objects.filter(pk=cluster_id, uid="").update(uid=uid)
    if other := Cluster.objects.filter(pk=cluster_id).exclude(uid=uid).first():
        raise WrongCluster(
            f"The name {other.name} now leads to another cluster than the one whose data is stored "
            f"(kube-system has UID {uid}, not {other.uid}). Give the new one another name, or "
            "remove the old one on the Clusters page, or use another --data-dir."
        )
