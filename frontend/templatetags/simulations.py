"""Showing simulations, and linking to them."""

from django import template

from devices.scheduler import reasons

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
