"""Nodes with their reports and pods, unmasked: input for rules, not for people."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from django.db.models import F

from devices.inventory import objects
from devices.inventory.nodes import NodeFacts
from devices.inventory.report import Report
from devices.models import Claim, ClaimState, Node, NodeReport, NodeTopology, Workload

AT_ONCE = 500
_node = msgspec.json.Decoder(objects.Node).decode
_pod = msgspec.json.Decoder(objects.Pod).decode
_report = msgspec.json.Decoder(Report).decode


def node_facts(cluster_id: int, names: Collection[str]) -> dict[str, NodeFacts]:
    """By name, for those that exist. It does not say whether the cluster is still in reach.

    A pod that the extender is binding is among its node's pods, so that whatever counts those
    counts it, once.
    """
    listed, facts = list(names), {}
    for start in range(0, len(listed), AT_ONCE):
        facts.update(_load(cluster_id, listed[start : start + AT_ONCE]))
    return facts


def _load(cluster_id: int, names: list[str]) -> dict[str, NodeFacts]:
    # Read before the pods: sync stores a binding and ends its promise in one transaction, so a pod
    # may be found twice, which is mended below, but never not at all.
    claims = Claim.objects.filter(cluster=cluster_id, node__in=names, state=ClaimState.ASSUMED)
    promises = list(claims.exclude(promise="").values_list("assumed_at", "uid", "node", "promise"))
    named = {"cluster": cluster_id, "name__in": names}
    rows = NodeReport.objects.filter(**named).values_list("name", "body", "fresh")
    reports = {name: _report(body) for name, body, _ in rows}
    fresh = {name for name, _, is_fresh in rows if is_fresh}
    pods: defaultdict[str, list[objects.Pod]] = defaultdict(list)
    bound = Workload.objects.filter(cluster=cluster_id, node__in=names)
    oldest_first = bound.order_by(F("created_at").asc(nulls_first=True), "name")
    for node, body in oldest_first.values_list("node", "body"):
        pods[node].append(_pod(body))
    promised: defaultdict[str, set[str]] = defaultdict(set)
    for _, uid, node, body in sorted(promises):
        if all(pod.metadata.uid != uid for pod in pods[node]):
            pods[node].append(_pod(body))
            promised[node].add(uid)
    facts = {
        name: NodeFacts.join(_node(body), reports.get(name), name in fresh, pods[name])
        for name, body in Node.objects.filter(**named).values_list("name", "body")
    }
    for name in promised.keys() & facts.keys():
        facts[name] = msgspec.structs.replace(facts[name], promised=frozenset(promised[name]))
    if agentless := facts.keys() - reports.keys():
        for row in NodeTopology.objects.filter(cluster=cluster_id, name__in=agentless):
            facts[row.name] = msgspec.structs.replace(facts[row.name], zones=row.parsed)
    return facts
