"""Usage records begin when a node or pool is rebuilt, as only then is a GPU's model known."""

from collections.abc import Iterator

from msgspec.structs import replace

from devices.chargeback.queries.ledger import KINDS
from devices.chargeback.services import records
from devices.core.batch import Batch
from devices.inventory import objects
from devices.inventory.demand import claim_demand, pod_demand
from devices.inventory.events import Kind
from devices.models import Pod


def follow(batch: Batch) -> None:
    pods = [
        *((pod, False) for pod in _on_rebuilt_nodes(batch) if not pod.finished),
        *((pod, False) for pod in batch.pods if pod.finished),
        *((pod, True) for pod in batch.removed_pods),
    ]
    claims = [
        *((claim, False) for claim in batch.allocated.values()),
        *((claim, False) for claim in batch.changed[Kind.RESOURCE_CLAIMS] if not claim.results),
        *((claim, True) for claim in batch.removed[Kind.RESOURCE_CLAIMS]),
    ]
    if not pods and not claims:
        return
    namespaces = {each.metadata.namespace for each, _ in (*pods, *claims)}
    owners = records.owners_of(batch.cluster, namespaces)
    demands = [claim_demand(claim, deleted=deleted) for claim, deleted in claims]
    demands += (
        pod_demand(pod, deleted=deleted)
        for pod, deleted in pods
        if pod.metadata.namespace in owners or _names_a_device(pod)
    )
    breaks = {KINDS.get(kind): since for kind, since in batch.unseen_since.items()}
    marked = [replace(demand, unseen_since=breaks.get(demand.kind)) for demand in demands]
    records.record(batch.cluster, marked, owners, batch.now)


def _on_rebuilt_nodes(batch: Batch) -> Iterator[objects.Pod]:
    for facts in filter(None, batch.nodes.values()):
        yield from (pod for pod in facts.pods if pod.metadata.uid not in facts.assumed)
    if missing := [name for name, facts in batch.nodes.items() if facts is None]:
        yield from (
            row.parsed for row in Pod.objects.filter(cluster=batch.cluster, node__in=missing)
        )


def _names_a_device(pod: objects.Pod) -> bool:
    """Most pods do not, and this is far cheaper than adding up their requests."""
    stated = (each.resources for each in (*pod.spec.containers, *pod.spec.init_containers))
    return any("/" in name for each in stated for name in (*each.limits, *each.requests))
