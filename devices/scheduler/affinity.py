"""Required pod affinity and anti-affinity: the pod's own, and that of the pods already placed."""

from collections import Counter
from collections.abc import Mapping

from devices.inventory.objects import Node, Pod
from devices.inventory.scheduling import Namespace
from devices.inventory.selectors import matches
from devices.scheduler.cluster import Cluster
from devices.scheduler.reasons import AFFINITY, Reason, doubt
from devices.scheduler.terms import PodGroup, Term, affinity_of, group_of

NAME_LABEL = "kubernetes.io/metadata.name"

Domain = tuple[str, str]  # a topology key, and a node's value of it


class InterPodAffinity:
    """Counts by topology domain, which `count` keeps current as pods come and go."""

    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self._cluster, self._own, self._affinity = cluster, group_of(pod), affinity_of(pod)
        self._attracting: Counter[Domain] = Counter()
        self._avoided: Counter[Domain] = Counter()
        self._repelling: Counter[Domain] = Counter()
        self._repelling_keys: set[str] = set()
        self._bearings: dict[PodGroup, list[tuple[Counter[Domain], str]]] = {}
        self._lacks_labels = False  # of a namespace, which may be another team's and is not named
        self.attracts_itself = self._attracts(self._own)
        self.has_affinity = bool(self._affinity)
        self.has_terms = bool(self._affinity or self._own.anti_affinity)

    @property
    def is_skipped(self) -> bool:
        """The scheduler decides this from the placed pods, before it looks at nominated ones."""
        return not (self.has_terms or self._repelling)

    def keys_between(self, other: PodGroup) -> set[str]:
        """The topology keys under which such pods bear on where this one may go."""
        return {key for _, key in self._bearing(other)}

    def count(self, node: Node, other: PodGroup, change: int) -> None:
        for counts, key in self._bearing(other):
            if (value := node.metadata.labels.get(key)) is not None:
                counts[key, value] += change
                if not counts[key, value]:
                    del counts[key, value]

    def check(self, labels: Mapping[str, str]) -> Reason | None:
        if self._lacks_labels:
            return doubt(
                AFFINITY, "an affinity term needs a namespace's labels, which are not known"
            )
        # The first of a group of pods that want each other may go anywhere.
        first = self.attracts_itself and not self._attracting
        for term in self._affinity:
            if term.key not in labels:
                text = f"the node has no label {term.key}, which the pod's affinity needs"
                return Reason(AFFINITY, text, lasting=True)
            if not first and (term.key, labels[term.key]) not in self._attracting:
                if self._may_miss_pods(term):
                    return doubt(AFFINITY, self._cluster.doubt)
                return Reason(
                    AFFINITY, f"no pod that the pod's affinity asks for runs in the same {term.key}"
                )
        for term in self._own.anti_affinity:
            if (term.key, labels.get(term.key)) in self._avoided:
                return Reason(
                    AFFINITY,
                    f"a pod that the pod's anti-affinity avoids runs in the same {term.key}",
                )
        for key in self._repelling_keys:
            if (key, labels.get(key)) in self._repelling:
                return Reason(
                    AFFINITY, f"the anti-affinity of a pod in the same {key} keeps this pod out"
                )
        return None

    def _may_miss_pods(self, term: Term) -> bool:
        known = self._cluster.only
        return known is not None and (
            term.namespace_selector is not None or not term.namespaces.issubset(known)
        )

    def _bearing(self, other: PodGroup) -> list[tuple[Counter[Domain], str]]:
        if (known := self._bearings.get(other)) is None:
            own = self._own
            repelling = [t.key for t in other.anti_affinity if self._selects(t, own)]
            self._repelling_keys.update(repelling)
            known = self._bearings[other] = [
                *((self._attracting, t.key) for t in self._affinity if self._attracts(other)),
                *((self._avoided, t.key) for t in own.anti_affinity if self._selects(t, other)),
                *((self._repelling, key) for key in repelling),
            ]
        return known

    def _attracts(self, other: PodGroup) -> bool:
        """One pod must meet all the terms."""
        return bool(self._affinity) and all(self._selects(term, other) for term in self._affinity)

    def _selects(self, term: Term, group: PodGroup) -> bool:
        if term.selector is None or not matches(term.selector, group.labels):
            return False
        if group.namespace in term.namespaces or term.namespace_selector is None:
            return group.namespace in term.namespaces
        labels = {NAME_LABEL: group.namespace}
        if any(each.key != NAME_LABEL for each in term.namespace_selector):
            if found := (self._cluster.objects(Namespace) or {}).get(("", group.namespace)):
                labels |= found.metadata.labels
            else:
                self._lacks_labels = True
        return matches(term.namespace_selector, labels)
