"""Explains waiting workloads."""

from time import time
from typing import NamedTuple

from django.core.cache import cache

from controlplane.celery import app, every
from devices.core.gateway import gateway_to
from devices.errors import Unavailable
from devices.models import Cluster
from devices.models.observed import stable_id
from devices.waiting import services as waits
from devices.waiting.rules.creation import Controller, can_ask_for, controller_of

# In seconds.
FRESH_FOR = 10  # an answer, or a failure, before the server is asked again
KEPT_FOR = 300  # an answer, in case the server gives no other
ASKING = 5  # of one turn
LEFT_ALONE = 60  # a server that took longer than that to fail


class _Answer(NamedTuple):
    asked_at: float = 0
    answered_at: float = 0
    controller: Controller | None = None


@every(seconds=3)
def explain_waits() -> None:
    # A task for each cluster, so that one which fails or hangs delays no other.
    for cluster_id in waits.clusters_due():
        check_waits.apply_async((cluster_id,), expires=10)


@app.task
def check_waits(cluster_id: int) -> None:
    for cluster in Cluster.objects.filter(pk=cluster_id):
        waits.take_turn(cluster.pk, Controllers(cluster).read)


class Controllers:
    """Reads a cluster's controllers during one turn."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._spent = cluster, 0.0
        self._hanging = f"controllers/{cluster.pk}/hanging"

    def read(self, namespace: str, kind: str, name: str) -> Controller | None:
        """Raises Unavailable."""
        if not can_ask_for(namespace, kind, name):
            raise Unavailable(f"Slotboard does not read a {kind}.")
        key = f"controller/{stable_id(self._cluster.uid, namespace, kind, name)}"
        answer: _Answer = cache.get(key, _Answer())
        due = time() - answer.asked_at > FRESH_FOR
        if due and self._spent < ASKING and not cache.get(self._hanging):
            answer = self._ask(namespace, kind, name) or answer._replace(asked_at=time())
            cache.set(key, answer, KEPT_FOR)
        if time() - answer.answered_at > KEPT_FOR:
            raise Unavailable(f"{kind} {namespace}/{name} could not be read.")
        return answer.controller

    def _ask(self, namespace: str, kind: str, name: str) -> _Answer | None:
        began = time()
        try:
            with gateway_to(self._cluster) as gateway:
                whole = gateway.workload(kind, namespace, name)
            return _Answer(began, began, controller_of(kind, whole) if whole else None)
        except Unavailable:
            if time() - began > ASKING:
                cache.set(self._hanging, True, LEFT_ALONE)
            return None
        finally:
            self._spent += time() - began
