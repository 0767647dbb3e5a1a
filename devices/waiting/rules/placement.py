"""Why a pod has no node, from the engine's judgement of each."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from devices.inventory.objects import DEFAULT_SCHEDULER, Pod, Toleration
from devices.inventory.quantity import is_extended
from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement
from devices.simulations.rules.results import check_of, summary_of
from devices.text.wording import sentence, several
from devices.topology import ADMITTED, REFUSED
from devices.topology.verdict import NEVER, NOT_NOW, PodName, cannot_judge
from devices.waiting.rules import remedies, shortages
from devices.waiting.rules.diagnosis import ROOM, UNKNOWN, Diagnosis, Stage
from devices.waiting.rules.surroundings import Held, Surroundings

MAX_NODES = 10
# Kubernetes, or whatever sets a node up, removes these by itself.
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    "karpenter.sh/unregistered",
)
_CREATE = "Create it, or correct its name in the manifest."


def diagnose(around: Surroundings, pod: Pod, refused_on: str = "") -> Diagnosis:
    """`refused_on` is a node whose kubelet has been refusing such pods."""
    if node := pod.status.nominated_node_name:
        text = f"It has preempted other pods on {node}, and waits for them to end."
        return Diagnosis(Stage.SCHEDULER, "preempting", text, nodes=(node,))
    scheduler = pod.spec.scheduler_name or DEFAULT_SCHEDULER
    usual = replace(pod, spec=replace(pod.spec, scheduler_name=DEFAULT_SCHEDULER))
    try:
        candidate = Candidate(around.fleet, usual)
    except ValueError as error:
        return Diagnosis(Stage.SCHEDULER, UNKNOWN, cannot_judge(str(error)), UNKNOWN)
    judgements = [candidate.judge(name) for name in around.fleet.nodes]
    found = _cause(around, candidate, judgements, refused_on)
    checks = Counter(check_of(each) for each in judgements if each.verdict == REFUSED)
    funnel = {check: checks[check] for check in reasons.CHECKS if checks[check]}
    found = replace(found, funnel=funnel, nodes=found.nodes[:MAX_NODES])
    return found if scheduler == DEFAULT_SCHEDULER else _for_another(scheduler, found)


def _for_another(scheduler: str, found: Diagnosis) -> Diagnosis:
    note = (
        f"It is for the scheduler {scheduler}. Slotboard applies Kubernetes' usual rules, and "
        "cannot judge that scheduler's queues, gangs or own ways to share a device."
    )
    return replace(
        found,
        cause="other_scheduler" if found.cause == ROOM else found.cause,
        aside=f"{found.aside} {note}".lstrip(),
        outlook=UNKNOWN,
        next_step=f"Check that {scheduler} runs, and read its events for the pod.",
    )


def _cause(
    around: Surroundings, candidate: Candidate, judgements: Sequence[Judgement], refused_on: str
) -> Diagnosis:
    if (lack := reasons.worst(candidate.claims.problem, candidate.volumes.problem)) and lack.sure:
        outlook, step = (NEVER, _CREATE) if lack.lasting else (UNKNOWN, "")
        return Diagnosis(Stage.SCHEDULER, "missing", sentence(lack.text), outlook, step)
    admitting = tuple(each.node for each in judgements if each.verdict == ADMITTED)
    doubtful = [each for each in judgements if each.verdict not in (ADMITTED, REFUSED)]
    traps = [each for each in judgements if each.verdict == REFUSED and each.schedulable]
    if admitting:
        if trap := next((each for each in traps if each.node == refused_on), None):
            return _chosen_in_vain(candidate, trap, admitting)
        text = f"{several(len(admitting), 'node')} would admit it now, such as {admitting[0]}."
        return Diagnosis(Stage.SCHEDULER, ROOM, text, nodes=admitting)
    if doubtful and not any(each.node == refused_on for each in traps):
        first = doubtful[0]
        text = f"{several(len(doubtful), 'node')} may have room. {_on(first)}"
        stage = Stage.NUMA if refused_on else Stage.SCHEDULER
        return Diagnosis(stage, UNKNOWN, text, UNKNOWN, nodes=tuple(j.node for j in doubtful))
    if not judgements and (why := around.fleet.cluster.doubt):
        stage = Stage.NUMA if refused_on else Stage.SCHEDULER
        return Diagnosis(stage, UNKNOWN, cannot_judge(why), UNKNOWN)
    if not judgements:
        return Diagnosis(Stage.SCHEDULER, "no_nodes", "The cluster has no nodes.", NEVER)

    hopeless = all(each.verdict == REFUSED and candidate.is_hopeless(each) for each in judgements)
    if traps:
        found = _refused_by_kubelets(around, candidate, traps)
    else:  # Where waiting cannot help, it does not matter who holds what now.
        found = (
            shortages.diagnose(around, candidate, judgements, at_all=hopeless)
            or (_never_aligned(candidate, judgements) if hopeless else None)
            or _closest(around, candidate, judgements)
        )
    elsewhere, relaxed = remedies.relaxations(candidate, judgements)
    found = replace(
        found,
        aside=elsewhere,
        outlook=NEVER if hopeless else NOT_NOW,
        remedies=(*relaxed, *found.remedies),
    )
    if hopeless and (node := _may_recover(candidate, found)):
        text = f"{found.summary} That may change when {node} is ready."
        return replace(found, summary=text, outlook=UNKNOWN)
    return found


def _may_recover(candidate: Candidate, found: Diagnosis) -> str | None:
    """A node that is starting or ailing, and that could take the pod once that has passed."""
    pod, fleet = candidate.pod, candidate.fleet
    unready = [
        name
        for name, info in fleet.nodes.items()
        if any(taint.key in _PASSING_TAINTS for taint in info.node.spec.taints)
    ]
    if not unready:
        return None
    tolerations = (*pod.spec.tolerations, *(Toleration(key, "Exists") for key in _PASSING_TAINTS))
    patient = Candidate(fleet, replace(pod, spec=replace(pod.spec, tolerations=tolerations)))
    # A plugin offers its devices only some time after its node is ready.
    awaiting_plugin = found.nodes if found.cause in ("no_plugin", "unhealthy") else ()
    for each in map(patient.judge, unready):
        if each.verdict != REFUSED or not patient.is_hopeless(each):
            return each.node
        if each.node in awaiting_plugin and check_of(each) != reasons.CONSTRAINTS:
            return each.node
    return None


def _on(judgement: Judgement) -> str:
    return f"On {judgement.node}: {summary_of(judgement)}"


def _chosen_in_vain(candidate: Candidate, trap: Judgement, admitting: tuple[str, ...]) -> Diagnosis:
    text = (
        f"The scheduler keeps choosing a node whose kubelet refuses it, though "
        f"{several(len(admitting), 'other node')} would admit it. {_on(trap)}"
    )
    pin = remedies.pin(candidate, admitting)
    step = "Slotboard's scheduler extender keeps pods off the nodes that would refuse them."
    return Diagnosis(
        Stage.NUMA, "misaligned", text, next_step=step, remedies=pin, nodes=(trap.node,)
    )


def _refused_by_kubelets(
    around: Surroundings, candidate: Candidate, traps: Sequence[Judgement]
) -> Diagnosis:
    best = next((each for each in traps if not candidate.is_hopeless(each)), traps[0])
    has = "has" if len(traps) == 1 else "have"
    text = f"{several(len(traps), 'node')} {has} enough in total, but would refuse it. {_on(best)}"
    nodes = tuple(each.node for each in traps)
    if check_of(best) == reasons.SLOTS:
        found = Diagnosis(Stage.SCHEDULER, "held", text, nodes=nodes)
        return around.blaming(
            found, (h for name, _ in candidate.slots for h in around.holders(name))
        )
    in_the_way, changes = remedies.of_kubelet(candidate, best)
    devices = Counter[PodName]()
    for resource in filter(is_extended, candidate.pod.spec.requests()):
        devices.update({each.pod: each.amount or 0 for each in around.holders(resource)})
    held = [Held(pod, best.node, devices[pod] or None) for pod in in_the_way]
    changes += remedies.release(around, candidate, held)
    return around.blaming(
        Diagnosis(Stage.NUMA, "misaligned", text, remedies=changes, nodes=nodes), held
    )


def _never_aligned(candidate: Candidate, judgements: Sequence[Judgement]) -> Diagnosis | None:
    for each in (each for each in judgements if check_of(each) != reasons.CONSTRAINTS):
        if (idle := candidate.when_idle(each)) and idle.verdict == REFUSED:
            text = f"Even with no other pod on it, {each.node} would refuse it: {idle.summary}"
            fleet, requests = candidate.fleet, candidate.pod.spec.requests()
            free = {name: fleet.free(name, [each.node]) for name in requests}
            smaller = tuple(
                r for name in free for r in remedies.shrink(candidate, name, free[name])
            )
            return Diagnosis(Stage.NUMA, "misaligned", text, remedies=smaller, nodes=(each.node,))
    return None


def _closest(
    around: Surroundings, candidate: Candidate, judgements: Sequence[Judgement]
) -> Diagnosis:
    """The reason of the node that got furthest, among those that could ever take it if any."""
    order = sorted(judgements, key=lambda each: -reasons.CHECKS.index(check_of(each)))
    best = next((each for each in order if not candidate.is_hopeless(each)), None)
    best = best or next((each for each in order if _has_devices(candidate, each.node)), order[0])
    reason = (check_of(best) != reasons.CONSTRAINTS and candidate.lasting_reason(best)) or None
    check, why = (
        (reason.check, sentence(reason.text)) if reason else (check_of(best), summary_of(best))
    )
    alike = [each for each in order if check_of(each) == check_of(best)]
    text = f"No node of {len(order):,} can take it. The closest is {best.node}: {why}"
    held = [Held(pod, j.node) for j in alike if j.reason for pod in j.reason.held_by]
    found = Diagnosis(
        Stage.SCHEDULER,
        "held" if held else check,
        text,
        remedies=remedies.release(around, candidate, held),
        nodes=tuple(dict.fromkeys((best.node, *(each.node for each in alike)))),
    )
    return around.blaming(found, held)


def _has_devices(candidate: Candidate, name: str) -> bool:
    """A node with devices of the kind that it wants says more than one with none."""
    fleet, claims = candidate.fleet, candidate.claims
    return bool(claims.wanted) and claims.may_take(fleet.claims.devices.on(fleet.nodes[name].node))
