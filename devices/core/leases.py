"""The right to write a cluster's observed rows, held by one worker at a time."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from devices.models import SyncLease
from devices.models.prepared import Update, prepared_update

LEASE_TTL = timedelta(seconds=30)
LAPSED = Q(expires_at=None) | Q(expires_at__lt=Now())


class LeaseLost(Exception):
    """Another worker has taken over, or the cluster was paused or removed."""


def take(cluster_id: int) -> SyncLease | None:
    """None if somebody holds it, or if the cluster is paused or gone."""
    lease = SyncLease.objects.filter(pk=cluster_id)
    with transaction.atomic():
        free = lease.filter(LAPSED)
        if not lease.filter(cluster__paused=False).exists():
            return None
        if not free.update(epoch=F("epoch") + 1, expires_at=Now() + LEASE_TTL):
            return None
        return lease.select_related("cluster").get()


def renew(lease: SyncLease) -> None:
    """Extend the lease, or raise LeaseLost. Call first in each batch.

    The row stays locked until commit, so a stalled former holder cannot write after a new one.
    """
    if not _extend(lease.pk, lease.epoch):
        raise LeaseLost(f"cluster {lease.pk} is no longer at epoch {lease.epoch}")


@prepared_update
def _extend(cluster_id: int, epoch: int) -> Update:
    return SyncLease.objects.filter(pk=cluster_id, epoch=epoch), {"expires_at": Now() + LEASE_TTL}


def release(lease: SyncLease) -> None:
    SyncLease.objects.filter(pk=lease.pk, epoch=lease.epoch).update(expires_at=None)


def revoke(cluster_id: int) -> None:
    """End the present turn, whoever holds it."""
    SyncLease.objects.filter(pk=cluster_id).update(epoch=F("epoch") + 1, expires_at=None)


def unattended() -> list[int]:
    """The clusters that should be syncing, and are not."""
    waiting = SyncLease.objects.filter(LAPSED, cluster__paused=False)
    return list(waiting.values_list("pk", flat=True))
