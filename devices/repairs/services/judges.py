"""For each kind of review: gather the evidence of a batch, and apply the rules to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from devices.inventory.events import Kind
from devices.models import Cluster, DeviceConfiguration, DeviceInstance, Node, Review, Workload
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
Judged = Iterator[tuple[Review, Judgement | None]]


def _memory(review: Review) -> Memory:
    return msgspec.json.decode(review.memory, type=Memory)


def _instances(at: Round, reviews: list[Review]) -> Judged:
    rows = DeviceInstance.objects.filter(pk__in=[review.pk for review in reviews])
    stored = {row.pk: row.parsed for row in rows}
    gathered = evidence.of_instances(at.cluster.pk, stored.values(), at.now)
    idle = evidence.idle_since(list(stored))
    cases = {
        key: replace(case, idle_since=idle.get(key, {}))
        for key, case in zip(stored, gathered, strict=True)
    }
    for review in reviews:
        if case := cases.get(review.pk):
            yield review, judge_instance(case, _memory(review), now=at.now, grace=at.grace)
        else:
            yield review, judge_absent(_memory(review), now=at.now)


def _nodes(at: Round, reviews: list[Review]) -> Judged:
    nodes = evidence.of_nodes(at.cluster.pk, [review.name for review in reviews], at.now)
    used = (use.resource for node in nodes.values() for use in node.uses)
    instances, configurations = evidence.akri_resources(at.cluster.pk, used)
    for review in reviews:
        node = nodes[review.name]
        judgement = judge_node(
            node,
            _memory(review),
            instances=instances,
            configurations=configurations,
            now=at.now,
            grace=at.grace,
        )
        yield review, judgement if node.exists else None


def _configurations(at: Round, reviews: list[Review]) -> Judged:
    stored = DeviceConfiguration.objects.in_bulk([review.pk for review in reviews])
    for review in reviews:
        if review.pk not in stored:
            yield review, None
            continue
        metadata = stored[review.pk].parsed.metadata
        nodes = Node.objects.filter(cluster=at.cluster, name__in=node_finalizers(metadata))
        existing = set(nodes.values_list("name", flat=True))
        yield (
            review,
            judge_configuration(metadata, existing, _memory(review), now=at.now, grace=at.grace),
        )


def _workloads(at: Round, reviews: list[Review]) -> Judged:
    for review in reviews:
        namespace, kind, name = review.name.split("/", 2)
        rows = Workload.objects.filter(
            cluster=at.cluster, namespace=namespace, owner_kind=kind, owner_name=name
        )
        newest = rows.exclude(phase="Succeeded").order_by("-created_at")[:MAX_PODS]
        pods = [row.parsed for row in newest]
        repeated = {resource for pod in pods for resource in repeated_resources(pod)}
        _, configurations = evidence.akri_resources(at.cluster.pk, repeated)
        yield review, judge_workload(pods, configurations, now=at.now) if repeated else None


JUDGES: dict[str, Callable[[Round, list[Review]], Judged]] = {
    Kind.INSTANCES: _instances,
    Kind.NODES: _nodes,
    Kind.CONFIGURATIONS: _configurations,
    Kind.PODS: _workloads,
}
