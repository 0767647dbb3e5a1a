"""Runs simulations, and keeps `admission_failures` findings current."""

from functools import partial

import msgspec

from controlplane import kube
from controlplane.celery import every, runs
from controlplane.connections import client_for
from controlplane.demo import racks
from devices.admissions import services as admission_failures
from devices.errors import Unavailable
from devices.fleet.queries import scheduling
from devices.models import Cluster
from devices.simulations import services as simulations
from devices.simulations.queries.results import JOB_KIND
from devices.simulations.rules.budgets import Budget


class _Budgets(msgspec.Struct):
    items: list[Budget]


def read_budgets(cluster: Cluster) -> list[Budget]:
    """Read for each plan: what they allow changes by the second, and nothing else needs them."""
    if cluster.demo:
        return msgspec.convert(racks.BUDGETS, _Budgets).items
    try:
        if cluster.paused:
            raise ValueError(f"{cluster.name} is paused.")
        with client_for(cluster) as client:
            listed = client.get("/apis/policy/v1/poddisruptionbudgets")
        return msgspec.json.decode(listed, type=_Budgets).items
    except (kube.KubeError, ValueError) as error:
        raise Unavailable(
            f"A plan needs the disruption budgets, which cannot be read: {error}"
        ) from None


runs(JOB_KIND)(partial(simulations.run, read_budgets=read_budgets))


every(seconds=120)(scheduling.forget_unused)


@every(seconds=15)
def update_admission_failures() -> None:
    admission_failures.update_open_findings()
