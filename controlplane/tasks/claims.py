"""The ledger's periodic work: deadlines, retries of waiting pods, and findings."""

import logging

from django.utils import timezone

from controlplane import kube
from controlplane.celery import app, every
from controlplane.connections import client_for
from controlplane.writes import placements
from devices.claims.services import assume as assumptions
from devices.claims.services import findings as faults
from devices.claims.services import waits
from devices.errors import Conflict
from devices.models import Finding, Termination, Wait

logger = logging.getLogger(__name__)


@every(seconds=1)
def watch_waiting_pods() -> None:
    standing = Finding.objects.filter(origin=waits.ORIGIN, closed_at=None)
    concerned = Wait.objects.values_list("cluster").union(standing.values_list("cluster"))
    for (cluster_id,) in concerned:
        retry_waiting_pods(cluster_id)


@every(seconds=5)
def sweep_claims() -> None:
    # A task for each cluster, so that one which is out of reach delays no other.
    for cluster_id in set(assumptions.overdue(timezone.now()).values_list("cluster", flat=True)):
        expire_claims.apply_async((cluster_id,), expires=5)


@every(seconds=10)
def check_claims() -> None:
    faults.update_findings(timezone.now())


def retry_waiting_pods(cluster_id: int) -> None:
    prompts = waits.prompts_due(cluster_id, timezone.now())
    try:
        for prompt in prompts:
            client, of = placements.client_of(prompt.wait.cluster), prompt.pod.metadata
            placements.touch(client, of.namespace, of.name, of.uid, at := timezone.now())
            waits.prompted(prompt, at)
    except Conflict:  # Writes are off, so these pods wait for the scheduler's own sweep.
        pass
    except kube.KubeError as error:
        logger.warning("Could not have waiting pods retried: %s", error)


@app.task
def expire_claims(cluster_id: int) -> None:
    now = timezone.now()
    assumptions.expire_unreported(cluster_id, now)
    unsettled = list(assumptions.overdue(now).filter(cluster=cluster_id).exclude(assumed_pod=""))
    if not unsettled:
        return
    try:
        with client_for(unsettled[0].cluster) as client:
            while unsettled:
                claim = unsettled[-1]
                assumptions.settle(claim, placements.fetch(client, claim.namespace, claim.pod))
                unsettled.pop()
    except kube.KubeError as error:
        # If one was bound after all, sync revives its claim as soon as the server is back.
        for claim in unsettled:
            assumptions.abandon(claim, Termination.TIMED_OUT, f"No binding was seen. {error}")
