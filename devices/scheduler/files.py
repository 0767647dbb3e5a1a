"""A cluster from its objects, as `kubectl get ... -A -o yaml` prints them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.errors import Invalid
from devices.inventory import akri, dra
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Node, Pod
from devices.inventory.quantity import amounts
from devices.inventory.report import NodeReport
from devices.manifests.pod_specs import tidy
from devices.manifests.workloads import flattened
from devices.scheduler.cluster import SHAPES, Cluster, NodeInfo, SharedDevice, WholeNode
from devices.scheduler.terms import group_of
from devices.sources.akri import bookings_of
from devices.sources.dra.attributes import normalised
from devices.sources.dra.pools import pools_of
from devices.text.documents import load_documents
from devices.topology import observed

MAX_CLUSTER_BYTES = 512 << 20
MAX_CLUSTER_VALUES = 50_000_000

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
            "It has no Node. Save the cluster with `kubectl get nodes,pods,... -A -o yaml`."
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
            found.spec.requests()  # Both raise here, where the error can name the pod.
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
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in by_shape[Pod]:
        pods[pod.spec.node_name].append(pod)
    reports = {each.metadata.name: each.report for each in by_shape[NodeReport]}
    nodes = {}
    for node in by_shape[Node]:
        name = node.metadata.name
        facts = NodeFacts.join(node, reports.get(name), True, pods[name])
        nodes[name] = WholeNode(observed(facts), facts.pods)
    slices = [normalised(each) for each in by_shape[dra.ResourceSlice]]
    return Cluster(
        {name: NodeInfo.of(nodes[name]) for name in sorted(nodes)},
        by_shape.__getitem__,
        lambda: pools_of(slices, by_shape[dra.ResourceClaim]),
        lambda names: [nodes[name] for name in names],
        nominated=[pod for pod in pods[""] if pod.status.nominated_node_name and not pod.finished],
        shared_devices=[_shared(each) for each in by_shape[akri.Instance] if each.spec.shared],
    )


def _shared(instance: akri.Instance) -> SharedDevice:
    spec, bookings = instance.spec, bookings_of(instance)
    free = len(set(instance.slot_names) - bookings.keys())
    return SharedDevice(
        instance.metadata.name, spec.configuration_name, frozenset(spec.nodes), free
    )


def companions(objects: Iterable[tuple[str, dict[str, Any]]]) -> list[Any]:
    """Those of a manifest's objects that bear on its pods. Raises Invalid."""
    found = (decode(kind, raw) for kind, raw in objects if kind in SHAPES)
    # Annotations may hold the whole manifest, secrets and all.
    return [replace(each, metadata=replace(each.metadata, annotations={})) for each in found]
