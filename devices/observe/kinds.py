"""For each kind of object: what is kept of it, in which table, and what depends on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from devices.core.bulk import Row
from devices.inventory import akri, dra, objects, report, warnings, zones
from devices.inventory.events import Kind
from devices.inventory.objects import Metadata, namespaced_name
from devices.inventory.quantity import amounts, is_extended
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models import (
    AgentLease,
    DeviceClass,
    DeviceConfiguration,
    DeviceInstance,
    Node,
    NodeReport,
    NodeTopology,
    Pod,
    ResourceClaim,
    ResourceSlice,
)
from devices.models.observed import Observed, SchedulingObject
from devices.sources import slim
from devices.sources.akri import redact_configuration, redact_instance
from devices.sources.dra import attributes

T = TypeVar("T")
Dependent = tuple[Kind, str]  # a node by its name, or another projected object by its key

MAX_STATUS = 200  # characters of a phase or reason; PostgreSQL limits the size of an index entry


def by_uid(metadata: Metadata) -> str:
    """For objects that may be deleted and made again, differently, between two batches."""
    return metadata.uid or namespaced_name(metadata)


def _nothing(_: Any) -> list[Any]:
    return []


@dataclass(frozen=True)
class Table(Generic[T]):
    model: type[Observed]
    shape: type[T]
    slim: Callable[[T], T]  # drops secrets, and what changes without meaning anything to us
    columns: Callable[[T], Row]  # raises ValueError if the object cannot be used
    dependents: Callable[[T], list[Dependent]] = _nothing
    problems: Callable[[T], list[str]] = _nothing
    key: Callable[[Metadata], str] = namespaced_name
    body: Callable[[T], Any] = lambda whole: whole
    topic: str = ""
    keeps: Callable[[T], bool] = lambda _: True  # others count as deleted
    scope: Row = field(default_factory=dict)  # its rows, in a table that holds several kinds
    stamp: str = ""  # a column for the time at which we saw this content


def _node_columns(node: objects.Node) -> Row:
    amounts(node.status.capacity), amounts(node.status.allocatable)  # Refuse bad quantities now.
    return {
        "ready": node.ready,
        "unschedulable": node.spec.unschedulable,
        "kubelet_version": node.status.node_info.kubelet_version,
    }


def _pod_columns(pod: objects.Pod) -> Row:
    requests = {name: count for name, count in pod.spec.requests().items() if is_extended(name)}
    owner_kind, owner_name = pod.owner
    return {
        "uid": pod.metadata.uid,
        "namespace": pod.metadata.namespace,
        "search": namespaced_name(pod.metadata).lower(),
        "node": pod.spec.node_name,
        "owner_kind": owner_kind,
        "owner_name": owner_name,
        "phase": pod.status.phase[:MAX_STATUS],
        "reason": pod.status.reason[:MAX_STATUS],
        "finished": pod.finished,
        "created_at": pod.metadata.creation_timestamp,
        "requests": requests,
        "claims": " ".join(pod.claim_names),
        "wants_devices": bool(requests or pod.spec.resource_claims),
    }


def _configuration_columns(configuration: akri.Configuration) -> Row:
    return {
        "namespace": configuration.metadata.namespace,
        "handler": configuration.spec.discovery_handler.name,
        "capacity": configuration.spec.capacity,
    }


def _slice_columns(whole: dra.ResourceSlice) -> Row:
    places = (whole.spec, *(whole.spec.devices or ()))
    return {"pool": whole.pool, "shared": any(place.is_shared for place in places)}


def _its_node(
    named: objects.Node | report.NodeReport | zones.NodeResourceTopology,
) -> list[Dependent]:
    return [(Kind.NODES, named.metadata.name)]


TABLES: dict[Kind, Table] = {
    Kind.NODES: Table(Node, objects.Node, slim.metadata, _node_columns, _its_node),
    Kind.PODS: Table(
        Pod,
        objects.Pod,
        slim.pod,
        _pod_columns,
        dependents=lambda pod: [(Kind.NODES, pod.spec.node_name)] if pod.spec.node_name else [],
        key=lambda metadata: metadata.uid,
        topic="workloads",
    ),
    Kind.REPORTS: Table(
        NodeReport,
        report.NodeReport,
        slim.metadata,
        lambda whole: {"report_digest": whole.digest},
        _its_node,
        problems=lambda whole: [f"{p.source}: {p.message}" for p in whole.report.problems],
        body=lambda whole: whole.report,
        stamp="changed_at",
    ),
    Kind.TOPOLOGIES: Table(
        NodeTopology,
        zones.NodeResourceTopology,
        slim.metadata,
        lambda _: {},
        _its_node,
        problems=zones.NodeResourceTopology.problems,
    ),
    Kind.LEASES: Table(
        AgentLease,
        objects.Lease,
        slim.metadata,
        lambda lease: {
            "report_digest": lease.metadata.annotations.get(report.DIGEST_ANNOTATION, "")
        },
        key=lambda metadata: metadata.name,
    ),
    Kind.CONFIGURATIONS: Table(
        DeviceConfiguration,
        akri.Configuration,
        redact_configuration,
        _configuration_columns,
        topic="configurations",
    ),
    Kind.INSTANCES: Table(
        DeviceInstance,
        akri.Instance,
        redact_instance,
        lambda instance: {
            "namespace": instance.metadata.namespace,
            "configuration": instance.spec.configuration_name,
        },
        dependents=lambda instance: [(Kind.INSTANCES, namespaced_name(instance.metadata))],
        topic="configurations",
    ),
    Kind.CLASSES: Table(DeviceClass, dra.DeviceClass, slim.metadata, lambda _: {}, topic="pools"),
    Kind.SLICES: Table(
        ResourceSlice,
        dra.ResourceSlice,
        lambda whole: attributes.normalised(slim.metadata(whole)),
        _slice_columns,
        dependents=lambda whole: [(Kind.SLICES, whole.pool)],
        problems=attributes.slice_problems,
        key=by_uid,
    ),
    Kind.RESOURCE_CLAIMS: Table(
        ResourceClaim,
        dra.ResourceClaim,
        slim.metadata,
        lambda claim: {"namespace": claim.metadata.namespace, "state": claim.state.value},
        key=by_uid,
        topic="resource-claims",
    ),
}


def _optional(kind: Kind, slimmed: Callable[[Any], Any] = slim.metadata, **more: Any) -> Table:
    scope = {"kind": kind.value}
    return Table(SchedulingObject, OPTIONAL_KINDS[kind], slimmed, lambda _: {}, scope=scope, **more)


TABLES |= {kind: _optional(kind) for kind in OPTIONAL_KINDS} | {
    Kind.WARNINGS: _optional(
        Kind.WARNINGS, slim.event, keeps=lambda e: e.over_quota or e.reason in warnings.NOT_STARTED
    ),
    Kind.QUEUED: _optional(Kind.QUEUED, slim.queued, keeps=lambda workload: workload.queued),
}
