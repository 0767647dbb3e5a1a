"""The fewest moves that make room for a job, with the commands that carry them out."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.scheduler.candidate import Candidate, Judgement
from devices.scheduler.cluster import Cluster, NodeInfo
from devices.scheduler.evictions import Replacements
from devices.scheduler.packing import are_independent, fill, hardest_first, pack
from devices.simulations.rules import commands, results
from devices.simulations.rules.budgets import Budget, Budgets
from devices.simulations.rules.jobs import Job, Trial
from devices.simulations.rules.moves import MAX_MOVES, Search, Seeker, Step, can_be_steered
from devices.simulations.rules.results import NodeOutcome, Placement, Result, outcome_for, tally
from devices.text.wording import few, sentence, several
from devices.topology import ADMITTED, REFUSED

MAX_PODS = 256  # of the job
MAX_UNSEATED = 8  # of a job whose pods are all searched for together
MAX_CORDONS = 50  # past that, nodes that would admit a moved pod stay open to it


class _Checked(NamedTuple):
    judgements: list[Judgement]
    cordoned: list[str]
    roaming: bool  # a moved pod may go to another node than the plan's


def simulate(
    name: str, job: Job, cluster: Cluster, nodes: Sequence[str], budgets: Sequence[Budget]
) -> Result:
    """`nodes` has the job's places, and `pods` the moves, in the order to start them."""
    trial, title = Trial(job, cluster), job.title
    if job.pods > 1:
        title = f"all {job.pods:,} {'replicas' if len(job.manifests) == 1 else 'pods'} of {title}"
    if trial.over_quota and trial.over_quota.sure:
        return _no_plan(
            job, f"No moves can make room for {title}. {sentence(trial.over_quota.text)}"
        )
    if job.pods > MAX_PODS:
        return _no_plan(
            job, f"Plans are made for up to {MAX_PODS} pods. Use Fit to see how many have room."
        )
    domains = list(trial.domains(nodes).values())
    if job.topology_key and not domains:
        return _no_plan(job, f"No node has the label {job.topology_key}.")
    packing = pack(trial.roles, domains)
    if packing.fits:
        steps = [Step(Seeker(role.candidate), judgement) for role, judgement in packing.placements]
        return _plan(name, job, title, trial, steps, exhaustive=True)
    if reason := _lost_cause(trial, title, nodes):
        return _no_plan(job, reason)

    roles = sorted(trial.roles, key=hardest_first)
    search = Search(trial.fleet, roles[0].candidate, nodes, Budgets(budgets))
    pods = [role.candidate for role in roles for _ in range(role.count)]
    # Pods leave only the node that takes one, and none that has taken another.
    search.exhaustive &= len(pods) == 1 and not (pods[0].affinity.has_terms or pods[0].spreads)

    def holds(steps: list[Step]) -> bool:
        return _check(job, trial, steps) is not None

    plans = []
    for places in domains:
        with trial.fleet.trial():
            seated = [
                Step(Seeker(role.candidate), judgement)
                for role in roles
                for judgement in fill(role.candidate, places, role.count)
            ]
            rest = Counter(pods) - Counter(step.seeker.candidate for step in seated)
            steps = search.fewest(seated, list(rest.elements()), places, holds)
        if seated and not steps and len(pods) <= MAX_UNSEATED:
            steps = search.fewest([], pods, places, holds)
        plans += [steps] if steps else []
        if any(len(plan) <= len(pods) + 1 for plan in plans):
            break
    if plans:
        return _plan(name, job, title, trial, min(plans, key=len), exhaustive=search.exhaustive)
    return _no_plan(job, _not_found(trial, title, nodes, search))


def _check(job: Job, asked: Trial, steps: Sequence[Step]) -> _Checked | None:
    """Follow a plan from the start, as its commands do: evict all, then start each in turn."""
    trial, evicted = Trial(job, asked.cluster), _evicted(steps)
    fleet, replacements = trial.fleet, Replacements(trial.fleet)
    for whole in trial.cluster.read_nodes(sorted({pod.spec.node_name for pod in evicted})):
        leaving = [pod for pod in evicted if pod.spec.node_name == whole.name]
        fleet.evict(NodeInfo.of(whole.without(leaving), fleet.nodes[whole.name].idle), leaving)
    own = {old.candidate: new.candidate for old, new in zip(asked.roles, trial.roles, strict=True)}
    seekers = [step.seeker for step in steps]
    candidates = [replacements.of(s.replaces) if s.replaces else own[s.candidate] for s in seekers]
    planned = {step.judgement.node for step in steps}
    others = [node for node in fleet.nodes if node not in planned]
    open_to: dict[str, bool] = {}  # the other nodes that one could go to, and whether it may

    def note(candidate: Candidate, moved: bool) -> None:
        for each in map(candidate.judge, others):
            if each.schedulable is not False:
                open_to[each.node] = (
                    open_to.get(each.node, True) and moved and each.verdict == ADMITTED
                )

    distinct = {each: bool(s.replaces) for each, s in zip(candidates, seekers, strict=True)}
    independent, judgements = are_independent(list(distinct)), list[Judgement]()
    for step, candidate in zip(steps, candidates, strict=True):
        # All wait from the start, and any may be scheduled as soon as a rule lets it.
        for each in distinct if not (independent and judgements) else ():
            note(each, distinct[each])
        judgements.append(candidate.judge(step.judgement.node))
        if judgements[-1].verdict != ADMITTED:
            return None
        candidate.place(judgements[-1])
    roaming = independent and len(open_to) > MAX_CORDONS
    return _Checked(judgements, [n for n, may in open_to.items() if not (may and roaming)], roaming)


def _plan(
    name: str, job: Job, title: str, trial: Trial, steps: list[Step], *, exhaustive: bool
) -> Result:
    checked, evicted = _check(job, trial, steps), _evicted(steps)
    if checked is None:
        return _no_plan(job, "The cluster changed while the plan was made. Run this again.")
    places, placements, moves = [], [], []
    roles = job.role_counts()
    names = {role.candidate: each.name for role, each in zip(trial.roles, roles, strict=True)}
    given = results.replayed(trial.cluster, checked.judgements, evicted)
    for step, judgement, placed in zip(steps, checked.judgements, given, strict=True):
        node, summary = judgement.node, results.summary_of(judgement)
        if old := step.seeker.replaces:
            outcome = outcome_for(name, old, node, ADMITTED, summary)
            moves.append(replace(outcome, source=old.spec.node_name, placed=placed))
        else:
            placements.append(Placement(name, node, names[step.seeker.candidate], placed))
            places.append(
                NodeOutcome(name, node, ADMITTED, summary, placed=placed, schedulable=True)
            )
    where = few(dict.fromkeys(each.node for each in places))
    summary = f"Nothing needs to move: {title} {'fits' if job.pods == 1 else 'fit'} on {where}."
    if moves:
        summary = f"Moving {several(len(moves), 'pod')} makes room for {title} on {where}."
        summary += "" if exhaustive else " The search was cut short, so fewer may do."
    script: tuple[str, ...] = ()
    if not all(can_be_steered(role.candidate.pod) for role in trial.roles):
        summary += (
            " There are no commands, since a pod that tolerates every taint cannot be steered."
        )
    elif moves:
        script = _script(job, trial, steps, checked)
        if not script:
            summary += " There are no commands, since no labels tell its pods from others."
    counts = tally(each.verdict for each in moves)
    return Result(
        summary,
        counts,
        tuple(places),
        tuple(moves),
        unmodelled=job.left_to_kueue,
        roles=roles,
        placements=tuple(placements),
        commands=script,
    )


def _script(job: Job, trial: Trial, steps: Sequence[Step], checked: _Checked) -> tuple[str, ...]:
    bare = {r.candidate for r, m in zip(trial.roles, job.manifests, strict=True) if m.kind == "Pod"}
    starts = [
        commands.Start(
            step.seeker.replaces or step.seeker.candidate.pod,
            step.judgement.node,
            by_name=step.seeker.candidate in bare,
            roaming=checked.roaming and step.seeker.replaces is not None,
        )
        for step in steps
    ]
    if not commands.are_told_apart(starts):
        return ()
    namespaces = [] if job.waiting else sorted({m.pod.metadata.namespace for m in job.manifests})
    return commands.for_moves(_evicted(steps), starts, checked.cordoned, namespaces)


def _evicted(steps: Sequence[Step]) -> list[Pod]:
    return [pod for step in steps for pod in step.evicted]


def _no_plan(job: Job, summary: str) -> Result:
    return Result(summary, tally(()), roles=job.role_counts())


def _lost_cause(trial: Trial, title: str, nodes: Sequence[str]) -> str:
    """Why no search could help; or nothing. Moves free nothing in all."""
    wanted: Counter[str] = Counter()
    for candidate, count in trial.roles:
        requests = candidate.pod.spec.requests().items()
        wanted.update({name: n * count for name, n in requests if name not in candidate.by_dra})
    for name, amount in wanted.items():
        if amount > trial.fleet.free(name, nodes):
            return f"No moves can make room for {title}: too little {name} is free in all."
    for candidate in (role.candidate for role in trial.roles if role.count):
        if all(
            j.verdict == REFUSED and candidate.is_hopeless(j) for j in map(candidate.judge, nodes)
        ):
            return f"No moves can make room for {title}: not even an idle node would take it."
    return ""


def _not_found(trial: Trial, title: str, nodes: Sequence[str], search: Search) -> str:
    judgements = [trial.roles[0].candidate.judge(node) for node in nodes]
    unknown = sum(each.verdict not in (ADMITTED, REFUSED) for each in judgements)
    outcome = "exists" if search.exhaustive else "was found before the search was cut short"
    sentences = [f"No plan of up to {MAX_MOVES} moves for {title} {outcome}."]
    if unknown == len(nodes):
        sentences = [f"It is not known whether moves could make room for {title}."]
    if search.protected:
        sentences.append(
            f"{several(search.protected, 'pod')} with devices or pinned CPUs may not move: bare, "
            "tied to a node, held by a disruption budget, or tolerating every taint."
        )
    if unknown:
        sentences.append(
            f"That leaves out {several(unknown, 'node')} of which too little is known."
        )
    return " ".join(sentences)
