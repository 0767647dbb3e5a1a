"""Charges follow the pods and the ResourceClaims."""

from msgspec.structs import replace

from devices.core.batch import Batch
from devices.inventory.demand import claim_demand, pod_demand
from devices.inventory.events import Kind
from devices.teams.services import charges


def follow(batch: Batch) -> None:
    claims, removed_claims = (
        batch.changed[Kind.RESOURCE_CLAIMS],
        batch.removed[Kind.RESOURCE_CLAIMS],
    )
    touched = (*batch.pods, *batch.removed_pods, *claims, *removed_claims)
    names = {each.metadata.namespace for each in touched}
    owned = charges.owners_of(batch.cluster.pk, names)
    demands = [
        replace(pod_demand(pod, deleted=deleted), unseen_since=batch.unseen_since.get(Kind.PODS))
        for pods, deleted in ((batch.pods, False), (batch.removed_pods, True))
        for pod in pods
        if pod.metadata.namespace in owned
    ]
    demands += [
        replace(
            claim_demand(claim, deleted=deleted),
            unseen_since=batch.unseen_since.get(Kind.RESOURCE_CLAIMS),
        )
        for own, deleted in ((claims, False), (removed_claims, True))
        for claim in own
        if claim.metadata.namespace in owned
    ]
    if demands:
        batch.topics |= charges.settle(batch.cluster.pk, demands, batch.now)
