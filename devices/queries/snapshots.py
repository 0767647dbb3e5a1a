"""Stored nodes as the admission engine takes them. Snapshots name every pod: mask what is shown."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from devices import topology
from devices.access import Viewer
from devices.chunks import chunks
from devices.errors import Invalid, NotFound
from devices.inventory.events import Kind
from devices.models import Node
from devices.queries.facts import node_facts
from devices.queries.nodes import NODES
from devices.queries.reading import Reading
from devices.sources.manifests import Manifest, read_manifest
from devices.topology import Snapshot, Verdict

AT_ONCE = 100


def snapshots(reading: Reading, cluster_id: int, names: Sequence[str]) -> Iterator[Snapshot]:
    """Those of the nodes that exist, in the order given. Only a few are in memory at a time."""
    out_of_reach = "its cluster is out of reach" if reading.lapses(cluster_id) else ""
    exported = not reading.lapses(cluster_id, [Kind.TOPOLOGIES])
    snapshot = topology.estimated if exported else topology.observed
    for some in chunks(names, AT_ONCE):
        facts = node_facts(cluster_id, some)
        yield from (snapshot(facts[name], out_of_reach) for name in some if name in facts)


def named_node(reading: Reading, cluster: str, name: str) -> Node:
    """The cluster may be left out where the name is unique. Raises Invalid or Ambiguous."""
    try:
        found = NODES.only(reading.viewer, {"cluster": cluster, "name": name}, field="node")
    except NotFound as error:
        raise Invalid(fields={"node": error.detail}) from None
    node: Node = NODES.record(reading, found.id)
    return node


def manifest_in(field: str, source: Any, workload: str = "") -> Manifest:
    """Raises Invalid, blaming the field that held it, or Ambiguous."""
    try:
        return read_manifest(source, workload)
    except Invalid as error:
        raise Invalid(fields={field: error.detail}) from None


def verdict_on(viewer: Viewer, cluster: str, node: str, pod: Any, workload: str = "") -> Verdict:
    """What a node's kubelet would do with a manifest now. Raises Invalid or Ambiguous."""
    reading, manifest = Reading(viewer), manifest_in("pod", pod, workload)
    found = named_node(reading, cluster, node)
    for snapshot in snapshots(reading, found.cluster_id, [found.name]):
        verdict = topology.explain(topology.admit(snapshot, manifest.pod))
        return verdict.noting(manifest.unmodelled).masked(partial(viewer.sees, found.cluster_id))
    raise Invalid(fields={"node": f"{found.name} has just left the cluster."})
