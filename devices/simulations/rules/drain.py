"""Where the pods of some nodes could go if those were drained."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement
from devices.scheduler.cluster import Cluster, NodeInfo, WholeNode
from devices.scheduler.evictions import Replacements
from devices.scheduler.fleet import Fleet
from devices.scheduler.packing import Role, fill, hardest_first, pack
from devices.simulations.rules import commands, results, waves
from devices.simulations.rules.budgets import Budget, Budgets
from devices.simulations.rules.results import PodOutcome, Result, outcome_for, tally
from devices.text.wording import listing, several
from devices.topology import ADMITTED, REFUSED, UNKNOWN, VERDICTS
from devices.topology.constraints import CORDON, is_movable

UNMODELLED = ("preemption", "scoring")

_OBSTACLES = {
    reasons.CONSTRAINTS: "ruled out by selectors, affinity or taints",
    reasons.TOTALS: "without enough free",
    reasons.VOLUMES: "on which it cannot have its volumes",
    reasons.SPREAD: "ruled out by topology spread",
    reasons.AFFINITY: "ruled out by pod affinity or anti-affinity",
    reasons.DRA: "without the devices for its claims",
    reasons.SLOTS: "whose shared device has no free slot",
    reasons.KUBELET: "whose kubelet would refuse it",
}


def simulate(
    name: str,
    cluster: Cluster,
    emptied: Sequence[str],
    others: Sequence[str],
    budgets: Sequence[Budget] | None,
    teams: Mapping[str, str],
) -> Result:
    """`budgets` is None if they cannot be read. `teams` are by namespace."""
    fleet, nodes = Fleet(cluster), list(cluster.read_nodes(emptied))
    leaving = {node.name: [pod for pod in _running(node) if is_movable(pod)] for node in nodes}
    for node in nodes:
        emptier = _cordoned(node.without(leaving[node.name]))
        fleet.evict(NodeInfo.of(emptier, fleet.nodes[node.name].idle), leaving[node.name])
    moving = [pod for pods in leaving.values() for pod in pods]
    outcomes = _rehouse(name, fleet, moving, [other for other in others if other not in leaving])
    outcomes.sort(key=lambda each: (-VERDICTS.index(each.verdict), str(each.pod)))

    counts = tally(each.verdict for each in outcomes)
    staying = sum(len(_running(node)) for node in nodes) - len(moving)
    planned = [] if budgets is None else waves.plan(name, leaving, Budgets(budgets), teams)
    unread = ("disruption budgets, which cannot be read",) if budgets is None else ()
    return Result(
        _summary(list(leaving), counts, staying, len(planned)),
        counts,
        pods=tuple(outcomes),
        unmodelled=(*unread, *UNMODELLED),
        waves=tuple(planned),
        commands=commands.for_drain([wave.nodes for wave in planned]),
    )


def _running(node: WholeNode) -> list[Pod]:
    return [pod for pod in node.pods if not (pod.finished or pod.metadata.deletion_timestamp)]


def _cordoned(whole: WholeNode) -> WholeNode:
    node = whole.snapshot.node
    spec = replace(node.spec, unschedulable=True, taints=(*node.spec.taints, CORDON))
    return whole._replace(snapshot=replace(whole.snapshot, node=replace(node, spec=spec)))


def _rehouse(
    name: str, fleet: Fleet, pods: Sequence[Pod], nodes: Sequence[str]
) -> list[PodOutcome]:
    replacements, waiting = Replacements(fleet), dict[Candidate, list[Pod]]()
    for pod in reversed(pods):  # They are taken from the end.
        waiting.setdefault(replacements.of(pod), []).append(pod)
    roles = sorted((Role(each, len(own)) for each, own in waiting.items()), key=hardest_first)
    roles.sort(key=lambda role: -role.candidate.pod.spec.priority)
    packing = pack(roles, [nodes])
    housed = [(waiting[role.candidate].pop(), judgement) for role, judgement in packing.placements]
    homeless = []
    if not packing.fits:
        alone = {each: _checks(each, nodes) for each in waiting}
        # Twice with sure verdicts, as a pod may need another beside it; then with any.
        for surely in (True, True, False):
            for candidate, own in ((role.candidate, waiting[role.candidate]) for role in roles):
                housed += [
                    (own.pop(), each) for each in fill(candidate, nodes, len(own), surely=surely)
                ]
        proven = packing.fits is False or packing.doubtful
        for candidate, own in waiting.items():
            # A pod that would have a place by itself has lost it to the others.
            crowded = bool(own) and alone[candidate].total() < len(nodes)
            met = _checks(candidate, nodes) if crowded else alone[candidate]
            verdict, why = _nowhere(met, proven or not crowded)
            homeless += [_outcome(name, pod, "", verdict, why) for pod in own]
    given = results.replayed(fleet.cluster, [judgement for _, judgement in housed])
    return homeless + [
        replace(_housed(name, pod, judgement), placed=None if judgement.reason else placed)
        for (pod, judgement), placed in zip(housed, given, strict=True)
    ]


def _housed(name: str, pod: Pod, judgement: Judgement) -> PodOutcome:
    node = "" if judgement.reason else judgement.node  # With a rule in doubt, it would be a guess.
    return _outcome(name, pod, node, judgement.verdict, results.summary_of(judgement))


def _checks(candidate: Candidate, nodes: Sequence[str]) -> Counter[str]:
    """By check, the nodes that it rules out."""
    refusals = (each for each in map(candidate.judge, nodes) if each.verdict == REFUSED)
    return Counter(map(results.check_of, refusals))


def _nowhere(met: Counter[str], proven: bool) -> tuple[str, str]:
    why = listing([f"{several(met[c], 'node')} {text}" for c, text in _OBSTACLES.items() if met[c]])
    if proven:
        return REFUSED, f"Nowhere to go: {why or 'there is no other node'}."
    return UNKNOWN, f"No place was found, though another arrangement may have one: {why}."


def _outcome(name: str, pod: Pod, node: str, verdict: str, summary: str) -> PodOutcome:
    notes = ("No controller would create it again.",) if pod.owner[0] == "Pod" else ()
    return replace(
        outcome_for(name, pod, node, verdict, summary), notes=notes, source=pod.spec.node_name
    )


def _summary(nodes: Sequence[str], counts: Mapping[str, int], staying: int, waves: int) -> str:
    where = nodes[0] if len(nodes) == 1 else several(len(nodes), "node")
    moving = sum(counts.values())
    parts = [f"{counts[ADMITTED]:,} would find another node"]
    if counts[REFUSED]:
        parts.append(f"{counts[REFUSED]:,} would not")
    if doubtful := moving - counts[ADMITTED] - counts[REFUSED]:
        parts.append(f"{doubtful:,} cannot be judged")
    sentences = [f"Of {several(moving, 'pod')} on {where}, {listing(parts)}."]
    if not moving:
        sentences = [
            f"No pod would have to leave {where}." if nodes else "No node matches the selector."
        ]
    if staying:
        sentences.append(f"A drain leaves {several(staying, 'DaemonSet or static pod')} in place.")
    if waves > 1:
        sentences.append(f"Disruption budgets make it {waves:,} waves.")
    return " ".join(sentences)
