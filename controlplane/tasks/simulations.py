"""Runs simulations, and keeps `admission_failures` findings current."""

from functools import partial
from urllib.parse import quote

import msgspec

from controlplane import kube
from controlplane.celery import every, runs
from controlplane.connections import client_for
from devices.admissions import services as admission_failures
from devices.errors import Unavailable
from devices.models import Cluster
from devices.simulations import services as simulations
from devices.simulations.queries import JOB_KIND
from devices.simulations.rules.budgets import Budget


class _Budgets(msgspec.Struct):
    items: list[Budget]


class _Names(msgspec.Struct):
    items: list[msgspec.Raw]


class ClusterReader:
    """Reads for each simulation: budgets change by the second, and nothing else needs these."""

    def budgets(self, cluster: Cluster) -> list[Budget]:
        try:
            listed = _list(cluster, "/apis/policy/v1/poddisruptionbudgets")
            return msgspec.json.decode(listed, type=_Budgets).items
        except (kube.KubeError, ValueError) as error:
            raise Unavailable(
                f"A plan needs the disruption budgets, which cannot be read: {error}"
            ) from None

    def namespace_rules(self, cluster: Cluster, namespace: str) -> tuple[str, ...]:
        found = []
        for kind in ("ResourceQuota", "LimitRange"):
            plural = f"{kind.lower()}s"
            try:
                listed = _list(cluster, f"/api/v1/namespaces/{quote(namespace, safe='')}/{plural}")
                if msgspec.json.decode(listed, type=_Names).items:
                    found.append(f"the namespace's {kind}")
            except (kube.KubeError, ValueError):
                return (f"the namespace's {kind}, if it has one (it could not list {plural})",)
        return tuple(found)


def _list(cluster: Cluster, path: str) -> bytes:
    if cluster.demo:
        return b'{"items": []}'
    if cluster.paused:
        raise ValueError(f"{cluster.name} is paused.")
    with client_for(cluster) as client:
        return client.get(path)


runs(JOB_KIND)(partial(simulations.run, reader=ClusterReader()))


@every(seconds=15)
def update_admission_failures() -> None:
    admission_failures.update_open_findings()
