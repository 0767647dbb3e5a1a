"""Pods that leave a node, and the replacements that their controllers make."""

from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from devices.inventory.objects import Metadata, Pod
from devices.scheduler.candidate import Candidate
from devices.scheduler.cluster import Cluster, Name, NodeInfo
from devices.scheduler.fleet import Fleet
from devices.scheduler.packing import Role, pack


def replacement(pod: Pod) -> Pod:
    """It has no node yet, and gets new claims where the pod had them from templates."""
    metadata = Metadata(pod.metadata.name, pod.metadata.namespace, labels=pod.metadata.labels)
    return Pod(metadata, replace(pod.spec, node_name=""))


class Replacements:
    """One candidate for all the pods that scheduling does not tell apart."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._candidates: dict[bytes, Candidate] = {}

    def of(self, pod: Pod) -> Candidate:
        new = replacement(pod)
        key = msgspec.json.encode((new.spec, new.metadata.namespace, new.metadata.labels))
        if key not in self._candidates:
            self._candidates[key] = Candidate(self._fleet, new)
        return self._candidates[key]


def destinations(cluster: Cluster, node: str, names: Sequence[Name]) -> tuple[str, ...]:
    """For each of these pods, another node that admits it. Nothing unless all have one."""
    whole = next(iter(cluster.read_nodes([node])), None)
    running = (pod for pod in (whole.pods if whole else ()) if not pod.finished)
    by_name = {(pod.metadata.namespace, pod.metadata.name): pod for pod in running}
    if whole is None or node not in cluster.nodes or not by_name.keys() >= set(names):
        return ()
    fleet, leaving = Fleet(cluster), [by_name[name] for name in names]
    fleet.evict(NodeInfo.of(whole.without(leaving), fleet.nodes[node].idle), leaving)
    candidates = list(map(Replacements(fleet).of, leaving))
    roles = [Role(candidate, count) for candidate, count in Counter(candidates).items()]
    packing = pack(roles, [[other for other in cluster.nodes if other != node]])
    if not packing.fits:
        return ()
    places = {role.candidate: list[str]() for role in roles}
    for role, judgement in packing.placements:
        places[role.candidate].append(judgement.node)
    return tuple(places[candidate].pop() for candidate in candidates)
