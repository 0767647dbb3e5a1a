"""For each kind of request: gather the evidence of a batch, and apply the rules to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from devices.inventory.events import Kind
from devices.models import Cluster, DeviceConfiguration, DeviceInstance, Node, Pod, ReconcileRequest
from devices.repairs.queries import evidence
from devices.repairs.rules.faults import Judgement, Memory
from devices.repairs.rules.instances import (
    judge_absent,
    judge_configuration,
    judge_instance,
    node_finalizers,
)
from devices.repairs.rules.nodes import judge_node, judge_workload, repeated_resources

MAX_PODS = 20  # of one owner; its newest stand for the rest


@dataclass(frozen=True)
class Round:
    cluster: Cluster
    now: datetime
    grace: timedelta | None


# None in place of a judgement: there is nothing left to judge or to remember.
Judged = Iterator[tuple[ReconcileRequest, Judgement | None]]


def _memory(request: ReconcileRequest) -> Memory:
    return msgspec.json.decode(request.memory, type=Memory)


def _instances(at: Round, requests: list[ReconcileRequest]) -> Judged:
    rows = DeviceInstance.objects.filter(pk__in=[request.pk for request in requests])
    stored = {row.pk: row.parsed for row in rows}
    gathered = evidence.of_instances(at.cluster.pk, stored.values(), at.now)
    idle = evidence.idle_since(list(stored))
    cases = {
        key: replace(case, idle_since=idle.get(key, {}))
        for key, case in zip(stored, gathered, strict=True)
    }
    for request in requests:
        if case := cases.get(request.pk):
            yield request, judge_instance(case, _memory(request), now=at.now, grace=at.grace)
        else:
            yield request, judge_absent(_memory(request), now=at.now)


def _nodes(at: Round, requests: list[ReconcileRequest]) -> Judged:
    nodes = evidence.of_nodes(at.cluster.pk, [request.name for request in requests], at.now)
    used = (use.resource for node in nodes.values() for use in node.uses)
    instances, configurations = evidence.akri_resources(at.cluster.pk, used)
    for request in requests:
        node = nodes[request.name]
        judgement = judge_node(
            node,
            _memory(request),
            instances=instances,
            configurations=configurations,
            now=at.now,
            grace=at.grace,
        )
        yield request, judgement if node.exists else None


def _configurations(at: Round, requests: list[ReconcileRequest]) -> Judged:
    stored = DeviceConfiguration.objects.in_bulk([request.pk for request in requests])
    for request in requests:
        if request.pk not in stored:
            yield request, None
            continue
        metadata = stored[request.pk].parsed.metadata
        nodes = Node.objects.filter(cluster=at.cluster, name__in=node_finalizers(metadata))
        existing = set(nodes.values_list("name", flat=True))
        yield (
            request,
            judge_configuration(metadata, existing, _memory(request), now=at.now, grace=at.grace),
        )


def _workloads(at: Round, requests: list[ReconcileRequest]) -> Judged:
    for request in requests:
        namespace, kind, name = request.name.split("/", 2)
        rows = Pod.objects.filter(
            cluster=at.cluster, namespace=namespace, owner_kind=kind, owner_name=name
        )
        newest = rows.exclude(phase="Succeeded").order_by("-created_at")[:MAX_PODS]
        pods = [row.parsed for row in newest]
        repeated = {resource for pod in pods for resource in repeated_resources(pod)}
        _, configurations = evidence.akri_resources(at.cluster.pk, repeated)
        yield request, judge_workload(pods, configurations, now=at.now) if repeated else None


JUDGES: dict[str, Callable[[Round, list[ReconcileRequest]], Judged]] = {
    Kind.INSTANCES: _instances,
    Kind.NODES: _nodes,
    Kind.CONFIGURATIONS: _configurations,
    Kind.PODS: _workloads,
}
