"""All that is known of one node: its hardware, its kubelet's settings, and who holds what."""

from typing import Any

import msgspec

from devices import models
from devices.access import Viewer
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.fleet.queries.dra_facts import local_facts
from devices.fleet.queries.nodes import NODES, Node
from devices.inventory.grants import PodGrants, occupancy
from devices.inventory.report import Grant, Report


class Taint(Row, frozen=True):
    key: str
    value: str
    effect: str


class MemoryBlock(Row, frozen=True):
    type: str
    size: int
    numa_nodes: list[int]


class ContainerGrant(Row, frozen=True):
    """What the kubelet, and DRA drivers, gave to one container."""

    container: str | None
    cpu_ids: list[int]
    devices: dict[str, list[str]]
    memory: list[MemoryBlock]


class Tenant(Row, frozen=True):
    """A pod that holds devices, pinned CPUs or pinned memory. A `hidden` one has no names."""

    namespace: str | None
    pod: str | None
    hidden: bool
    numa_nodes: list[int]
    misaligned: bool
    containers: list[ContainerGrant]


class ReportProblem(Row, frozen=True):
    """Something that the agent could not read."""

    source: str
    message: str


class NodeDetail(Node, frozen=True):
    """`settings` are the kubelet's, under its own names; null if the agent has not read them."""

    labels: dict[str, str]
    taints: list[Taint]
    allocatable: dict[str, str]
    settings: dict[str, Any] | None
    settings_source: str
    tenants: list[Tenant]
    problems: list[ReportProblem]


def node_detail(viewer: Viewer, node_id: str) -> NodeDetail:
    """Raises NotFound."""
    return node_with_hardware(viewer, node_id)[0]


def node_with_hardware(viewer: Viewer, node_id: str) -> tuple[NodeDetail, Report | None]:
    """The node, and its report with every mention of a pod taken out. Raises NotFound."""
    reading = Reading(viewer)
    node: models.Node = NODES.record(reading, node_id)
    stored = models.NodeReport.objects.filter(cluster_id=node.cluster_id, name=node.name).first()
    report = stored.parsed if stored else Report()
    detail = NodeDetail(
        **msgspec.structs.asdict(NODES.describe(reading, [node])[0]),
        labels=node.parsed.metadata.labels,
        taints=[Taint(taint.key, taint.value, taint.effect) for taint in node.parsed.spec.taints],
        allocatable=node.parsed.status.allocatable,
        settings=_settings(report),
        settings_source=report.settings_source,
        tenants=_tenants(viewer, node, report),
        problems=[ReportProblem(each.source, each.message) for each in report.problems],
    )
    hardware = msgspec.structs.replace(report, listed=(), checkpointed={}, slot_annotations=None)
    return detail, hardware if stored else None


def _settings(report: Report) -> dict[str, Any] | None:
    if report.settings is None:
        return None
    return {
        field.encode_name: msgspec.to_builtins(getattr(report.settings, field.name))
        for field in msgspec.structs.fields(report.settings)
    }


def _tenants(viewer: Viewer, node: models.Node, report: Report) -> list[Tenant]:
    pods = models.Pod.objects.filter(cluster_id=node.cluster_id, node=node.name)
    assignments = {(row.namespace, row.pod): row for row in node.assignments.all()}

    def tenant(held: PodGrants) -> Tenant:
        seen = viewer.sees(node.cluster_id, held.namespace)
        assignment = assignments.get((held.namespace, held.name))
        return Tenant(
            namespace=held.namespace if seen else None,
            pod=held.name if seen else None,
            hidden=not seen,
            numa_nodes=assignment.numa_nodes if assignment else [],
            misaligned=assignment.misaligned if assignment else False,
            containers=[_container(grant, seen) for grant in held.grants],
        )

    bound = [pod.parsed for pod in pods.only("body")]
    local = local_facts(node.cluster_id, [node.name])[node.name]
    admitted = local.added_to(occupancy(report, bound).admitted, bound)
    tenants = [tenant(held) for held in admitted if held.grants]
    return sorted(tenants, key=lambda one: (one.hidden, one.namespace or "", one.pod or ""))


def _container(grant: Grant, seen: bool) -> ContainerGrant:
    return ContainerGrant(
        container=grant.container if seen else None,
        cpu_ids=list(grant.cpu_ids),
        devices={resource: list(ids) for resource, ids in grant.devices.items()},
        memory=[MemoryBlock(one.type, one.size, list(one.numa_nodes)) for one in grant.memory],
    )
