"""Topology spread constraints that say DoNotSchedule."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from devices.inventory.base import KubeValue
from devices.inventory.objects import Node, Pod, PodSpec
from devices.inventory.selectors import LabelSelector, matches
from devices.scheduler.reasons import SPREAD, Reason
from devices.scheduler.terms import PodGroup, with_own_labels
from devices.topology.constraints import selects, untolerated


class Constraint(KubeValue, frozen=True):
    topology_key: str
    max_skew: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Spread:
    """One constraint, with the matching pods in each domain."""

    def __init__(self, constraint: Constraint, pod: Pod, nodes: Iterable[Node]) -> None:
        self._constraint, self._namespace = constraint, pod.metadata.namespace
        self.key, labels = constraint.topology_key, pod.metadata.labels
        own = with_own_labels(constraint.match_label_keys, "In", labels)
        selector = constraint.label_selector
        self._selector = None if selector is None else (*selector.requirements(), *own)
        self._itself = self._selector is not None and matches(self._selector, labels)
        self._domains = {
            node.metadata.name: node.metadata.labels[self.key]
            for node in nodes
            if _takes_part(constraint, pod, node)
        }
        self._pods = dict.fromkeys(self._domains.values(), 0)
        self._levels = Counter(self._pods.values())  # how many domains have each number of pods
        self._counted: dict[PodGroup, bool] = {}

    def counts(self, other: PodGroup) -> bool:
        if (known := self._counted.get(other)) is None:
            # An empty selector matches the pod itself, but the scheduler counts no other for it.
            known = self._counted[other] = (
                bool(self._selector)
                and other.namespace == self._namespace
                and not other.terminating
                and matches(self._selector or (), other.labels)
            )
        return known

    def count(self, node: Node, other: PodGroup, change: int) -> None:
        if self.counts(other) and (domain := self._domains.get(node.metadata.name)) is not None:
            before = self._pods[domain]
            self._pods[domain] += change
            self._levels[before + change] += 1
            self._levels[before] -= 1
            if not self._levels[before]:
                del self._levels[before]

    def check(self, labels: Mapping[str, str]) -> Reason | None:
        if self.key not in labels:
            text = f"the node has no label {self.key}, by which the pod is spread"
            return Reason(SPREAD, text, lasting=True)
        constraint, here = self._constraint, self._pods.get(labels[self.key], 0)
        fewest = min(self._levels) if len(self._pods) >= max(constraint.min_domains, 1) else 0
        if here + self._itself - fewest <= constraint.max_skew:
            return None
        return Reason(
            SPREAD,
            f"its {self.key} has {here} of the pods that are spread, the emptiest counts as "
            f"{fewest}, and maxSkew is {constraint.max_skew}",
        )


def required_spreads(spec: PodSpec) -> list[Any]:
    given = spec.topology_spread_constraints
    return [each for each in given if each.get("whenUnsatisfiable") != "ScheduleAnyway"]


def spreads_of(pod: Pod, nodes: Iterable[Node]) -> list[Spread]:
    """Raises ValueError."""
    required = msgspec.convert(required_spreads(pod.spec), list[Constraint])
    keys = {each.topology_key for each in required}
    labelled = [node for node in nodes if keys <= node.metadata.labels.keys()] if keys else []
    return [Spread(each, pod, labelled) for each in required]


def _takes_part(constraint: Constraint, pod: Pod, node: Node) -> bool:
    if constraint.node_affinity_policy == "Honor" and not selects(pod.spec, node):
        return False
    honours_taints = constraint.node_taints_policy == "Honor"
    return not (
        honours_taints and untolerated(pod.spec, node.spec.taints, "NoSchedule", "NoExecute")
    )
