"""Runs simulations, and keeps `admission_failures` findings current."""

from functools import partial

import msgspec

from controlplane import kube
from controlplane.celery import every, runs
from controlplane.connections import client_for
from devices.errors import Unavailable
from devices.models import Cluster
from devices.queries.simulations import JOB_KIND
from devices.services import admission_failures, simulations
from devices.simulations.budgets import Budget


class _Budgets(msgspec.Struct):
    items: list[Budget]


def read_budgets(cluster: Cluster) -> list[Budget]:
    """Read for each plan: what they allow changes by the second, and nothing else needs them."""
    if cluster.demo:
        return []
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


@every(seconds=15)
def review_admission_failures() -> None:
    admission_failures.review_open()
