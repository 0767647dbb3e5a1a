"""What the extender writes: a pod's binding, and the annotation that has it retried."""

import time
from datetime import datetime

import msgspec
from django.utils import timezone

from controlplane import kube
from controlplane.writes.guard import writing_to
from devices.claims.queries import node_cache
from devices.claims.services import assume as assumptions
from devices.core.writes import require_writes
from devices.errors import Conflict, NotFound
from devices.inventory.objects import Pod
from devices.models import Claim, Cluster, Termination

RETRY_ANNOTATION = "slotboard.dev/retry"
TIMEOUT = 4  # seconds, for each request
TRIES = 3
CLIENT_SECONDS = 60
MAX_EXPECTED = 200

_clients: dict[int, tuple[tuple[str, ...], float, kube.Client]] = {}
_expected: dict[tuple[int, str, str, str], Pod] = {}


def client_of(cluster: Cluster) -> kube.Client:
    """A shared client, as a handshake and an identity check would triple the cost of a bind."""
    require_writes(cluster)
    way = cluster.uid, cluster.kubeconfig, cluster.context, cluster.credential
    known = _clients.get(cluster.pk)
    if known is None or known[0] != way or known[1] < time.monotonic():
        # The former one is not closed: another thread may be in mid-request.
        known = way, time.monotonic() + CLIENT_SECONDS, writing_to(cluster.pk, timeout=TIMEOUT)
        _clients[cluster.pk] = known
    return known[2]


def expect(cluster: Cluster, pod: Pod) -> None:
    """Keep the scheduler's copy of a pod, which spares `bind` a request if it comes to us."""
    of = pod.metadata
    if len(_expected) >= MAX_EXPECTED:
        _expected.clear()
    if of.uid and of.resource_version:  # With these, a binding fails if the copy is outdated.
        _expected[cluster.pk, of.namespace, of.name, of.uid] = pod


def bind(cluster: Cluster, namespace: str, name: str, uid: str, node: str) -> None:
    """Recheck, assume, then bind. Raises Refusal or KubeError."""
    client = client_of(cluster)
    pod = _expected.pop((cluster.pk, namespace, name, uid), None) or fetch(client, namespace, name)
    if pod is None or uid not in ("", pod.metadata.uid) or pod.metadata.deletion_timestamp:
        raise NotFound(f"Pod {namespace}/{name} has been deleted.")
    if pod.spec.node_name == node:
        return
    if pod.spec.node_name:
        raise Conflict(f"Pod {namespace}/{name} is bound to {pod.spec.node_name} already.")
    if not node_cache.is_known(cluster.pk, node):
        # It may only be new to us. The API server would bind to any name at all.
        client.request("GET", f"/api/v1/nodes/{node}", timeout=TIMEOUT)
    claim = assumptions.assume(cluster, pod, node)
    try:
        _send(client, pod, node)
    except kube.KubeError as error:
        if not _recover(client, claim, error):
            raise


def fetch(client: kube.Client, namespace: str, name: str) -> Pod | None:
    try:
        return _decode(client.request("GET", _path(namespace, name), timeout=TIMEOUT))
    except kube.NotFound:
        return None


def touch(client: kube.Client, namespace: str, name: str, uid: str, at: datetime) -> Pod | None:
    """Change the pod, which makes the scheduler try it again. None if it is gone."""
    patch = {"metadata": {"uid": uid, "annotations": {RETRY_ANNOTATION: at.isoformat()}}}
    path, merge = _path(namespace, name), "application/merge-patch+json"
    try:
        return _decode(client.request("PATCH", path, patch, content_type=merge, timeout=TIMEOUT))
    except (kube.NotFound, kube.Conflict, kube.Invalid):  # the latter two for another uid
        return None


def _send(client: kube.Client, pod: Pod, node: str) -> None:
    """The binding holds only for this version of the pod, so `_recover` can call it off."""
    of = pod.metadata
    for tries_left in reversed(range(TRIES)):
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": of.name, "uid": of.uid, "resourceVersion": of.resource_version},
            "target": {"kind": "Node", "name": node},
        }
        try:
            client.request(
                "POST", f"{_path(of.namespace, of.name)}/binding", binding, timeout=TIMEOUT
            )
            return
        except kube.Conflict:
            now = fetch(client, of.namespace, of.name) if tries_left else None
            if now is None or now.spec.node_name or now.metadata.uid != of.uid:
                raise
            of = now.metadata


def _recover(client: kube.Client, claim: Claim, error: kube.KubeError) -> bool:
    """Release the claim of a binding that failed. True if the pod turns out to be bound.

    A request that got no clear answer may still take effect. Touching the pod ends that: the
    answer shows either the binding, or a version to which it no longer applies.
    """
    if not 400 <= error.status < 500:
        try:
            pod = touch(client, claim.namespace, claim.pod, claim.uid, timezone.now())
        except kube.KubeError:
            return False  # The outcome is unknown, so the claim stands until its deadline.
        if pod and pod.spec.node_name == claim.node:
            return True
    assumptions.abandon(claim, Termination.FAILED_TO_BIND, str(error))
    return False


def _path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def _decode(answer: bytes) -> Pod:
    try:
        return msgspec.json.decode(answer, type=Pod)
    except (ValueError, RecursionError):
        raise kube.Garbled("The server's answer is not a pod.") from None
