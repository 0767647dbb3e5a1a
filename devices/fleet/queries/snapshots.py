"""Stored nodes as the admission engine takes them. Snapshots name every pod: mask what is shown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from devices import topology
from devices.chunks import chunks
from devices.core.reading import Reading
from devices.errors import Invalid, NotFound
from devices.fleet.queries.facts import node_facts
from devices.fleet.queries.nodes import NODES
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.events import Kind
from devices.inventory.slots import DeviceSource
from devices.models import Device, DeviceClass, Node, Pod
from devices.scheduler.unmodelled import AffinityTerm, Repulsion, Surroundings, anti_affinity
from devices.topology import Snapshot

AT_ONCE = 100


def snapshots(reading: Reading, cluster_id: int, names: Sequence[str]) -> Iterator[Snapshot]:
    """Those of the nodes that exist, in the order given. Only a few are in memory at a time."""
    out_of_reach = "its cluster is out of reach" if reading.lapses(cluster_id) else ""
    exported = not reading.lapses(cluster_id, [Kind.TOPOLOGIES])
    snapshot = topology.estimated if exported else topology.observed
    for some in chunks(names, AT_ONCE):
        facts = node_facts(cluster_id, some)
        yield from (snapshot(facts[name], out_of_reach) for name in some if name in facts)


def surroundings(cluster_id: int) -> Surroundings:
    classes = DeviceClass.objects.filter(cluster=cluster_id)
    shared = Device.objects.filter(cluster=cluster_id, source=DeviceSource.AKRI, shared=True)
    names = shared.values_list("name", "configuration")
    return Surroundings(
        _repulsions(cluster_id),
        frozenset(filter(None, (row.parsed.spec.extended_resource_name for row in classes))),
        frozenset(RESOURCE_PREFIX + name for both in names for name in both),
    )


def _repulsions(cluster_id: int) -> tuple[Repulsion, ...]:
    bound = Pod.objects.filter(cluster=cluster_id, finished=False).exclude(node="")
    terms: dict[tuple[str, bytes], AffinityTerm] = {}
    places: defaultdict[tuple[str, bytes], set[str]] = defaultdict(set)
    for row in bound.filter(body__contains='"podAntiAffinity"').iterator():
        for term in anti_affinity(row.parsed.spec):
            key = row.namespace, msgspec.json.encode(term)
            terms[key] = term
            places[key].add(row.node)
    labels: dict[str, dict[str, str]] = {}
    for names in chunks(set().union(*places.values())):
        nodes = Node.objects.filter(cluster=cluster_id, name__in=names)
        labels |= {node.name: node.parsed.metadata.labels for node in nodes}

    def domains(nodes: set[str], key: str) -> frozenset[str]:
        return frozenset(labels[node][key] for node in nodes if key in labels.get(node, ()))

    return tuple(
        Repulsion(key[0], term, domains(places[key], term.topology_key))
        for key, term in terms.items()
    )


def named_node(reading: Reading, cluster: str, name: str) -> Node:
    """The cluster may be left out where the name is unique. Raises Invalid or Ambiguous."""
    try:
        found = NODES.only(reading.viewer, {"cluster": cluster, "name": name}, field="node")
    except NotFound as error:
        raise Invalid(fields={"node": error.detail}) from None
    node: Node = NODES.record(reading, found.id)
    return node
