"""Keeps one turn of sync running for each cluster."""

from controlplane.celery import app, every, stopping
from devices.core import leases
from devices.models import Cluster

WAITS_FOR = 10  # seconds in the queue, after which beat has sent another


@app.task(expires=WAITS_FOR)
def sync_cluster(cluster_id: int) -> None:
    # Imported here, since every process loads this module and only workers need these.
    from controlplane import demo
    from controlplane.sync import turn

    is_demo = Cluster.objects.filter(pk=cluster_id, demo=True).exists()
    run_turn = demo.run_turn if is_demo else turn.run_turn
    if not stopping.is_set() and run_turn(cluster_id, stopping) and not stopping.is_set():
        sync_cluster.delay(cluster_id)


@every(seconds=2)
def attend_clusters() -> None:
    """Start the clusters that are new, or whose worker was lost. Duplicates exit at once."""
    from controlplane.sync import turn

    for cluster_id in leases.unattended():
        if not turn.is_running(cluster_id):
            sync_cluster.delay(cluster_id)


def restart_sync() -> None:
    """Start now, without waiting for the leases of a process that crashed to run out."""
    for cluster_id in Cluster.objects.values_list("pk", flat=True):
        leases.revoke(cluster_id)
    attend_clusters()
