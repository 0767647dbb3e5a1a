"""Rebuilds the devices of Akri Instances, from their bookings and from what kubelets report."""

from collections import defaultdict
from collections.abc import Collection

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.fleet.queries.facts import node_facts
from devices.inventory.akri import Instance
from devices.inventory.events import Kind
from devices.inventory.slots import AgentState, DeviceSource
from devices.models import Attachment, DeviceInstance, Node, NodeResource, Sighting
from devices.observe import slots
from devices.observe.kinds import Dependent
from devices.sources.akri import bookings_of, device_of


def seen_from(batch: Batch, nodes: list[str], held: Collection[str]) -> list[Dependent]:
    """The Instances that a change on these nodes may affect. `held` names those in use there."""
    instances = DeviceInstance.objects.filter(cluster=batch.cluster)
    if not instances.exists():
        return []
    here = {"cluster": batch.cluster, "node__in": nodes}
    attached = Attachment.objects.filter(device__source=DeviceSource.AKRI, **here)
    sighted = Sighting.objects.filter(slot__source=DeviceSource.AKRI, **here)
    keys = {
        *attached.values_list("device__key", flat=True),
        *sighted.values_list("slot__device__key", flat=True),
    }
    for names in chunks(held):
        keys.update(
            map("/".join, instances.filter(name__in=names).values_list("namespace", "name"))
        )
    return [(Kind.INSTANCES, key) for key in keys]


def project(batch: Batch, keys: dict[str, str]) -> list[Dependent]:
    """`keys` are by Instance id, which is also the Device's."""
    cluster = batch.cluster
    instances = {row.pk: row.parsed for row in DeviceInstance.objects.filter(pk__in=list(keys))}

    # A camera may be reachable from every node, so only those that book or use it are read whole.
    users: defaultdict[str, set[str]] = defaultdict(set)
    resources = [instance.resource for instance in instances.values()]
    offering: defaultdict[str, set[str]] = defaultdict(set)
    listed = NodeResource.objects.filter(cluster=cluster, resource__in=resources, total__gt=0)
    for resource, node, held in listed.values_list("resource", "node__name", "held"):
        offering[resource].add(node)
        if held:
            users[resource].add(node)
    involved = {
        key: users[instance.resource] | {each.node for each in bookings_of(instance).values()}
        for key, instance in instances.items()
    }
    facts = {name: known for name, known in batch.nodes.items() if known}
    facts |= node_facts(cluster.pk, set().union(*involved.values()) - batch.nodes.keys())

    agents: dict[str, AgentState] = {}
    for names in chunks({node for instance in instances.values() for node in instance.spec.nodes}):
        rows = Node.objects.filter(cluster=cluster, name__in=names).values_list("name", "agent")
        agents |= {name: AgentState(agent) for name, agent in rows}

    def offered(instance: Instance) -> bool:
        """Unless each of its nodes is known to lack it."""
        own = instance.spec.nodes
        return not (own and offering[instance.resource].isdisjoint(own) and agents.keys() >= {*own})

    devices = {
        key: device_of(
            instance,
            {node: facts[node] for node in sorted(involved[key]) if node in facts},
            {agents[node] for node in instance.spec.nodes if node in agents},
            offered=offered(instance),
        )
        for key, instance in instances.items()
    }
    slots.store(batch, keys, devices)
    return []
