"""Where the pods of a node could go if it were drained."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.scheduler import filters as scheduling
from devices.scheduler.unmodelled import Surroundings
from devices.simulations.rules.results import (
    VERDICTS,
    PodOutcome,
    Result,
    outcome_for,
    placed,
    tally,
)
from devices.text.wording import listing, several
from devices.topology import ADMITTED, REFUSED, UNKNOWN, Snapshot, admit, summarise
from devices.topology.constraints import is_movable
from devices.topology.demand import demand_of

ALWAYS_UNMODELLED = ("disruption budgets", "preemption", "scoring")
_OBSTACLES = {
    scheduling.CONSTRAINTS: "ruled out by selectors, affinity or taints",
    scheduling.TOTALS: "without enough free",
    scheduling.KUBELET: "whose kubelet would refuse it",
}

Load = Callable[[Sequence[str]], Iterable[Snapshot]]


def simulate(
    cluster: str, drained: Snapshot, others: Sequence[str], load: Load, around: Surroundings
) -> Result:
    """Each pod goes to the first node that surely takes it, and the hardest to place go first."""
    pods = [tenant.pod for tenant in drained.tenants if tenant.pod]
    pods = [pod for pod in pods if not pod.metadata.deletion_timestamp]
    moving = [scheduling.unbound(pod) for pod in pods if is_movable(pod)]
    search = _Search(cluster, sorted(moving, key=_hardest_first), around)
    search.visit(load(others), settle=False)
    search.visit(load(list(search.doubtful)), settle=True)

    outcomes = [*search.outcomes, *map(search.homeless, search.waiting)]
    outcomes.sort(key=lambda each: (-VERDICTS.index(each.verdict), str(each.pod)))
    counts = tally(each.verdict for each in outcomes)
    parts = [f"{counts[ADMITTED]:,} would find another node", f"{counts[REFUSED]:,} would not"]
    if doubtful := len(outcomes) - counts[ADMITTED] - counts[REFUSED]:
        parts.append(f"{doubtful:,} cannot be judged")
    summary = f"Of {several(len(moving), 'pod')} on {drained.node.metadata.name}, {listing(parts)}."
    if not moving:
        summary = f"No pod would have to leave {drained.node.metadata.name}."
    if staying := len(pods) - len(moving):
        summary += f" A drain leaves {several(staying, 'DaemonSet or static pod')} in place."
    return Result(
        summary, counts, pods=tuple(outcomes), unmodelled=(*search.unmodelled, *ALWAYS_UNMODELLED)
    )


class _Search:
    """Goes node by node, not pod by pod, so that only one node need be in memory."""

    def __init__(self, cluster: str, pods: list[Pod], around: Surroundings) -> None:
        self.cluster, self.waiting, self._around = cluster, pods, around
        self.unmodelled: dict[str, None] = {}  # in the order met
        self.outcomes: list[PodOutcome] = []
        # Nodes to visit again, as they may take a pod; each with the pods that it surely took.
        self.doubtful: dict[str, list[Pod]] = {}
        self._obstacles: dict[int, Counter[str]] = {id(pod): Counter() for pod in pods}

    def visit(self, snapshots: Iterable[Snapshot], *, settle: bool) -> None:
        """With `settle`, a pod makes do with a node whose verdict is uncertain or unknown."""
        for snapshot in snapshots if self.waiting else ():
            name, taken, left = snapshot.node.metadata.name, list[Pod](), list[Pod]()
            for pod in self.doubtful.get(name, ()):
                snapshot = admit(snapshot, pod).after
            for pod in self.waiting:
                after = self._offer(snapshot, pod, settle)
                (taken if after else left).append(pod)
                snapshot = after or snapshot
            if name in self.doubtful:
                self.doubtful[name] = taken
            self.waiting = left
            if not left:
                return

    def homeless(self, pod: Pod) -> PodOutcome:
        met = self._obstacles[id(pod)]
        why = [
            f"{several(met[check], 'node')} {text}"
            for check, text in _OBSTACLES.items()
            if met[check]
        ]
        summary = f"Nowhere to go: {listing(why) or 'no other node has room left'}."
        return replace(outcome_for(self.cluster, pod, "", REFUSED, summary), notes=_notes(pod))

    def _offer(self, snapshot: Snapshot, pod: Pod, settle: bool) -> Snapshot | None:
        """The node with the pod on it, or None if it does not take it."""
        name = snapshot.node.metadata.name
        if doubts := scheduling.doubts(snapshot, pod, self._around, moving=True):
            if not settle:
                self.doubtful[name] = []
                return None
            # Naming this node would be a guess, and so would taking its room from other pods.
            self.unmodelled |= dict.fromkeys(doubts)
            summary = f"Slotboard does not model {listing(doubts, 'or')}, so it names no node."
            outcome = outcome_for(self.cluster, pod, "", UNKNOWN, summary)
            self.outcomes.append(replace(outcome, notes=_notes(pod)))
            return snapshot
        met = Counter[str]() if settle else self._obstacles[id(pod)]  # A node is counted once.
        if objection := scheduling.objection(snapshot, pod, demand_of(pod.spec)):
            met[objection[0]] += 1
            return None
        admission = admit(snapshot, pod)
        if admission.verdict == REFUSED:
            met[scheduling.KUBELET] += 1
            return None
        if admission.verdict != ADMITTED and not settle:
            self.doubtful[name] = []
            return None
        outcome = outcome_for(self.cluster, pod, name, admission.verdict, summarise(admission))
        self.outcomes.append(replace(outcome, notes=_notes(pod), placed=placed(admission)))
        return admission.after


def _notes(pod: Pod) -> tuple[str, ...]:
    return ("No controller would create it again.",) if pod.owner[0] == "Pod" else ()


def _hardest_first(pod: Pod) -> tuple[int, ...]:
    demand = demand_of(pod.spec)
    requests, devices = dict(demand.requests), sum(count for _, count in demand.whole.devices)
    return -pod.spec.priority, -devices, -requests.get("cpu", 0), -requests.get("memory", 0)
