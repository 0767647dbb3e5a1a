"""Which nodes would take a manifest's first pod, how many of it, and whether all its pods fit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from devices.inventory.networks import NetworkAttachmentDefinition
from devices.inventory.objects import Pod
from devices.manifests.networks import network_warnings
from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement
from devices.scheduler.cluster import Cluster
from devices.scheduler.packing import Packing, fill, is_local, pack
from devices.simulations.rules import results
from devices.simulations.rules.jobs import Job, Trial
from devices.simulations.rules.results import NodeOutcome, Placement, Result, tally
from devices.text.wording import sentence, several
from devices.topology import ADMITTED, REFUSED, UNKNOWN, VERDICTS, Admission, Snapshot, admit
from devices.topology.verdict import NEVER, NOT_NOW

UNMODELLED = ("preemption",)
MAX_COUNTED = 20_000  # replicas that bear on each other, and so are placed one by one
MAX_PLACEMENTS = 500  # that are listed


class _Answer(NamedTuple):
    """One cluster's."""

    outcomes: list[NodeOutcome]
    replicas: int
    fits: bool | None
    why: str  # a sentence, unless the nodes' verdicts say it all
    placements: list[Placement]


def simulate(job: Job, clusters: Mapping[str, tuple[Cluster, Sequence[str]]]) -> Result:
    """`clusters` are by name, each with the nodes to look at. A job stays in one cluster."""
    answers = [_answer(job, name, *each) for name, each in clusters.items()]
    outcomes = sorted((each for answer in answers for each in answer.outcomes), key=_best_first)
    counts = tally(each.verdict for each in outcomes)
    doubtful = len(outcomes) - counts[ADMITTED] - counts[REFUSED]
    sure = sum(answer.replicas for answer in answers)
    replicas = None if doubtful and not counts[ADMITTED] else sure
    ranked = sorted(answers, key=lambda a: ((True, None, False).index(a.fits), not a.outcomes))
    best = ranked[0] if ranked else _Answer([], 0, False, "", [])
    checks = Counter(each.check for each in outcomes)

    more = bool(doubtful) or any(answer.replicas == MAX_COUNTED for answer in answers)
    sentences = [_headline(job, counts[ADMITTED], len(outcomes), replicas, more)]
    if outcomes and best.why:
        if replicas is None and best.fits is False:  # The doubt about one pod no longer matters.
            sentences.clear()
        sentences.insert(0, best.why)
    if traps := checks[reasons.KUBELET] + checks[reasons.SLOTS]:
        sentences.append(f"The scheduler may choose {several(traps, 'node')} that would refuse it.")
    if doubtful:
        sentences.append(f"{several(doubtful, 'node')} cannot be judged.")
    for cluster, _ in clusters.values():
        stored = partial(_networks, cluster)
        sentences += (text for each in job.manifests for text in network_warnings(each, stored))
    return Result(
        " ".join(dict.fromkeys(sentences)),
        counts,
        nodes=tuple(outcomes),
        replicas=replicas,
        unmodelled=(
            *dict.fromkeys(n for each in job.manifests for n in each.unmodelled),
            *job.left_to_kueue,
            *UNMODELLED,
        ),
        fits=best.fits,
        roles=job.role_counts(),
        placements=tuple(best.placements),
        funnel={check: checks[check] for check in reasons.CHECKS if checks[check]},
    )


def _networks(cluster: Cluster) -> list[NetworkAttachmentDefinition]:
    stored = cluster.read(NetworkAttachmentDefinition) or ()
    return [each for each in stored if cluster.may_quote(each.metadata.namespace)]


def replicas_on(snapshot: Snapshot, pod: Pod, most: int) -> Iterator[Admission]:
    """One replica after another, for as long as the kubelet surely admits each."""
    for _ in range(most):
        admission = admit(snapshot, pod)
        if admission.verdict != ADMITTED:
            return
        yield admission
        snapshot = admission.after


def _answer(job: Job, name: str, cluster: Cluster, nodes: Sequence[str]) -> _Answer:
    trial = Trial(job, cluster)
    first = trial.roles[0].candidate
    judgements = [first.judge(node) for node in nodes]
    shares = _count(first, judgements, one_each=job.manifests[0].kind == "DaemonSet")
    outcomes = [_outcome(name, first, each, shares) for each in judgements]
    replicas = shares.total() if trial.quota_room is None else min(shares.total(), trial.quota_room)
    if trial.over_quota and trial.over_quota.sure:
        return _Answer(outcomes, replicas, False, sentence(trial.over_quota.text), [])

    domains = trial.domains(nodes)
    packing = pack(trial.roles, list(domains.values()))
    names = {id(role): each.name for role, each in zip(trial.roles, job.role_counts(), strict=True)}
    listed = packing.placements[:MAX_PLACEMENTS]
    given = results.replayed(trial.cluster, [judgement for _, judgement in listed])
    placements = [
        Placement(name, judgement.node, names[id(role)], placed)
        for (role, judgement), placed in zip(listed, given, strict=True)
    ]
    return _Answer(outcomes, replicas, packing.fits, _together(job, packing, domains), placements)


def _count(
    candidate: Candidate, judgements: Sequence[Judgement], *, one_each: bool
) -> Counter[str]:
    """By node, the replicas that surely have a place, all at once."""
    admitting = [judgement for judgement in judgements if judgement.verdict == ADMITTED]
    if one_each:
        return Counter(one.node for one in admitting)
    if is_local(candidate):
        return Counter({one.node: candidate.local_room(one) for one in admitting})
    with candidate.fleet.trial():
        # A node that spreading rules out may have its turn later.
        nodes = [one.node for one in judgements if not (one.reason and one.reason.lasting)]
        return Counter(one.node for one in fill(candidate, nodes, MAX_COUNTED))


def _outcome(
    cluster: str, candidate: Candidate, judgement: Judgement, shares: Counter[str]
) -> NodeOutcome:
    node, verdict, summary = judgement.node, judgement.verdict, results.summary_of(judgement)
    if verdict == UNKNOWN and judgement.schedulable:
        summary = f"It passes the scheduler's filters. {summary}"
    if verdict != REFUSED:
        replicas = shares[node] if verdict == ADMITTED else None
        return NodeOutcome(
            cluster, node, verdict, summary, replicas=replicas, schedulable=judgement.schedulable
        )
    never = candidate.is_hopeless(judgement) and not candidate.awaits_plugin(judgement)
    return NodeOutcome(
        cluster,
        node,
        verdict,
        summary,
        results.check_of(judgement),
        judgement.outcome.reason if judgement.outcome else "",
        NEVER if never else NOT_NOW,
        shares[node],
        schedulable=judgement.schedulable,
        held_by=judgement.reason.held_by if judgement.reason else (),
    )


def _together(job: Job, packing: Packing, domains: Mapping[str, Sequence[str]]) -> str:
    key = job.topology_key
    if len(job.manifests) == 1 and not key and (packing.fits is not None or packing.doubtful):
        return ""
    pods = f"the {several(job.pods, 'pod')} of {job.title}"
    where = f" within one {key}" if key else ""
    if packing.fits:
        node = packing.placements[0][1].node
        value = next(value for value, nodes in domains.items() if node in nodes)
        return f"There is room for {pods}{f' in {key}={value}' if key else ''}."
    if key and not domains:
        return f"No node has the label {key}."
    if packing.doubtful:
        return f"Whether there is room for {pods}{where} depends on nodes that cannot be judged."
    if packing.fits is None:
        return f"No placement was found for {pods}{where}, though one may exist."
    return f"There is no room for {pods} together{where}."


def _headline(job: Job, admitting: int, nodes: int, replicas: int | None, more: bool) -> str:
    first = job.manifests[0]
    title = f"{first.title}'s {first.role}" if first.role else first.title
    if not nodes:
        return "No node matches the cluster and selector that were given."
    if replicas is None:
        return f"It is not known whether {title} fits."
    if not (admitting or replicas):
        return f"No node would admit {title}."
    wanted = f" of the {first.replicas:,} wanted" if first.replicas > max(replicas, 1) else ""
    return (
        f"{admitting:,} of {several(nodes, 'node')} would admit {title}, "
        f"with room for {'at least ' if more else ''}{several(replicas, 'replica')}{wanted}."
    )


def _best_first(outcome: NodeOutcome) -> tuple[object, ...]:
    return (
        VERDICTS.index(outcome.verdict),
        outcome.check != reasons.KUBELET,
        outcome.outlook == NEVER,
        -(outcome.replicas or 0),
        outcome.node,
    )
