"""Stored nodes as the admission engine takes them. Snapshots name every pod: mask what is shown."""

from collections.abc import Iterator, Sequence

from devices import topology
from devices.chunks import chunks
from devices.core.reading import Reading
from devices.errors import Invalid, NotFound
from devices.fleet.queries.facts import node_facts
from devices.fleet.queries.nodes import NODES
from devices.inventory.events import Kind
from devices.models import Node
from devices.scheduler.cluster import WholeNode
from devices.topology import Snapshot

AT_ONCE = 100
OUT_OF_REACH = "its cluster is unreachable"


def whole_nodes(reading: Reading, cluster_id: int, names: Sequence[str]) -> Iterator[WholeNode]:
    """Those of the nodes that exist, in the order given. Only a few are in memory at a time."""
    out_of_reach = OUT_OF_REACH if reading.lapses(cluster_id) else ""
    exported = not reading.lapses(cluster_id, [Kind.TOPOLOGIES])
    snapshot = topology.estimated if exported else topology.observed
    for some in chunks(names, AT_ONCE):
        facts = node_facts(cluster_id, some)
        for name in filter(facts.__contains__, some):
            yield WholeNode(snapshot(facts[name], out_of_reach), facts[name].pods)


def snapshots(reading: Reading, cluster_id: int, names: Sequence[str]) -> Iterator[Snapshot]:
    return (whole.snapshot for whole in whole_nodes(reading, cluster_id, names))


def named_node(reading: Reading, cluster: str, name: str) -> Node:
    """The cluster may be left out where the name is unique. Raises Invalid or Ambiguous."""
    try:
        found = NODES.only(reading.viewer, {"cluster": cluster, "name": name}, field="node")
    except NotFound as error:
        raise Invalid(fields={"node": error.detail}) from None
    node: Node = NODES.record(reading, found.id)
    return node
