"""The services' gateway to a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import msgspec

from controlplane import kube
from controlplane.connections import client_for
from controlplane.writes.guard import writing_to
from devices.bindings.rules.controller import API_VERSIONS, US
from devices.core.gateway import Gateway, Json, Verb
from devices.errors import Conflict, Invalid, Unavailable
from devices.inventory import dra
from devices.models import Cluster
from devices.repairs.rules.plans import MANAGER
from devices.text.redaction import redact_text

PATIENCE = 10  # seconds; someone is waiting for a page
_GROUPS = API_VERSIONS | {"ReplicaSet": "apps/v1", "Job": "batch/v1"}


def workload_path(kind: str, namespace: str, name: str = "") -> str:
    within = f"namespaces/{namespace}/" if namespace else ""
    return f"/apis/{_GROUPS[kind]}/{within}{kind.lower()}s/{name}".rstrip("/")


def _configuration_path(namespace: str, name: str) -> str:
    return f"/apis/akri.sh/v0/namespaces/{namespace}/configurations/{name}".rstrip("/")


def _rules_path(version: str) -> str:
    return f"/apis/{dra.GROUP}/{version}/devicetaintrules"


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

    def node(self, name: str) -> Json | None:
        return read(self._client, f"/api/v1/nodes/{quote(name, safe='')}")

    def patch_node(self, name: str, patch: Json) -> bool:
        path = f"/api/v1/nodes/{quote(name, safe='')}"
        return self._write("PATCH", path, patch, "application/merge-patch+json")

    def taint_rule_version(self) -> str | None:
        versions = dra.TAINT_RULE_VERSIONS
        return next((v for v in versions if read(self._client, _rules_path(v), limit=1)), None)

    def create_taint_rule(self, rule: Json) -> None:
        self._write("POST", _rules_path(rule["apiVersion"].partition("/")[2]), rule)

    def delete_taint_rule(self, name: str) -> None:
        if version := self.taint_rule_version():
            self._write("DELETE", f"{_rules_path(version)}/{name}")

    def _write(
        self, verb: str, path: str, body: Json | None = None, kind: str = "application/json"
    ) -> bool:
        """False if the object exists already, has changed, or is gone."""
        params = {"fieldManager": MANAGER} if body else None
        try:
            with writing_to(self._cluster.pk) as client:
                client.request(verb, path, body, content_type=kind, params=params, timeout=PATIENCE)
        except (kube.Conflict, kube.NotFound):
            return False
        except (kube.Forbidden, kube.Invalid) as error:
            why = f"The cluster refused it: {redact_text(error.message)}"
            raise Conflict(why, code="cluster_refused") from None
        return True


@contextmanager
def open_gateway(cluster: Cluster) -> Iterator[Gateway]:
    try:
        with client_for(cluster) as client:
            if client.cluster_uid(timeout=PATIENCE) != cluster.uid:
                raise Unavailable(f"The name {cluster.name} now leads to another cluster.")
            yield _Open(cluster, client)
    except kube.KubeError as error:
        raise Unavailable(f"Cluster {cluster.name}: {error.message}") from None
