"""A cluster from its objects, as `kubectl get ... -A -o json` prints them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.chunks import grouped
from devices.errors import Invalid
from devices.inventory import akri, dra
from devices.inventory.networks import RESOURCE_NAME
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Metadata, Node, Pod
from devices.inventory.quantity import amounts
from devices.inventory.report import NodeReport
from devices.inventory.resizes import resize_status
from devices.inventory.zones import NodeResourceTopology
from devices.manifests.pod_specs import tidy
from devices.manifests.workloads import flattened
from devices.scheduler.cluster import SHAPES, Cluster, NodeInfo, WholeNode
from devices.scheduler.slots import SharedDevice
from devices.scheduler.terms import group_of
from devices.sources.akri import bookings_of, device_of
from devices.sources.dra.attributes import normalised
from devices.sources.dra.pools import Pool, pools_of
from devices.text.documents import load_documents
from devices.topology import estimated

MAX_CLUSTER_BYTES = 512 << 20
MAX_CLUSTER_VALUES = 12_000_000

_READ = SHAPES | {
    shape.__name__: shape for shape in (Node, Pod, NodeReport, dra.ResourceSlice, akri.Instance)
}


def read_cluster(data: bytes) -> Cluster:
    """From YAML or JSON: Lists, or several documents. Raises Invalid."""
    return cluster_in(load_documents(data, MAX_CLUSTER_BYTES, MAX_CLUSTER_VALUES))


def cluster_in(documents: Any) -> Cluster:
    """From decoded JSON: objects, or Lists of them. Raises Invalid."""
    cluster = cluster_of(decode(kind, raw) for kind, raw in flattened(documents))
    if not cluster.nodes:
        raise Invalid(
            "It has no Node. Save the cluster with `kubectl get nodes,pods,... -A -o json`."
        )
    return cluster


def decode(kind: str, raw: dict[str, Any]) -> Any:
    """None for a kind that has no bearing on scheduling. Raises Invalid."""
    if kind not in _READ or (
        kind == "Instance" and not str(raw.get("apiVersion")).startswith("akri.sh/")
    ):
        return None
    try:
        found = msgspec.convert(tidy(raw) if kind in ("Pod", "Node") else raw, _READ[kind])
        if isinstance(found, Pod):
            found.spec.requests()  # These raise here, where the error can name the pod.
            resize_status(found)
            group_of(found)
            namespace = found.metadata.namespace or "default"
            found = replace(found, metadata=replace(found.metadata, namespace=namespace))
        if isinstance(found, Node):
            amounts(found.status.allocatable)
    except ValueError as error:
        metadata = raw.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        raise Invalid(f"{kind} {str(name or '(no name)')[:253]}: {error}.") from None
    return found


def cluster_of(objects: Iterable[Any]) -> Cluster:
    """From what `decode` gave. A kind that is not among them counts as having no objects."""
    by_shape: defaultdict[type, list[Any]] = defaultdict(list)
    for each in objects:
        by_shape[type(each)].append(each)
    return cluster_from(by_shape.__getitem__)


def cluster_from(
    read: Callable[[type], list[Any] | None],
    is_fresh: Callable[[NodeReport], bool] = lambda _: True,
) -> Cluster:
    """`read` gives all the objects of a kind, or None if they cannot be read."""
    pods = grouped(read(Pod) or (), lambda pod: pod.spec.node_name)
    reports = {each.metadata.name: each for each in read(NodeReport) or ()}
    zones = {each.metadata.name: each for each in read(NodeResourceTopology) or ()}
    nodes, known = {}, []
    for node in read(Node) or ():
        name = node.metadata.name
        whole, bound = reports.get(name), pods.get(name, ())
        facts = NodeFacts.join(node, whole and whole.report, bool(whole and is_fresh(whole)), bound)
        known.append(facts if whole else replace(facts, zones=zones.get(name)))
        nodes[name] = WholeNode(estimated(known[-1]), facts.pods)

    @cache
    def read_pools() -> list[Pool] | None:
        slices, claims = read(dra.ResourceSlice), read(dra.ResourceClaim)
        if slices is None or claims is None:
            return None
        return pools_of([normalised(each) for each in slices], claims)

    return Cluster(
        {name: NodeInfo.of(nodes[name]) for name in sorted(nodes)},
        read,
        read_pools,
        lambda names: [nodes[name] for name in names],
        nominated=[p for p in pods.get("", ()) if p.status.nominated_node_name and not p.finished],
        read_shared_devices=cache(lambda: _shared(read(akri.Instance) or [], known)),
    )


def _shared(instances: list[akri.Instance], nodes: list[NodeFacts]) -> list[SharedDevice]:
    by_name, users = {facts.name: facts for facts in nodes}, defaultdict(set)
    for facts in nodes:
        for resource, _ in facts.sightings():
            users[resource].add(facts.name)

    def shared(instance: akri.Instance) -> SharedDevice:
        names = users[instance.resource] | {each.node for each in bookings_of(instance).values()}
        involved = {name: by_name[name] for name in sorted(names & by_name.keys())}
        agents = {by_name[name].agent for name in instance.spec.nodes if name in by_name}
        return SharedDevice.of(device_of(instance, involved, agents))

    return list(map(shared, instances))


def companions(objects: Iterable[tuple[str, dict[str, Any]]]) -> list[Any]:
    """Those of a manifest's objects that bear on its pods. Raises Invalid."""
    found = (decode(kind, raw) for kind, raw in objects if kind in SHAPES)
    return [replace(each, metadata=_without_secrets(each.metadata)) for each in found]


def _without_secrets(metadata: Metadata) -> Metadata:
    """Other annotations may hold the whole manifest."""
    kept = {name: text for name, text in metadata.annotations.items() if name == RESOURCE_NAME}
    return replace(metadata, annotations=kept)
