"""Who holds an allocated device."""

from collections.abc import Iterator, Mapping

from devices.inventory.dra import POD_CLAIM_NAME
from devices.inventory.objects import Pod
from devices.inventory.slots import Sighting, Witness
from devices.sources.dra.pools import Use


def sightings_of(use: Use, pods: Mapping[str, Pod], node: str) -> Iterator[Sighting]:
    """One for each pod that the claim is reserved for, or else one for the claim alone.

    `pods` are by uid. `node` stands in for that of a pod which is not bound yet.
    """
    claim, result = use

    def sighting(on: str, name: str = "", uid: str = "", container: str = "") -> Sighting:
        holder = claim.metadata.namespace, name, uid, container
        consumed = {key: str(amount) for key, amount in result.consumed_capacity.items()}
        requested_as = claim.class_of(result)
        return Sighting(Witness.DRA, on, requested_as, *holder, claim.metadata.name, consumed)

    for consumer in claim.pods:
        pod = pods.get(consumer.uid)
        on = (pod and pod.spec.node_name) or node
        yield sighting(on, consumer.name, consumer.uid, _container(pod, use) if pod else "")
    if not claim.pods:
        yield sighting(node)


def _container(pod: Pod, use: Use) -> str:
    """The first that is given the device, with those that exit last."""
    metadata, extended = use.claim.metadata, pod.status.extended_resource_claim_status
    if extended and extended.resource_claim_name == metadata.name:
        containers = {each.request_name: each.container_name for each in extended.request_mappings}
        return containers.get(use.result.request, "")
    names = {e.name for e in pod.spec.resource_claims if e.resource_claim_name == metadata.name}
    names = names or {metadata.annotations.get(POD_CLAIM_NAME, "")}
    requests = ("", use.result.request, use.result.request.partition("/")[0])
    for container in (*pod.spec.containers, *pod.spec.init_containers):
        if any(c.name in names and c.request in requests for c in container.resources.claims):
            return container.name
    return ""
