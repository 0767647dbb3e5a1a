"""How a service asks a cluster for what sync does not keep: whole objects, secrets and all.

The control plane supplies the implementation. Never call it inside a transaction.
"""

from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from django.conf import settings
from django.utils.module_loading import import_string

from devices.errors import Unavailable
from devices.inventory.events import Kind
from devices.models import Cluster

Json = dict[str, Any]
Verb = Literal["POST", "PUT", "DELETE"]


class Gateway(Protocol):
    """Reads give None for an object that does not exist, and raise Unavailable."""

    def workload(self, kind: str, namespace: str, name: str) -> Json | None: ...

    def workloads(self, kind: str, namespace: str, limit: int) -> list[Json]:
        """An empty namespace means all."""

    def dra_version(self) -> str | None:
        """The newest that the cluster serves."""

    def configuration(self, namespace: str, name: str) -> Json | None: ...

    def write_configuration(self, verb: Verb, whole: Json, *, dry_run: bool) -> Json:
        """Raises a Refusal, also if writes are off. So do the other writes."""

    def node(self, name: str) -> Json | None: ...

    def patch_node(self, name: str, patch: Json) -> bool:
        """False if the node has changed since the version in the patch."""

    def taint_rule_version(self) -> str | None: ...

    def create_taint_rule(self, rule: Json) -> None:
        """One of that name may exist already."""

    def delete_taint_rule(self, name: str) -> None:
        """It may be gone already."""


def gateway_to(cluster: Cluster) -> AbstractContextManager[Gateway]:
    """Raises Unavailable at once, instead of after a timeout, if sync cannot reach it either."""
    if cluster.demo:
        raise Unavailable(f"{cluster.name} is a demo, with no API server to ask.")
    if cluster.paused or not cluster.uid or cluster.sources.get(kind=Kind.NODES).failed:
        raise Unavailable(f"Cluster {cluster.name} is not connected.")
    opened: AbstractContextManager[Gateway] = import_string(settings.CLUSTER_GATEWAY)(cluster)
    return opened
