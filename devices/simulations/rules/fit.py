"""Which nodes would take a pod, and how many replicas of it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice

from devices.inventory.objects import Pod
from devices.manifests.workloads import Manifest
from devices.scheduler import filters as scheduling
from devices.scheduler.unmodelled import Surroundings
from devices.simulations.rules.results import VERDICTS, NodeOutcome, Result, tally
from devices.text.wording import several
from devices.topology import ADMITTED, REFUSED, UNKNOWN, Admission, Snapshot, admit, summarise
from devices.topology.demand import demand_of
from devices.topology.explanation import outlook
from devices.topology.verdict import NEVER, NOT_NOW, not_modelled

ALWAYS_UNMODELLED = ("preemption",)


def simulate(
    manifest: Manifest, nodes: Iterable[tuple[str, Snapshot]], around: Mapping[str, Surroundings]
) -> Result:
    """`nodes` come with their clusters' names, and `around` is by cluster."""
    judge = _Judge(manifest, around)
    outcomes = sorted((judge.outcome(*each) for each in nodes), key=_best_first)
    counts = tally(each.verdict for each in outcomes)
    doubtful = len(outcomes) - counts[ADMITTED] - counts[REFUSED]
    sure = sum(each.replicas or 0 for each in outcomes)
    replicas = None if doubtful and not sure else sure
    sentences = [_headline(manifest, counts[ADMITTED], len(outcomes), replicas, bool(doubtful))]
    if traps := sum(each.check == scheduling.KUBELET for each in outcomes):
        sentences.append(f"The scheduler may choose {several(traps, 'node')} that would refuse it.")
    if doubtful:
        sentences.append(f"{several(doubtful, 'node')} cannot be judged.")
    return Result(
        " ".join(sentences),
        counts,
        nodes=tuple(outcomes),
        replicas=replicas,
        unmodelled=(*judge.unmodelled, *ALWAYS_UNMODELLED),
    )


def _headline(
    manifest: Manifest, admitting: int, nodes: int, replicas: int | None, more: bool
) -> str:
    if not nodes:
        return "No node matches the cluster and selector that were given."
    if replicas is None:
        return f"It is not known whether {manifest.title} fits."
    too_few = manifest.replicas > 1 and replicas < manifest.replicas
    wanted = f" of the {manifest.replicas:,} wanted" if too_few else ""
    return (
        f"{admitting:,} of {several(nodes, 'node')} would admit {manifest.title}, "
        f"with room for {'at least ' if more else ''}{several(replicas, 'replica')}{wanted}."
    )


def replicas_on(snapshot: Snapshot, pod: Pod) -> Iterator[Admission]:
    """One replica after another, for as long as each is surely admitted."""
    for _ in range(scheduling.room(demand_of(pod.spec), snapshot)):
        admission = admit(snapshot, pod)
        if admission.verdict != ADMITTED:
            return
        yield admission
        snapshot = admission.after


class _Judge:
    def __init__(self, manifest: Manifest, around: Mapping[str, Surroundings]) -> None:
        self._around = around
        self.unmodelled: dict[str, None] = {}  # in the order met
        self._pod, self._demand = manifest.pod, demand_of(manifest.pod.spec)
        self._most = 1 if manifest.kind == "DaemonSet" else scheduling.MAX_PODS
        self._counts: dict[Hashable, int] = {}
        self._outlooks: dict[Hashable, str] = {}

    def outcome(self, cluster: str, snapshot: Snapshot) -> NodeOutcome:
        name = snapshot.node.metadata.name
        if doubts := scheduling.doubts(snapshot, self._pod, self._around[cluster]):
            self.unmodelled |= dict.fromkeys(doubts)
            return NodeOutcome(cluster, name, UNKNOWN, not_modelled(doubts))
        if objection := scheduling.objection(snapshot, self._pod, self._demand):
            check, why = objection
            hope = NEVER
            if check == scheduling.TOTALS and scheduling.room(self._demand, snapshot, idle=True):
                hope = self._outlook(admit(snapshot, self._pod))
            return NodeOutcome(cluster, name, REFUSED, why, check, outlook=hope, replicas=0)
        admission = admit(snapshot, self._pod)
        verdict, summary = admission.verdict, summarise(admission)
        if verdict == REFUSED:
            check, hope = scheduling.KUBELET, self._outlook(admission)
            return NodeOutcome(cluster, name, verdict, summary, check, admission.reason, hope, 0)
        replicas = self._count(snapshot) if verdict == ADMITTED else None
        return NodeOutcome(cluster, name, verdict, summary, replicas=replicas)

    def _outlook(self, admission: Admission) -> str:
        if admission.verdict == UNKNOWN:
            return NOT_NOW
        key = admission.snapshot.key, admission.reason
        if key not in self._outlooks:
            self._outlooks[key] = outlook(admission)
        return self._outlooks[key]

    def _count(self, snapshot: Snapshot) -> int:
        most = min(scheduling.room(self._demand, snapshot), self._most)
        if not snapshot.aligns(self._pod):
            return most
        key = tuple(world.kubelet for world in snapshot.worlds), most
        if key not in self._counts:
            self._counts[key] = sum(1 for _ in islice(replicas_on(snapshot, self._pod), most))
        return self._counts[key]


def _best_first(outcome: NodeOutcome) -> tuple[object, ...]:
    return (
        VERDICTS.index(outcome.verdict),
        outcome.check != scheduling.KUBELET,
        outcome.outlook == NEVER,
        -(outcome.replicas or 0),
        outcome.node,
    )
