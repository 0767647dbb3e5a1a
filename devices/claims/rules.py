"""The extender's rules: whether a pod may go to a node now, and how much that would strand."""

from collections.abc import Collection, Mapping
from typing import Self

from devices import topology
from devices.inventory.base import Value
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod, condition_of
from devices.text.wording import sentence
from devices.topology import ADMITTED, REFUSED, UNKNOWN, Admission, Snapshot
from devices.topology.admission import STUCK
from devices.topology.demand import Demand, demand_of
from devices.topology.explanation import stall
from devices.topology.manager import Kubelet
from devices.topology.orders import fit_in_any_order

UNCONFIRMED = (
    "Waiting for the node to confirm earlier pods: the kubelet may admit them and this one in an "
    "order in which one does not fit."
)
TOP_SCORE, LEAST_SURE_SCORE, UNSURE_SCORE = 10, 2, 1

Waste = tuple[int, int]


class Judgement(Value, frozen=True):
    objection: str = ""  # empty if the pod may go there
    passing: bool = False  # the objection ends when the node reports
    waste: Waste | None = None  # less is better; None unless it is surely admitted
    suspect: bool = False  # it would be refused, if the kubelet is like the newest that we know

    @property
    def refuses(self) -> bool:
        return bool(self.objection) and not self.passing


class NodeView(Value, frozen=True):
    """All that judging needs of a node. It holds no pods, so a whole fleet's fit in memory."""

    snapshot: Snapshot
    reported: Kubelet | None  # without the unconfirmed pods
    unconfirmed: tuple[Demand, ...]

    @classmethod
    def of(cls, facts: NodeFacts, leaving: Collection[str] | None = None) -> Self:
        """With `leaving`, the node once those uids, and pods being stopped, have gone."""

        def stays(pod: Pod | None) -> bool:
            return leaving is None or bool(
                pod and pod.metadata.uid not in leaving and not _is_going(pod)
            )

        snapshot = topology.observed(facts)
        if gone := [tenant for tenant in snapshot.tenants if not stays(tenant.pod)]:
            snapshot = topology.without(snapshot, gone)
        reported = snapshot
        arriving = (
            pod
            for pod in facts.occupancy.unreported
            if not pod.metadata.deletion_timestamp and stays(pod)
        )
        unconfirmed = tuple(demand_of(pod.spec) for pod in arriving)
        if assumed := [tenant for tenant in snapshot.tenants if tenant.assumed]:
            reported = topology.without(snapshot, assumed)
        return cls(snapshot.slim(), reported.kubelet, unconfirmed)

    def taking(self, admission: Admission) -> "NodeView":
        return NodeView(
            admission.after.slim(), self.reported, (*self.unconfirmed, admission.demand)
        )

    def judge(self, pod: Pod) -> Judgement:
        """An unknown verdict passes, and so does an uncertain one that no waiting would settle."""
        admission = topology.admit(self.snapshot, pod)
        if admission.verdict == UNKNOWN:
            stuck = admission.missing == STUCK
            return Judgement(sentence(STUCK)) if stuck else Judgement()
        if admission.verdict == REFUSED:
            if admission.presumed and admission.failures[0].ask:
                return Judgement(suspect=True)
            return Judgement(topology.summarise(admission))
        if admission.stalls:
            return Judgement(suspect=True) if admission.presumed else Judgement(stall(admission))
        queue = (*self.unconfirmed, admission.demand)
        if (
            self.reported
            and not admission.presumed
            and self.snapshot.aligns(pod)
            and not fit_in_any_order(self.reported, queue)
        ):
            return Judgement(UNCONFIRMED, passing=True)
        return Judgement(waste=_waste(admission) if admission.verdict == ADMITTED else None)


def _is_going(pod: Pod) -> bool:
    disrupted = condition_of(pod.status.conditions, "DisruptionTarget").status == "True"
    return disrupted or pod.metadata.deletion_timestamp is not None


def worth_preempting(
    pod: Pod, victims: Mapping[str, Collection[str]], nodes: Mapping[str, NodeFacts]
) -> list[str]:
    """Of the nodes on which the scheduler would evict those uids, the ones that would then pass.

    `nodes` also has the one that the pod is nominated for. The scheduler sees its victims go
    before the node's report does, is refused by our filter meanwhile, and would evict others.
    """
    if nominated := nodes.get(pod.status.nominated_node_name):
        now, soon = (NodeView.of(nominated, gone).judge(pod) for gone in (None, ()))
        if now.refuses and not soon.refuses:
            return []
    return [
        name
        for name, uids in victims.items()
        if name not in nodes or not NodeView.of(nodes[name], uids).judge(pod).refuses
    ]


def scores(judgements: Mapping[str, Judgement]) -> dict[str, int]:
    """By node, from 0 to 10. Ranks are spread evenly, however small the differences."""
    ranked = sorted({each.waste for each in judgements.values() if each.waste is not None})
    step = (TOP_SCORE - LEAST_SURE_SCORE) / max(len(ranked) - 1, 1)
    by_waste = {waste: int(TOP_SCORE - rank * step) for rank, waste in enumerate(ranked)}

    def score(judgement: Judgement) -> int:
        if judgement.waste:
            return by_waste[judgement.waste]
        return 0 if judgement.objection or judgement.suspect else UNSURE_SCORE

    return {name: score(each) for name, each in judgements.items()}


def _waste(admission: Admission) -> Waste:
    """What would be stranded afterwards, plus the remnant of each NUMA node that it breaks into.

    Only the pod's devices count, or its pinned CPUs if it has none.
    """
    after, whole = admission.after, admission.demand.whole
    was, now = admission.snapshot.kubelet, admission.successes[0].kubelet
    stranded = remnant = 0
    for resource in [name for name, count in whole.devices if count] or ["cpu"]:
        free = _free_by_home(now, resource)
        largest = topology.largest_request(after, resource)
        stranded += 0 if largest is None else max(sum(free) - largest, 0)
        pairs = zip(free, _free_by_home(was, resource), strict=True)
        remnant += sum(left for left, before in pairs if left < before)
    return stranded + remnant, stranded


def _free_by_home(kubelet: Kubelet | None, resource: str) -> tuple[int, ...]:
    if kubelet and kubelet.cpu and resource == "cpu":
        return tuple(kubelet.layout.count_by_node(kubelet.cpu.free))
    stock = kubelet and kubelet.stock(resource)
    return stock.settled().spreads[0].free if stock else ()
