"""PodDisruptionBudgets, as far as they say how many pods may be evicted now."""

from collections import Counter
from collections.abc import Iterable, Sequence

from devices.inventory.base import KubeValue
from devices.inventory.objects import Metadata, Pod
from devices.inventory.selectors import LabelSelector


class _Spec(KubeValue, frozen=True):
    selector: LabelSelector | None = None  # None selects no pod, and an empty one every pod


class _Status(KubeValue, frozen=True):
    disruptions_allowed: int = 0


class Budget(KubeValue, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def covers(self, pod: Pod) -> bool:
        selector, labels = self.spec.selector, pod.metadata.labels
        if selector is None or pod.metadata.namespace != self.metadata.namespace:
            return False
        return selector.selects(labels)


class Budgets:
    def __init__(self, budgets: Sequence[Budget]) -> None:
        self._budgets = budgets
        self._covering: dict[str, list[int]] = {}

    def allow(self, pods: Iterable[Pod]) -> bool:
        """Whether all these may be away at once. Kubernetes evicts no pod that has two budgets."""
        spent: Counter[int] = Counter()
        for pod in pods:
            uid = pod.metadata.uid
            if uid not in self._covering:
                self._covering[uid] = [n for n, b in enumerate(self._budgets) if b.covers(pod)]
            if len(self._covering[uid]) > 1:
                return False
            spent.update(self._covering[uid])
        return all(n <= self._budgets[i].status.disruptions_allowed for i, n in spent.items())
