"""The kubelet admits the pods that are waiting for it in an order of its own."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from devices.topology.demand import Demand
from devices.topology.manager import Kubelet, courses

MAX_STATES = 300

Queue = frozenset[tuple[Demand, int]]


def fit_in_any_order(kubelet: Kubelet, demands: Iterable[Demand]) -> bool:
    """Whether the resource managers surely serve them all. The node's totals are not checked.

    Equal pods are interchangeable and orders that meet are followed once, so n replicas cost n
    admissions, not n!. Where there are too many states to follow, the answer is no.
    """
    if not kubelet.rules.strict and not kubelet.memory:
        return True  # It takes what is free wherever that lies.
    served = Counter(demand for demand in demands if _is_served(kubelet, demand))
    return served.total() < 2 or _all_fit(kubelet, frozenset(served.items()))


def _is_served(kubelet: Kubelet, demand: Demand) -> bool:
    return any(kubelet.managed(ask, demand.pod_level).amounts for ask in demand.containers)


@lru_cache(maxsize=1024)
def _all_fit(kubelet: Kubelet, queue: Queue) -> bool:
    seen = {(kubelet, queue)}
    unexplored = list(seen)
    while unexplored:
        kubelet, queue = unexplored.pop()
        for demand, count in queue:
            ways = courses(kubelet, demand)
            if not ways.complete or any(way.failure for way in ways.followed):
                return False
            rest = queue - {(demand, count)} | ({(demand, count - 1)} if count > 1 else set())
            reached = {(way.kubelet, rest) for way in ways.followed if rest} - seen
            seen |= reached
            unexplored += reached
        if len(seen) > MAX_STATES:
            return False
    return True
