"""The fewest moves that make room for a workload, as advice."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from devices.manifests.workloads import Manifest
from devices.scheduler import filters as scheduling
from devices.scheduler import unmodelled
from devices.scheduler.unmodelled import Surroundings
from devices.simulations.rules.budgets import Budget, Budgets
from devices.simulations.rules.drain import Load
from devices.simulations.rules.fit import replicas_on
from devices.simulations.rules.moves import MAX_MOVES, Search, Step
from devices.simulations.rules.results import NodeOutcome, Result, outcome_for, placed, tally
from devices.text.wording import listing, several
from devices.topology import ADMITTED, Admission, Snapshot, admit, summarise, without
from devices.topology.demand import demand_of


def simulate(
    cluster: str,
    manifest: Manifest,
    names: Sequence[str],
    load: Load,
    budgets: Sequence[Budget],
    around: Surroundings,
) -> Result:
    """`nodes` has the replicas' places, and `pods` the moves, in the order to start them."""
    if doubts := (*around.general, *unmodelled.of_pod(manifest.pod.spec)):
        summary = (
            f"No plan can be checked, because Slotboard does not model {listing(doubts, 'or')}."
        )
        return Result(summary, tally(()), unmodelled=doubts)
    seated = _Seated(manifest, load, around)
    search = Search(manifest.pod, seated.load(names), Budgets(budgets), around)
    steps = search.fewest(seated.left) if seated.left else []
    result = Result(
        _summary(manifest, seated, steps, search), tally(()), unmodelled=tuple(search.unmodelled)
    )
    if seated.left and not steps:
        return result
    return _replayed(result, cluster, [*seated.steps, *steps], manifest, load)


class _Seated:
    """The replicas that fit as things are. The search sees the nodes with these on them."""

    def __init__(self, manifest: Manifest, load: Load, around: Surroundings) -> None:
        self._pod, self._load, self._around = manifest.pod, load, around
        self.left = manifest.replicas
        self.steps: list[Step] = []

    def load(self, names: Sequence[str]) -> Iterator[Snapshot]:
        for snapshot in self._load(names):
            for admission in islice(self._admissions(snapshot), self.left):
                self.steps.append(Step(self._pod, snapshot.node.metadata.name))
                self.left, snapshot = self.left - 1, admission.after
            yield snapshot

    def _admissions(self, snapshot: Snapshot) -> Iterator[Admission]:
        pod = self._pod
        ruled_out = snapshot.estimate or scheduling.objection(snapshot, pod, demand_of(pod.spec))
        if not (ruled_out or self._around.unmodelled(pod, snapshot.node)):
            yield from replicas_on(snapshot, pod)


def _replayed(
    result: Result, cluster: str, steps: list[Step], manifest: Manifest, load: Load
) -> Result:
    """Check the plan from start to end, on whole snapshots, which can name CPUs and devices."""
    nodes = {each.node.metadata.name: each for each in load(sorted({s.node for s in steps}))}
    sources = {t.pod.metadata.uid: step.node for step in steps for t in step.evicted if t.pod}
    for name, node in nodes.items():
        if leaving := [t for t in node.tenants if t.pod and t.pod.metadata.uid in sources]:
            nodes[name] = without(node, leaving)
    outcomes = []
    for step in steps:
        if step.node not in nodes:
            return Result(f"{step.node} has just left the cluster. Run this again.", tally(()))
        admission = admit(nodes[step.node], step.pod)
        nodes[step.node] = admission.after
        outcome = outcome_for(cluster, step.pod, step.node, admission.verdict, summarise(admission))
        source = sources.get(step.pod.metadata.uid, "")
        outcomes.append(replace(outcome, source=source, placed=placed(admission)))
    if any(each.verdict != ADMITTED for each in outcomes):
        return Result("The plan did not hold when it was checked. Run this again.", tally(()))
    own, moves = outcomes[: manifest.replicas], outcomes[manifest.replicas :]
    places = (NodeOutcome(cluster, o.node, o.verdict, o.summary, placed=o.placed) for o in own)
    counts = tally(each.verdict for each in moves)
    return replace(result, counts=counts, nodes=tuple(places), pods=tuple(moves))


def _summary(manifest: Manifest, seated: _Seated, steps: list[Step], search: Search) -> str:
    title, one = manifest.title, manifest.replicas == 1
    if not one:
        title = f"all {manifest.replicas:,} replicas of {title}"
    places = dict.fromkeys(step.node for step in (*seated.steps, *steps[: seated.left]))
    where = listing(list(places), most=5)
    if not seated.left:
        return f"Nothing needs to move: {title} {'fits' if one else 'fit'} on {where}."
    if steps:
        doubt = "" if search.exhaustive else " The search was cut short, so fewer may do."
        moved = several(len(steps) - seated.left, "pod")
        return f"Moving {moved} makes room for {title} on {where}.{doubt}"
    lacking = search.lacking(seated.left)
    sentences = [_no_plan(title, search, lacking)]
    if seated.steps:
        sentences.append(f"There is room for {len(seated.steps):,} as things are.")
    if search.protected and not lacking:
        sentences.append(
            f"{several(search.protected, 'pod')} with devices or pinned CPUs may not move: bare, "
            "tied to a node, held by a disruption budget, or with rules that are not modelled."
        )
    if search.unknown:
        sentences.append(
            f"That leaves out {several(search.unknown, 'node')} of which too little is known."
        )
    return " ".join(sentences)


def _no_plan(title: str, search: Search, lacking: str) -> str:
    if not search.fleet:
        return f"It is not known whether moves could make room for {title}."
    if lacking:
        return f"No moves can make room for {title}: too little {lacking} is free in all."
    if search.unmodelled:
        return f"No plan for {title} could be checked."
    outcome = "exists" if search.exhaustive else "was found before the search was cut short"
    return f"No plan of up to {MAX_MOVES} moves for {title} {outcome}."
