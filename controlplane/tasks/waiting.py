"""Explains waiting workloads."""

from functools import partial

from django.core.cache import cache

from controlplane.celery import every
from devices.core.gateway import gateway_to
from devices.errors import Unavailable
from devices.inventory.names import DNS_LABEL, DNS_NAME
from devices.models import Cluster
from devices.models.observed import stable_id
from devices.waiting import services as waits
from devices.waiting.rules.creation import KINDS, Controller, controller_of

REMEMBERED = 10  # seconds


@every(seconds=3)
def explain_waits() -> None:
    for cluster in Cluster.objects.filter(pk__in=waits.clusters_due()):
        waits.take_turn(cluster.pk, partial(read_controller, cluster))


def read_controller(cluster: Cluster, namespace: str, kind: str, name: str) -> Controller | None:
    """Anyone who may create an Event chooses these names. Raises Unavailable."""
    if not (kind in KINDS and DNS_LABEL.fullmatch(namespace) and DNS_NAME.fullmatch(name)):
        raise Unavailable(f"Slotboard does not read a {kind}.")

    def read() -> Controller | str | None:
        try:
            with gateway_to(cluster) as gateway:
                whole = gateway.workload(kind, namespace, name)
        except Unavailable as error:
            return error.detail
        return controller_of(kind, whole) if whole else None

    key = f"controller/{stable_id(cluster.uid, namespace, kind, name)}"
    found: Controller | str | None = cache.get_or_set(key, read, REMEMBERED)
    if isinstance(found, str):
        raise Unavailable(found)
    return found
