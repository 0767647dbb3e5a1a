"""Turns the command line's kubeconfig and contexts into clusters."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from controlplane import kube
from controlplane.cli import CommandError
from controlplane.connections import client_for
from devices.clusters.services import registry as clusters
from devices.errors import Refusal
from devices.models import Cluster

IDENTITY_TIMEOUT = 3  # seconds; sync checks again whenever it reaches the cluster


def adopt(kubeconfig: Path | None, contexts: list[str], *, allow_writes: bool) -> list[Cluster]:
    try:
        adopted = clusters.adopt(str(kubeconfig or ""), contexts, allow_writes=allow_writes)
        known = [cluster for cluster in adopted if cluster.uid and not cluster.paused]
        with ThreadPoolExecutor(max_workers=32) as pool:
            uids = list(pool.map(_identity, known))
        for cluster, uid in zip(known, uids, strict=True):
            if uid:
                clusters.confirm_identity(cluster.pk, uid)
    except (clusters.WrongCluster, Refusal) as error:
        raise CommandError(str(error)) from None
    for cluster in adopted:
        if allow_writes and not cluster.allow_writes:
            print(
                f"Writes to {cluster} stay off despite --allow-writes: an administrator turned "
                "them off, or this database is a copy. Allow them on the cluster's Manage page.",
                file=sys.stderr,
            )
    return adopted


def _identity(cluster: Cluster) -> str | None:
    with suppress(kube.KubeError), client_for(cluster) as client:
        return client.cluster_uid(timeout=IDENTITY_TIMEOUT)
    return None
