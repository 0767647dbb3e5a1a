"""Registering clusters, and making sure that each name keeps meaning one cluster."""

import re
from typing import Any

from django.db import transaction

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


def confirm_identity(cluster_id: int, uid: str) -> None:
    """Remember the cluster's UID on first contact; later, raise WrongCluster if it differs."""
    Cluster.objects.filter(pk=cluster_id, uid="").update(uid=uid)
    if other := Cluster.objects.filter(pk=cluster_id).exclude(uid=uid).first():
        raise WrongCluster(
            f"The name {other.name} now leads to another cluster than the one whose data is stored "
            f"(kube-system has UID {uid}, not {other.uid}). Rename the context, or use another "
            "--data-dir."
        )
