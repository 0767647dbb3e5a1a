"""Usage records begin when a node or pool is rebuilt, as only then is a GPU's model known."""

from msgspec.structs import replace

from devices.chargeback.queries.ledger import KINDS
from devices.chargeback.services import records
from devices.core.batch import Batch
from devices.inventory import objects
from devices.inventory.demand import claim_demand, pod_demand
from devices.inventory.events import Kind
from devices.inventory.nodes import NodeFacts
from devices.models import Pod


def follow(batch: Batch) -> None:
    pods = [pod for facts in batch.nodes.values() if facts for pod in _bound(facts)]
    if missing := [name for name, facts in batch.nodes.items() if facts is None]:
        pods += (row.parsed for row in Pod.objects.filter(cluster=batch.cluster, node__in=missing))
    demands = [
        *(pod_demand(pod) for pod in pods if not pod.finished),
        *(pod_demand(pod) for pod in batch.pods if pod.finished),
        *(pod_demand(pod, deleted=True) for pod in batch.removed_pods),
        *map(claim_demand, batch.allocated.values()),
        *(
            claim_demand(claim)
            for claim in batch.changed[Kind.RESOURCE_CLAIMS]
            if not claim.results
        ),
        *(claim_demand(claim, deleted=True) for claim in batch.removed[Kind.RESOURCE_CLAIMS]),
    ]
    breaks = {KINDS.get(kind): since for kind, since in batch.unseen_since.items()}
    demands = [replace(demand, unseen_since=breaks.get(demand.kind)) for demand in demands]
    records.record(batch.cluster, demands, batch.now)


def _bound(facts: NodeFacts) -> list[objects.Pod]:
    return [pod for pod in facts.pods if pod.metadata.uid not in facts.assumed]
