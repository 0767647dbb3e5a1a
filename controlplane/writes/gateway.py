"""The services' gateway to a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from controlplane import kube
from controlplane.connections import client_for
from controlplane.writes.guard import writing_to
from devices.bindings.rules.controller import API_VERSIONS, US
from devices.core.gateway import Gateway, Json, Verb
from devices.errors import Conflict, Invalid, Unavailable
from devices.inventory import dra
from devices.models import Cluster
from devices.text.redaction import redact_text

PATIENCE = 10  # seconds; someone is waiting for a page
_GROUPS = API_VERSIONS | {"ReplicaSet": "apps/v1", "Job": "batch/v1"}


def workload_path(kind: str, namespace: str, name: str = "") -> str:
    within = f"namespaces/{namespace}/" if namespace else ""
    return f"/apis/{_GROUPS[kind]}/{within}{kind.lower()}s/{name}".rstrip("/")


def _configuration_path(namespace: str, name: str) -> str:
    return f"/apis/akri.sh/v0/namespaces/{namespace}/configurations/{name}".rstrip("/")


def read(client: kube.Client, path: str, **params: int | str) -> Json | None:
    try:
        return decode(client.request("GET", path, params=params, timeout=PATIENCE))
    except kube.NotFound:
        return None


def dra_version(client: kube.Client) -> str | None:
    return next((v for v in dra.VERSIONS if read(client, f"/apis/{dra.GROUP}/{v}")), None)


def decode(answer: bytes) -> Json:
    try:
        return msgspec.json.decode(answer, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        raise kube.Garbled("The server's answer is not a Kubernetes object.") from None


class _Open:
    def __init__(self, cluster: Cluster, client: kube.Client) -> None:
        self._cluster, self._client = cluster, client

    def workload(self, kind: str, namespace: str, name: str) -> Json | None:
        return read(self._client, workload_path(kind, namespace, name))

    def workloads(self, kind: str, namespace: str, limit: int) -> list[Json]:
        listed = read(self._client, workload_path(kind, namespace), limit=limit) or {}
        return [item | {"kind": kind} for item in listed.get("items", ())]

    def dra_version(self) -> str | None:
        return dra_version(self._client)

    def configuration(self, namespace: str, name: str) -> Json | None:
        return read(self._client, _configuration_path(namespace, name))

    def write_configuration(self, verb: Verb, whole: Json, *, dry_run: bool) -> Json:
        metadata = whole["metadata"]
        path = _configuration_path(
            metadata["namespace"], "" if verb == "POST" else metadata["name"]
        )
        params = {"dryRun": "All" if dry_run else None, "fieldManager": US.manager}
        if verb == "DELETE":
            # With a body, the server reads a deletion's options from there alone.
            preconditions = {key: metadata[key] for key in ("uid", "resourceVersion")}
            whole = {"preconditions": preconditions, "dryRun": ["All"] if dry_run else []}
        else:  # An older Akri's schema lacks some fields, which the server would silently drop.
            params["fieldValidation"] = "Strict"
        try:
            with writing_to(self._cluster.pk) as client:
                return decode(client.request(verb, path, whole, params=params, timeout=PATIENCE))
        except kube.Conflict as error:
            raise Conflict(error.message, code="exists" if verb == "POST" else "changed") from None
        except kube.Invalid as error:
            raise Invalid(f"The cluster refused it: {redact_text(error.message)}") from None
        except (kube.Forbidden, kube.NotFound) as error:
            hint = (
                "" if error.status == 403 else " Check the namespace, and that Akri is installed."
            )
            why = f"The cluster refused it: {redact_text(error.message).rstrip('.')}.{hint}"
            raise Conflict(why, code="cluster_refused") from None


@contextmanager
def open_gateway(cluster: Cluster) -> Iterator[Gateway]:
    try:
        with client_for(cluster) as client:
            if client.cluster_uid(timeout=PATIENCE) != cluster.uid:
                raise Unavailable(f"The name {cluster.name} now leads to another cluster.")
            yield _Open(cluster, client)
    except kube.KubeError as error:
        raise Unavailable(f"Cluster {cluster.name}: {error.message}") from None
