"""The outcome of a simulation, as it is stored, returned and drawn."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.inventory.report import Grant
from devices.scheduler.candidate import Judgement
from devices.scheduler.cluster import Cluster
from devices.scheduler.reasons import CREATION, DRA, KUBELET, VOLUMES
from devices.text.wording import few, sentence
from devices.topology import ADMITTED, REFUSED, VERDICTS, Admission, admit
from devices.topology.verdict import PodName, cannot_judge

WITHHELD = "The reason is shown only to those who see the manifest's namespace."
FIT, DRAIN, POLICY, DEFRAGMENT = KINDS = ("fit", "drain", "policy", "defragment")


class Placed(Struct, frozen=True):
    """What a pod would be given. Device ids are one of the kubelet's possible draws."""

    numa_nodes: tuple[int, ...]
    cpu_ids: tuple[int, ...]
    devices: dict[str, tuple[str, ...]]


class NodeOutcome(Struct, frozen=True):
    """`check` is where a refused pod stops, and `schedulable` the scheduler's own answer."""

    cluster: str
    node: str
    verdict: str
    summary: str
    check: str = ""
    reason: str = ""
    outlook: str = ""
    replicas: int | None = None
    placed: Placed | None = None  # in a defragmentation plan
    schedulable: bool | None = None
    held_by: tuple[PodName, ...] = ()  # who has the DRA devices that it lacks


class PodOutcome(Struct, frozen=True):
    cluster: str
    pod: PodName
    owner: str  # `Deployment/trainer`; empty for a bare pod
    node: str  # where it would run, if anywhere
    verdict: str
    summary: str
    reason: str = ""
    notes: tuple[str, ...] = ()
    placed: Placed | None = None
    source: str = ""  # in a defragmentation plan, the node that it leaves


class RoleCount(Struct, frozen=True):
    """A pod template, and how many of its pods run at once."""

    name: str
    count: int


class Placement(Struct, frozen=True):
    """Where one pod of a role would run."""

    cluster: str
    node: str
    role: str
    placed: Placed


class Affected(Struct, frozen=True):
    """A workload that loses pods in a wave. Names are empty if the viewer may not see them."""

    cluster: str
    namespace: str
    workload: str
    team: str
    pods: int


class Wave(Struct, frozen=True):
    """Nodes that can be drained at once within the disruption budgets, unless `note` says not."""

    nodes: tuple[str, ...]
    workloads: tuple[Affected, ...]
    note: str = ""


class Result(Struct, frozen=True):
    summary: str
    counts: dict[str, int]  # by verdict: of nodes in a fit, otherwise of pods
    nodes: tuple[NodeOutcome, ...] = ()
    pods: tuple[PodOutcome, ...] = ()
    replicas: int | None = None  # in a fit, how many the nodes would surely take; None if unknown
    unmodelled: tuple[str, ...] = ()
    quota: dict[str, Any] = {}  # by cluster, the effect on the namespace's team
    fits: bool | None = None  # in a fit, whether all the pods have a place together
    roles: tuple[RoleCount, ...] = ()
    placements: tuple[Placement, ...] = ()
    funnel: dict[str, int] = {}  # by check, in their order, the nodes that it ruled out
    waves: tuple[Wave, ...] = ()
    commands: tuple[str, ...] = ()  # the lines of a shell script that carries it out

    def masked(self, sees: Callable[[str, str], bool]) -> "Result":
        """Without what would tell of the pods whose cluster and namespace `sees` denies."""

        def pod(each: PodOutcome) -> PodOutcome:
            seen = each.pod.name and sees(each.cluster, each.pod.namespace)
            return each if seen else replace(each, pod=PodName("", ""), owner="", summary="")

        def node(each: NodeOutcome) -> NodeOutcome:
            known = (
                p if p.name and sees(each.cluster, p.namespace) else PodName("", "")
                for p in each.held_by
            )
            return replace(each, held_by=tuple(dict.fromkeys(known))) if each.held_by else each

        def affected(each: Affected) -> Affected:
            seen = each.namespace and sees(each.cluster, each.namespace)
            return each if seen else replace(each, namespace="", workload="", team="")

        pods = tuple(map(pod, self.pods))
        # A plan's commands name the pods that move.
        hidden = any(each.source and not each.pod.name for each in pods) and not self.waves
        return replace(
            self,
            nodes=tuple(map(node, self.nodes)),
            pods=pods,
            waves=tuple(
                replace(w, workloads=tuple(map(affected, w.workloads))) for w in self.waves
            ),
            commands=() if hidden else self.commands,
        )

    def for_outsiders(self) -> "Result":
        """Without what quotes the manifest's labels, or its namespace's quotas and claims."""

        def node(each: NodeOutcome) -> NodeOutcome:
            quoting = each.check in (CREATION, VOLUMES, DRA) or each.schedulable is None
            return replace(each, summary=WITHHELD, held_by=()) if quoting else each

        summary = WITHHELD if "ResourceQuota" in self.summary else self.summary
        return replace(self, summary=summary, nodes=tuple(map(node, self.nodes)), commands=())

    def naming_holders(self) -> "Result":
        """For its last reader: each summary that ends in "held" says by whom."""

        def named(each: NodeOutcome) -> NodeOutcome:
            return replace(each, summary=f"{each.summary[:-1]} by {few(each.held_by)}.")

        return replace(
            self, nodes=tuple(named(each) if each.held_by else each for each in self.nodes)
        )


def placed(admission: Admission) -> Placed:
    return given(admission.grants, admission.numa_nodes)


def replayed(
    cluster: Cluster, judgements: Sequence[Judgement], away: Sequence[Pod] = ()
) -> list[Placed]:
    """What each pod would get, in this order, once those `away` have left."""
    names = sorted({each.node for each in judgements})
    nodes = {whole.name: whole.without(away).snapshot for whole in cluster.read_nodes(names)}
    found = []
    for each in judgements:
        got = Placed((), (), {})
        if each.node in nodes:
            admission = admit(nodes[each.node], each.variant.pod)
            nodes[each.node], got = admission.after, placed(admission)
        devices = dict(got.devices)
        for pick in each.picks:
            driver = pick.device.pool.driver
            devices[driver] = (*devices.get(driver, ()), pick.device.offer.name)
        found.append(replace(got, devices=devices))
    return found


def summary_of(judgement: Judgement) -> str:
    """It names no other pod."""
    reason, outcome = judgement.reason, judgement.outcome
    if reason and not (outcome and outcome.verdict == REFUSED):
        return sentence(reason.text) if reason.sure else cannot_judge(reason.text)
    if outcome is None or not judgement.picks or outcome.verdict != ADMITTED:
        return outcome.summary if outcome else ""
    devices = few((pick.device.offer.name for pick in judgement.picks), 8)
    return f"Its claims get {devices}. {outcome.summary}"


def check_of(judgement: Judgement) -> str:
    """The check at which a refused pod stops."""
    return judgement.reason.check if judgement.reason and judgement.reason.sure else KUBELET


def given(grants: tuple[Grant, ...], numa_nodes: tuple[int, ...] = ()) -> Placed:
    devices: dict[str, set[str]] = {}
    for grant in grants:
        for resource, ids in grant.devices.items():
            devices.setdefault(resource, set()).update(ids)
    return Placed(
        numa_nodes,
        tuple(sorted({cpu for grant in grants for cpu in grant.cpu_ids})),
        {resource: tuple(sorted(ids)) for resource, ids in devices.items()},
    )


def outcome_for(cluster: str, pod: Pod, node: str, verdict: str, summary: str) -> PodOutcome:
    kind, name = pod.owner
    owner = "" if kind == "Pod" else f"{kind}/{name}"
    who = PodName(pod.metadata.namespace, pod.metadata.name)
    return PodOutcome(cluster, who, owner, node, verdict, summary)


def tally(verdicts: Iterable[str]) -> dict[str, int]:
    counted = Counter(verdicts)
    return {verdict: counted[verdict] for verdict in VERDICTS}
