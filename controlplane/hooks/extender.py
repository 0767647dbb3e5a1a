"""The scheduler extender's protocol: filter, prioritize, preempt and bind."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from controlplane import kube
from controlplane.writes import placements
from devices.claims.queries import node_cache
from devices.claims.rules import Judgement, scores, worth_preempting
from devices.claims.services import waits
from devices.errors import Invalid, Refusal, Unavailable
from devices.fleet.queries.facts import node_facts
from devices.inventory.names import DNS_LABEL, DNS_NAME
from devices.inventory.objects import Metadata, Pod
from devices.models import Cluster
from devices.topology.demand import demand_of

MAX_BYTES = 96 << 20  # without nodeCacheCapable, a request holds whole Nodes
MAX_BIND_BYTES = 1 << 20
MAX_POD_BYTES = 8 << 20  # the API server takes 3 MiB
MAX_NODES = 20_000
MAX_CONTAINERS = 200

T = TypeVar("T")


class _NodeList(Struct):
    items: Annotated[list[Raw], Meta(max_length=MAX_NODES)] | None = None


class _Name(Struct):
    name: str


class _Node(Struct):
    metadata: _Name


class _Containers(Struct, rename="camel"):
    containers: list[Raw] = []
    init_containers: list[Raw] = []


class _Outline(Struct):
    """Of a pod, to count its containers without decoding them."""

    spec: _Containers


class _Candidates(Struct, rename="pascal"):
    pod: Raw
    nodes: _NodeList | None = None
    node_names: Annotated[list[str], Meta(max_length=MAX_NODES)] | None = None


class _Victim(Struct):
    """Only a uid with nodeCacheCapable, and otherwise a whole Pod."""

    uid: str = msgspec.field(default="", name="UID")
    metadata: Metadata = Metadata()


class _Victims(Struct, rename="pascal"):
    pods: list[_Victim] | None = None
    violations: int = msgspec.field(default=0, name="NumPDBViolations")


_ByNode = Annotated[dict[str, _Victims], Meta(max_length=MAX_NODES)]


class _Preemption(Struct, rename="pascal"):
    pod: Raw
    node_name_to_victims: _ByNode | None = None
    node_name_to_meta_victims: _ByNode | None = None


class _Binding(Struct, rename="pascal"):
    pod_name: str
    pod_namespace: str
    node: str
    pod_uid: str = msgspec.field(default="", name="PodUID")


def filter_nodes(cluster: Cluster, body: bytes) -> dict[str, Any]:
    asked = _decode(body, _Candidates)
    pod, names = _pod(asked.pod), _names(asked)
    judged = _judge(cluster, pod, names)
    placements.expect(cluster, pod)
    failed = {name: each.objection for name, each in judged.items() if each.objection}
    if failed and len(failed) == len(judged) and pod.metadata.uid:
        waits.note(cluster, pod.metadata.uid, judged)
    answer: dict[str, Any] = {"Nodes": None, "NodeNames": None, "FailedNodes": failed, "Error": ""}
    if asked.node_names is None and asked.nodes:
        whole = zip(names, asked.nodes.items or (), strict=True)
        return answer | {"Nodes": {"items": [node for name, node in whole if name not in failed]}}
    return answer | {"NodeNames": [name for name in names if name not in failed]}


def prioritize(cluster: Cluster, body: bytes) -> list[dict[str, Any]]:
    asked = _decode(body, _Candidates)
    judged = _judge(cluster, _pod(asked.pod), _names(asked))
    return [{"Host": name, "Score": score} for name, score in scores(judged).items()]


def preempt(cluster: Cluster, body: bytes) -> dict[str, Any]:
    """It only strikes nodes. Other victims would need the scheduler's knowledge of budgets."""
    asked = _decode(body, _Preemption)
    pod = _pod(asked.pod)
    offered = asked.node_name_to_meta_victims or asked.node_name_to_victims or {}
    uids = {
        node: [victim.uid or victim.metadata.uid for victim in victims.pods or ()]
        for node, victims in offered.items()
    }
    names = filter(DNS_NAME.fullmatch, {*uids, pod.status.nominated_node_name})
    nodes = node_facts(cluster.pk, list(names)) if node_cache.in_reach(cluster.pk) else {}
    kept = {
        node: {
            "Pods": [{"UID": uid} for uid in uids[node]],
            "NumPDBViolations": offered[node].violations,
        }
        for node in worth_preempting(pod, uids, nodes)
    }
    return {"NodeNameToMetaVictims": kept}


def bind(cluster: Cluster, body: bytes) -> dict[str, Any]:
    asked = _decode(body, _Binding)
    named = DNS_NAME.fullmatch(asked.pod_name) and DNS_NAME.fullmatch(asked.node)
    if not (named and DNS_LABEL.fullmatch(asked.pod_namespace)):
        raise Invalid("PodName, PodNamespace and Node must be names that Kubernetes allows.")
    try:
        placements.bind(cluster, asked.pod_namespace, asked.pod_name, asked.pod_uid, asked.node)
    except kube.KubeError as error:
        raise Unavailable(f"The pod was not bound: {error}") from None
    node_cache.note_binding(cluster.pk)
    return {"Error": ""}


def in_protocol(refusal: Refusal) -> tuple[int, Any]:
    """Of any status but 200 the scheduler shows only the number. Two verbs have no `Error`."""
    return 200, {"Error": refusal.detail}


def _judge(cluster: Cluster, pod: Pod, names: list[str]) -> dict[str, Judgement]:
    """A node that we do not know passes."""
    max_age = node_cache.tolerable_age(cluster.pk)
    judged = node_cache.node_views(cluster.pk, names, max_age=max_age).judge(pod)
    return dict.fromkeys(names, Judgement()) | judged


def _names(asked: _Candidates) -> list[str]:
    if asked.node_names is not None:
        return asked.node_names
    if asked.nodes:
        return [_decode(node, _Node).metadata.name for node in asked.nodes.items or ()]
    raise Invalid("The request has neither Nodes nor NodeNames.")


def _pod(raw: Raw) -> Pod:
    if len(raw) > MAX_POD_BYTES:
        raise Invalid(f"The pod is larger than {MAX_POD_BYTES >> 20} MiB.")
    outline = _decode(raw, _Outline).spec
    count = len(outline.containers) + len(outline.init_containers)
    if not outline.containers or count > MAX_CONTAINERS:
        raise Invalid(f"The pod needs from 1 to {MAX_CONTAINERS} containers.")
    pod = _decode(raw, Pod)
    try:
        demand_of(pod.spec)
        requests = [each.requests for each, _ in pod.spec.admission_order()]
    except (ValueError, OverflowError) as error:
        raise Invalid(f"The pod's resources cannot be read: {error}") from None
    if any(amount < 0 for each in requests for amount in each.values()):
        raise Invalid("The pod asks for a negative amount.")
    return pod


def _decode(body: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"This is not a scheduler's request: {error}") from None
