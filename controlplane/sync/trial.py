"""An administrator's test of a cluster: the requests of sync, and the right to write."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from controlplane import kube
from controlplane.connections import client_for
from controlplane.kube import access
from controlplane.sync.endpoint import Discovery, Endpoint
from controlplane.sync.resources import RESOURCES, UNIDENTIFIED
from devices.inventory.events import SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models import Cluster

TIMEOUT = 10


class Check(NamedTuple):
    subject: str
    outcome: Literal["passed", "absent", "warning", "failed"]
    detail: str


def try_cluster(cluster: Cluster, write_rules: list[dict[str, Any]]) -> Iterator[Check]:
    try:
        with client_for(cluster) as client:
            yield _identity(cluster, client)
            discovery = Discovery(client, TIMEOUT)
            for kind, resource in RESOURCES.items():
                yield _source(kind, Endpoint(discovery, resource))
            if cluster.allow_writes:
                yield _writes(client, write_rules)
    except kube.KubeError as error:
        yield Check("connection", "failed", error.message)


def _identity(cluster: Cluster, client: kube.Client) -> Check:
    try:
        uid = client.cluster_uid(timeout=TIMEOUT)
    except (kube.Forbidden, kube.NotFound):
        return Check("connection", "warning", UNIDENTIFIED)
    if cluster.uid not in ("", uid):
        return Check("connection", "failed", f"{client.server} is now another cluster.")
    if Cluster.objects.filter(uid=uid).exclude(pk=cluster.pk).exists():
        return Check(
            "connection", "warning", "It is also here under another name, so it counts twice."
        )
    return Check("connection", "passed", f"{client.server} accepts the credentials.")


def _writes(client: kube.Client, rules: list[dict[str, Any]]) -> Check:
    if denied := list(access.denied(client, rules)):
        fix = "Apply `slotboard manifests access --allow-writes`, or set the chart's allowWrites."
        return Check("writes", "failed", f"The account may not {'; '.join(denied)}. {fix}")
    return Check("writes", "passed", "The account has every right that writes need.")


def _source(kind: str, endpoint: Endpoint) -> Check:
    try:
        with endpoint.watch(endpoint.locate(TIMEOUT), 1, TIMEOUT):
            return Check(kind, "passed", "Can be listed and watched.")
    except kube.Unreachable:
        raise
    except kube.KubeError as error:
        state, detail = endpoint.diagnose(error)
        if state == SourceState.FORBIDDEN and kind in OPTIONAL_KINDS:
            return Check(kind, "warning", f"Verdicts that need it are unknown. {detail}")
        return Check(kind, "absent" if state == SourceState.ABSENT else "failed", detail)
