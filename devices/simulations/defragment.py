"""The fewest moves that make room for a pod, as advice."""

from collections.abc import Sequence

from msgspec.structs import replace

from devices.simulations import scheduling
from devices.simulations.budgets import Budget, Budgets
from devices.simulations.drain import Load
from devices.simulations.moves import MAX_MOVES, Search, Step
from devices.simulations.results import NodeOutcome, Result, outcome_for, placed, several, tally
from devices.sources.manifests import Manifest
from devices.topology import admit, summarise, without

ALWAYS_UNMODELLED = ("persistent volumes", "other pods' anti-affinity")


def simulate(
    cluster: str, manifest: Manifest, names: Sequence[str], load: Load, budgets: Sequence[Budget]
) -> Result:
    """`nodes` has the pod's place, and `pods` the moves, in the order in which to start them."""
    search = Search(manifest.pod, load(names), Budgets(budgets))
    steps = search.fewest()
    involved = (manifest.pod, *(step.pod for step in steps))
    unmodelled = dict.fromkeys(name for pod in involved for name in scheduling.unmodelled(pod))
    result = Result(
        _summary(manifest.title, steps, search),
        tally(()),
        unmodelled=(*manifest.unmodelled, *unmodelled, *ALWAYS_UNMODELLED),
    )
    return _replayed(result, cluster, steps, search, load) if steps else result


def _replayed(
    result: Result, cluster: str, steps: list[Step], search: Search, load: Load
) -> Result:
    """Check the plan from start to end, on whole snapshots, which can name CPUs and devices."""
    names = {step.node for step in steps}
    nodes = {each.node.metadata.name: each for each in load(sorted(names - search.whole.keys()))}
    nodes = {name: search.fleet[name] for name in names} | nodes
    for step in steps:
        if step.evicted:
            nodes[step.node] = without(nodes[step.node], step.evicted)
    sources = {t.pod.metadata.uid: step.node for step in steps for t in step.evicted if t.pod}
    outcomes = []
    for step in steps:
        admission = admit(nodes[step.node], step.pod)
        nodes[step.node] = admission.after
        outcome = outcome_for(cluster, step.pod, step.node, admission.verdict, summarise(admission))
        source = sources.get(step.pod.metadata.uid, "")
        outcomes.append(replace(outcome, source=source, placed=placed(admission)))
    own, *moves = outcomes
    target = NodeOutcome(cluster, own.node, own.verdict, own.summary, placed=own.placed)
    counts = tally(each.verdict for each in moves)
    return replace(result, counts=counts, nodes=(target,), pods=tuple(moves))


def _summary(title: str, steps: list[Step], search: Search) -> str:
    if len(steps) == 1:
        return f"Nothing needs to move: {title} fits on {steps[0].node}."
    if steps:
        doubt = "" if search.exhaustive else " The search was cut short, so fewer may do."
        moved = several(len(steps) - 1, "pod")
        return f"Moving {moved} makes room for {title} on {steps[0].node}.{doubt}"
    sentences = [_no_plan(title, search)]
    if search.protected and not search.lacking:
        sentences.append(
            f"{several(search.protected, 'pod')} with devices or pinned CPUs may not move: bare, "
            "tied to a node, or held by a disruption budget."
        )
    if search.unknown:
        sentences.append(
            f"That leaves out {several(search.unknown, 'node')} of which too little is known."
        )
    return " ".join(sentences)


def _no_plan(title: str, search: Search) -> str:
    if not search.fleet:
        return f"There is no telling whether moves could make room for {title}."
    if search.lacking:
        return f"No moves can make room for {title}: too little {search.lacking} is free in all."
    outcome = "exists" if search.exhaustive else "was found before the search was cut short"
    return f"No plan of up to {MAX_MOVES} moves for {title} {outcome}."
