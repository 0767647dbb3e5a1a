"""Nodes with their reports and pods, unmasked: input for rules, not for people."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import msgspec
from django.db.models import F, QuerySet

from devices.chunks import chunks
from devices.inventory import objects
from devices.inventory.nodes import NodeFacts
from devices.inventory.report import Report
from devices.models import Claim, ClaimState, Node, NodeReport, NodeTopology, Pod
from devices.models.prepared import prepared

_node = msgspec.json.Decoder(objects.Node).decode
_pod = msgspec.json.Decoder(objects.Pod).decode
_report = msgspec.json.Decoder(Report).decode


def node_facts(cluster_id: int, names: Collection[str]) -> dict[str, NodeFacts]:
    """By name, for those that exist. It does not say whether the cluster is still in reach.

    A pod that the extender is binding is among its node's pods, so that whatever counts those
    counts it, once.
    """
    facts = {}
    for some in chunks(names):
        facts.update(_load(cluster_id, some))
    return facts


def _load(cluster_id: int, names: list[str]) -> dict[str, NodeFacts]:
    # Read before the pods: sync stores a binding and clears its assumed pod in one transaction, so
    # a pod is never missed. It may be found twice, which is mended below.
    claims, rows = _assumed_pods(cluster_id, names), _reports(cluster_id, names)
    reports = {name: _report(body) for name, body, _ in rows}
    fresh = {name for name, _, is_fresh in rows if is_fresh}
    pods: defaultdict[str, list[objects.Pod]] = defaultdict(list)
    for node, body in _pods_oldest_first(cluster_id, names):
        pods[node].append(_pod(body))
    assumed: defaultdict[str, set[str]] = defaultdict(set)
    for _, uid, node, body in sorted(claims):
        if all(pod.metadata.uid != uid for pod in pods[node]):
            pods[node].append(_pod(body))
            assumed[node].add(uid)
    facts = {
        name: NodeFacts.join(_node(body), reports.get(name), name in fresh, pods[name])
        for name, body in _nodes(cluster_id, names)
    }
    for name in assumed.keys() & facts.keys():
        facts[name] = msgspec.structs.replace(facts[name], assumed=frozenset(assumed[name]))
    if agentless := facts.keys() - reports.keys():
        for row in NodeTopology.objects.filter(cluster=cluster_id, name__in=agentless):
            facts[row.name] = msgspec.structs.replace(facts[row.name], zones=row.parsed)
    return facts


@prepared
def _assumed_pods(cluster_id: int, nodes: list[str]) -> QuerySet[Claim, Any]:
    claims = Claim.objects.filter(cluster=cluster_id, node__in=nodes, state=ClaimState.ASSUMED)
    return claims.exclude(assumed_pod="").values_list("assumed_at", "uid", "node", "assumed_pod")


@prepared
def _reports(cluster_id: int, nodes: list[str]) -> QuerySet[NodeReport, Any]:
    reports = NodeReport.objects.filter(cluster=cluster_id, name__in=nodes)
    return reports.values_list("name", "body", "fresh")


@prepared
def _pods_oldest_first(cluster_id: int, nodes: list[str]) -> QuerySet[Pod, Any]:
    bound = Pod.objects.filter(cluster=cluster_id, node__in=nodes)
    return bound.order_by(F("created_at").asc(nulls_first=True), "name").values_list("node", "body")


@prepared
def _nodes(cluster_id: int, names: list[str]) -> QuerySet[Node, Any]:
    return Node.objects.filter(cluster=cluster_id, name__in=names).values_list("name", "body")
