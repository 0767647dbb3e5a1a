"""Quota's periodic work: surveys, sweeps, and probes of the webhook."""

import logging
from contextlib import suppress
from itertools import chain
from operator import attrgetter

import msgspec
from django.utils import timezone

from controlplane import kube
from controlplane.celery import app, every
from controlplane.connections import client_for
from devices.chunks import chunks, grouped
from devices.inventory import dra
from devices.inventory.demand import QuotaDemand, claim_demand, pod_demand
from devices.inventory.objects import Pod
from devices.models import Charge, Cluster, NamespaceOwner
from devices.teams.services import loans, probes, reservations, survey, sweeps

logger = logging.getLogger(__name__)

TIMEOUT = 10
SWEPT_AT_ONCE = 100
MAY_NOT_PROBE = (
    "Slotboard's account may not send dry runs. Apply `slotboard manifests webhook` again with "
    "`--probe-as ACCOUNT`, where ACCOUNT is its service account in namespace slotboard, such as "
    "slotboard-access."
)
NOT_REACHED = (
    "The API server accepted a dry run without the webhook's answer. Its configuration is missing, "
    "exempts this namespace, or names an address or certificate that does not work."
)


@every(seconds=1)
def survey_teams() -> None:
    loans.announce_due()
    survey.run()


@every(seconds=5)
def sweep() -> None:
    now = timezone.now()
    reservations.expire()
    survey.judge_denials(now)
    # A task for each cluster, so that one which is out of reach delays no other.
    for cluster_id in set(sweeps.unconfirmed(now).values_list("cluster", flat=True)):
        sweep_cluster.apply_async((cluster_id,), expires=TIMEOUT)
    for cluster_id, owners in grouped(probes.due(now), lambda owner: owner.cluster_id).items():
        probe_cluster.apply_async((cluster_id, [owner.pk for owner in owners]), expires=TIMEOUT)


@app.task
def sweep_cluster(cluster_id: int) -> None:
    """Ask the API server for each object: a timer alone would free quota whenever sync lags."""
    cluster = Cluster.objects.get(pk=cluster_id)
    suspects = sweeps.unconfirmed(timezone.now()).filter(cluster=cluster)
    if cluster.demo:
        sweeps.resolve(suspects, [])
        return
    try:
        with client_for(cluster) as client:
            for objects in chunks(grouped(suspects, attrgetter("key")).values(), SWEPT_AT_ONCE):
                found = [_fetch(client, its_charges[0]) for its_charges in objects]
                sweeps.resolve(chain(*objects), filter(None, found))
    except kube.KubeError as error:
        logger.warning("Unconfirmed charges in %s stay until it answers: %s", cluster, error)


@app.task
def probe_cluster(cluster_id: int, owner_ids: list[int]) -> None:
    cluster = Cluster.objects.get(pk=cluster_id)
    waiting = list(NamespaceOwner.objects.filter(pk__in=owner_ids))
    try:
        with client_for(cluster) as client:
            while waiting:
                probes.record(waiting[-1], _probe(client, cluster, waiting[-1].name))
                waiting.pop()
    except kube.KubeError as error:
        for owner in waiting:
            probes.record(owner, str(error))


def _fetch(client: kube.Client, charge: Charge) -> QuotaDemand | None:
    if charge.kind == "ResourceClaim":
        return _fetch_claim(client, charge)
    path = f"/api/v1/namespaces/{charge.namespace}/pods/{charge.name}"
    try:
        answer = client.request("GET", path, timeout=TIMEOUT)
    except kube.NotFound:
        return None
    return pod_demand(msgspec.json.decode(answer, type=Pod))


def _fetch_claim(client: kube.Client, charge: Charge) -> QuotaDemand | None:
    for version in dra.VERSIONS:
        path = f"/apis/{dra.GROUP}/{version}/namespaces/{charge.namespace}/resourceclaims"
        with suppress(kube.NotFound):
            answer = client.request("GET", f"{path}/{charge.name}", timeout=TIMEOUT)
            return claim_demand(msgspec.json.decode(answer, type=dra.ResourceClaim))
    return None


def _probe(client: kube.Client, cluster: Cluster, namespace: str) -> str:
    """Why the webhook was not reached; empty if it was."""
    path = f"/api/v1/namespaces/{namespace}/pods"
    try:
        client.request("POST", path, probes.pod(), params={"dryRun": "All"}, timeout=TIMEOUT)
    except kube.Unreachable:
        raise
    except kube.KubeError as error:
        if probes.NO_SECRET in str(error):
            return probes.NO_SECRET
        if probes.proof(cluster) in str(error):
            return ""
        lacks_right = isinstance(error, kube.Forbidden) and 'create resource "pods"' in str(error)
        return f"The dry run failed: {error}" + (f" {MAY_NOT_PROBE}" if lacks_right else "")
    return NOT_REACHED
