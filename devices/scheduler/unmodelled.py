"""What could keep a pod off a node, and is not modelled. Where it may apply, a verdict is unknown.

Each is a phrase that follows "Slotboard does not model".
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from devices.inventory.base import KubeValue, Value
from devices.inventory.objects import DEFAULT_SCHEDULER, Node, Pod, PodSpec
from devices.inventory.selectors import LabelSelector
from devices.topology.demand import demand_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DRA_CLAIMS = "DRA resource claims"
CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"


class AffinityTerm(KubeValue, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class Repulsion(Value, frozen=True):
    """A required anti-affinity term of pods that are on nodes, and the domains that they are in."""

    namespace: str
    term: AffinityTerm
    domains: frozenset[str]

    def may_repel(self, pod: Pod, node: Node) -> bool:
        term = self.term
        if node.metadata.labels.get(term.topology_key) not in self.domains:
            return False
        # Namespaces' labels are not known, so a selector of namespaces may match any.
        in_scope = term.namespace_selector is not None or pod.metadata.namespace in (
            term.namespaces or (self.namespace,)
        )
        selector = term.label_selector
        return in_scope and selector is not None and selector.selects(pod.metadata.labels)


class Surroundings(Value, frozen=True):
    """What a cluster holds beside its nodes, as far as it could keep a pod off one."""

    repulsions: tuple[Repulsion, ...] = ()
    served_by_dra: frozenset[str] = frozenset()  # extended resources that a DeviceClass serves
    shared: frozenset[str] = frozenset()  # resources of Akri devices that several nodes reach
    general: tuple[str, ...] = ()  # what bears on the manifest in question, on every node

    def unmodelled(self, pod: Pod, node: Node) -> tuple[str, ...]:
        wanted = {name for name, count in demand_of(pod.spec).requests if count}
        present = {
            "other pods' anti-affinity": any(r.may_repel(pod, node) for r in self.repulsions),
            "other nodes' use of a shared Akri device": wanted & self.shared,
            **{f"DRA devices that serve as {name}": True for name in self.left_to_dra(pod, node)},
        }
        return (
            *self.general,
            *of_pod(pod.spec),
            *(name for name, found in present.items() if found),
        )

    def left_to_dra(self, pod: Pod, node: Node) -> list[str]:
        """What the pod requests that no plugin on the node offers, and a DeviceClass may."""
        return [
            name
            for name, count in demand_of(pod.spec).requests
            if count
            and (name in self.served_by_dra or name.startswith(CLASS_PREFIX))
            and node.status.allocatable.get(name, "0") == "0"
        ]


def of_pod(spec: PodSpec) -> tuple[str, ...]:
    spread = (each.get("whenUnsatisfiable") for each in spec.topology_spread_constraints)
    present = {
        "pod affinity": _required(spec, "podAffinity"),
        "pod anti-affinity": _required(spec, "podAntiAffinity"),
        "topology spread constraints": any(when != "ScheduleAnyway" for when in spread),
        DRA_CLAIMS: spec.resource_claims,
        "persistent volumes": any(volume.persistent for volume in spec.volumes),
        "a custom scheduler": spec.scheduler_name not in ("", DEFAULT_SCHEDULER),
    }
    return tuple(name for name, found in present.items() if found)


def anti_affinity(spec: PodSpec) -> Iterator[AffinityTerm]:
    """Of a pod that an API server has accepted."""
    yield from msgspec.convert(_required(spec, "podAntiAffinity") or (), tuple[AffinityTerm, ...])


def _required(spec: PodSpec, kind: str) -> Any:
    rules = spec.affinity.get(kind)
    return rules.get(REQUIRED) if isinstance(rules, dict) else None
