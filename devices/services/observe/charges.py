"""Charges follow the pods."""

from devices.inventory.demand import pod_demand
from devices.models import NamespaceOwner
from devices.services.observe.batch import Batch
from devices.services.quota import charges


def follow(batch: Batch) -> None:
    names = {pod.metadata.namespace for pod in (*batch.pods, *batch.removed_pods)}
    owners = NamespaceOwner.objects.filter(cluster=batch.cluster, name__in=names)
    owned = set(owners.values_list("name", flat=True))
    demands = [
        pod_demand(pod, deleted=deleted)
        for pods, deleted in ((batch.pods, False), (batch.removed_pods, True))
        for pod in pods
        if pod.metadata.namespace in owned
    ]
    if demands:
        batch.topics |= charges.settle(batch.cluster.pk, demands, batch.now)
