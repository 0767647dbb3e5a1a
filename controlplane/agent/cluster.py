"""All that the agent asks of the API server."""

from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from controlplane.kube import Client, Garbled, NotFound
from devices.inventory import report as formats
from devices.inventory.base import KubeValue
from devices.inventory.objects import Node, Pod
from devices.inventory.report import NodeReport, Report

T = TypeVar("T")

TIMEOUT = 10
REPORTS = f"/apis/{formats.GROUP}/{formats.VERSION}/{formats.PLURAL}"
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{formats.LEASE_NAMESPACE}/leases"
CACHED = {"resourceVersion": "0"}  # The API server answers without asking etcd.


class _Pods(KubeValue, frozen=True):
    items: tuple[Pod, ...] = ()


class NodeApi:
    """One node's objects. Every failure is a KubeError."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self._segment = quote(name, safe="")

    def node(self) -> Node:
        try:
            return self._get(f"/api/v1/nodes/{self._segment}", Node, CACHED)
        except NotFound:
            raise NotFound(f'The cluster has no node "{self._name}". Check --node.', 404) from None

    def active_pods(self) -> list[Pod]:
        here = {"fieldSelector": f"spec.nodeName={self._name}"}
        return [pod for pod in self._get("/api/v1/pods", _Pods, here).items if not pod.finished]

    def report(self) -> NodeReport | None:
        """The stored report, unless there is none that we can read."""
        try:
            return self._get(f"{REPORTS}/{self._segment}", NodeReport, {})
        except (NotFound, Garbled):
            return None

    def write_report(self, node: Node, report: Report, digest: str) -> None:
        manifest = {
            "apiVersion": f"{formats.GROUP}/{formats.VERSION}",
            "kind": "NodeReport",
            "metadata": _owned_by(node),
            "digest": digest,
            "report": report,
        }
        self._apply(REPORTS, manifest)

    def renew_lease(self, node: Node, digest: str, duration: int, *, release: bool) -> None:
        manifest = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                **_owned_by(node),
                "labels": {formats.LEASE_LABEL: "true"},
                "annotations": {formats.DIGEST_ANNOTATION: digest},
            },
            "spec": {
                "holderIdentity": "" if release else self._name,
                "leaseDurationSeconds": duration,
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        self._apply(LEASES, manifest)

    def _get(self, path: str, shape: type[T], params: dict[str, str]) -> T:
        answer = self._client.request("GET", path, params=params, timeout=TIMEOUT)
        try:
            return msgspec.json.decode(answer, type=shape)
        except (ValueError, RecursionError) as error:
            raise Garbled(f"The answer for {path} is malformed: {error}.") from None

    def _apply(self, collection: str, manifest: dict[str, Any]) -> None:
        try:
            self._client.request(
                "PATCH",
                f"{collection}/{self._segment}",
                manifest,
                content_type="application/apply-patch+yaml",
                params={"fieldManager": "slotboard-agent", "force": True},
                timeout=TIMEOUT,
            )
        except NotFound:
            raise NotFound(
                f"The cluster lacks the CRD or namespace for the {manifest['kind']}. "
                "Run: slotboard manifests agent --image IMAGE | kubectl apply -f -",
                404,
            ) from None


def _owned_by(node: Node) -> dict[str, Any]:
    name = node.metadata.name
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.metadata.uid}
    return {"name": name, "ownerReferences": [owner]}
