"""Showing simulations, and linking to them."""

from collections.abc import Sequence
from urllib.parse import urlencode

from django import template
from django.urls import reverse

from devices.admissions.queries import Rejection
from devices.inventory.slots import PINNED_CPUS
from devices.scheduler import reasons
from devices.simulations.rules.results import DEFRAGMENT, Placed, Placement, Result, Wave
from devices.text.writing import as_yaml

register = template.Library()

# Each check's name, and what is wrong with a node that it rules out.
CHECKS = {
    reasons.CREATION: ("Namespace rules", "The API server would not create the pod"),
    reasons.CONSTRAINTS: ("Node rules", "A selector, node affinity, taint or cordon excludes it"),
    reasons.TOTALS: ("Free resources", "Too little is free, or a host port is taken"),
    reasons.VOLUMES: ("Volumes", "The pod cannot have its volumes there"),
    reasons.SPREAD: ("Topology spread", "The pods would be spread too unevenly"),
    reasons.AFFINITY: ("Pod affinity", "Affinity or anti-affinity to other pods excludes it"),
    reasons.DRA: ("DRA claims", "It has no free devices that satisfy the claims"),
    reasons.SLOTS: ("Shared devices", "The scheduler may choose it, but no Akri slot is free"),
    reasons.KUBELET: ("Kubelet", "The scheduler may choose it, but its kubelet would refuse"),
}


@register.filter
def check_name(check: str) -> str:
    return CHECKS[check][0] if check in CHECKS else check


@register.filter
def funnel_steps(funnel: dict[str, int]) -> list[dict[str, object]]:
    """In the order of the checks, which a database's JSON does not keep."""
    return [
        {
            "check": check,
            "name": name,
            "why": why,
            "nodes": funnel[check],
            "of": sum(funnel.values()),
        }
        for check, (name, why) in CHECKS.items()
        if funnel.get(check)
    ]


@register.filter
def by_role_and_node(placements: Sequence[Placement]) -> list[dict[str, object]]:
    groups: dict[tuple[str, str, str], list[Placed]] = {}
    for each in placements:
        groups.setdefault((each.role, each.cluster, each.node), []).append(each.placed)
    return [
        {
            "role": role,
            "cluster": cluster,
            "node": node,
            "pods": len(pods),
            "numa_nodes": sorted({numa for pod in pods for numa in pod.numa_nodes}),
        }
        for (role, cluster, node), pods in sorted(groups.items())
    ]


@register.filter
def unnamed_pods(wave: Wave) -> int:
    return sum(each.pods for each in wave.workloads if not each.namespace)


@register.filter
def moves_unnamed_pods(result: Result) -> bool:
    return any(not each.pod.name for each in result.pods)


@register.filter
def script(commands: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in commands)


@register.simple_tag
def make_room_for(rejection: Rejection) -> str:
    owner = (rejection.owner_kind, rejection.owner_name)
    return _make_room(cluster=rejection.cluster, workload="/".join((rejection.namespace, *owner)))


@register.simple_tag
def make_room_on(cluster: str, node: str, resource: str, count: int) -> str:
    """For a pod that needs only this. A node with devices often has a taint named after them."""
    pinned = resource == PINNED_CPUS  # Only a Guaranteed pod gets those.
    limits = {"cpu": count, "memory": "128Mi"} if pinned else {resource: count}
    spec: dict[str, object] = {"containers": [{"name": "main", "resources": {"limits": limits}}]}
    if not pinned:
        spec["tolerations"] = [{"key": resource, "operator": "Exists"}]
    # The form's `node` would also keep the moved pods on this node.
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}
    spec["affinity"] = {"nodeAffinity": required}
    pod = {"kind": "Pod", "metadata": {"name": "example"}, "spec": spec}
    return _make_room(cluster=cluster, pod=as_yaml(pod))


def _make_room(**fields: str) -> str:
    return f"{reverse('simulate')}?{urlencode({'tab': DEFRAGMENT} | fields, safe='/')}"
