"""What explaining needs to know of a cluster, beyond what the scheduler does."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory.akri import Instance
from devices.scheduler.fleet import Fleet
from devices.topology.verdict import PodName
from devices.waiting.rules.diagnosis import Blocker, Diagnosis, Share

MAX_BLOCKERS = 20
MAX_SHARES = 100


class Held(NamedTuple):
    pod: PodName
    node: str = ""
    amount: int | None = None


@dataclass(frozen=True)
class Surroundings:
    fleet: Fleet
    holders: Callable[[str], Sequence[Held]]  # of an extended resource
    instances: Callable[[str], Sequence[Instance] | None]  # Akri's, if they can be read
    teams: Mapping[str, str]  # by namespace
    idle: Mapping[PodName, datetime]  # pods that hold an idle GPU, and since when

    def blaming(self, diagnosis: Diagnosis, held: Iterable[Held]) -> Diagnosis:
        once = {each.pod: each for each in held}.values()
        ranked = sorted(once, key=lambda h: (h.pod not in self.idle, -(h.amount or 0), str(h.pod)))
        pods = Counter(each.pod.namespace for each in ranked)
        idle = Counter(each.pod.namespace for each in ranked if each.pod in self.idle)
        shares = [
            Share(namespace, self.teams.get(namespace, ""), count, idle[namespace])
            for namespace, count in pods.most_common(MAX_SHARES)
        ]
        if rest := pods.total() - sum(share.pods for share in shares):
            shares.append(Share("", "", rest, 0))
        blockers = tuple(
            Blocker(pod, node or None, amount, self.teams.get(pod.namespace), self.idle.get(pod))
            for pod, node, amount in ranked[:MAX_BLOCKERS]
        )
        return replace(diagnosis, blockers=blockers, shares=tuple(shares))
