"""From an admission to its verdict: the kubelet's answer, the reasons, and what to do."""

from collections.abc import Iterator

from msgspec.structs import replace

from devices.inventory.rejections import REJECTED
from devices.text.wording import listing, numa_names, portion, sentence
from devices.topology import plugins, sentences
from devices.topology.admission import (
    ADMITTED,
    REFUSED,
    UNKNOWN,
    Admission,
    admit,
    recovered,
    without,
)
from devices.topology.constraints import scheduler_objection
from devices.topology.demand import Demand
from devices.topology.hints import Hint
from devices.topology.manager import Course, Failure
from devices.topology.masks import bits
from devices.topology.needs import holders, needs_of, requesters
from devices.topology.remedies import find_remedies
from devices.topology.rules import NEWEST_MINOR, NONE
from devices.topology.snapshot import World
from devices.topology.stranded import Locator
from devices.topology.verdict import NEVER, NOT_NOW, ContainerVerdict, Verdict, cannot_judge

STALL_SECONDS = 30

_ESTIMATE = (
    "This rests on the node's NodeResourceTopology, which may lag, and says nothing of cores, "
    "policy options or memory groups. The agent gives exact verdicts."
)
_OTHER_REASONS = {
    "Evicted": "the node is under pressure, and takes only critical pods",
    "NodeAffinity": "the node's labels do not match the pod's node selector or affinity",
    "NodePorts": "a host port that the pod needs is taken",
    "TaintToleration": "the node has a NoExecute taint that the pod does not tolerate",
    "PodOSNotSupported": "the pod is for another operating system",
    "PodLevelResourcesNotSupported": "the pod has spec.resources, which this kubelet has off",
}


def explain(admission: Admission, *, remedies: bool = True) -> Verdict:
    """Looking for remedies takes tens or hundreds of further admissions."""
    verdict = _explain(admission, remedies)
    if not admission.snapshot.estimate or admission.verdict == UNKNOWN:
        return verdict
    containers = tuple(replace(container, cpu_ids=()) for container in verdict.containers)
    warnings = (_ESTIMATE, *verdict.warnings)
    return replace(verdict, containers=containers, warnings=warnings, estimate=True)


def _explain(admission: Admission, remedies: bool) -> Verdict:
    if admission.verdict == UNKNOWN:
        known = tuple(terms.warning for terms in admission.terms if terms.warning)
        return Verdict(UNKNOWN, "", cannot_judge(admission.missing), warnings=known)
    warnings = tuple(_warnings(admission))
    if not admission.failures:
        containers = _containers(admission.demand, admission.successes[0])
        return Verdict(admission.verdict, "", summarise(admission), containers, warnings=warnings)
    _, course, failure = _first_refusal(admission)
    snapshot = admission.snapshot
    verdict = Verdict(
        admission.verdict,
        admission.reason,
        summarise(admission),
        _containers(admission.demand, (*admission.successes, course)[0]),
        warnings=warnings,
    )
    if failure.ask:
        needs = needs_of(course.kubelet, failure.ask, failure)
        short = {need.resource for need in needs if need.blocking}
        verdict = replace(verdict, needs=needs, in_the_way=holders(snapshot, short))
    elif failure.resource and not failure.why:
        verdict = replace(verdict, in_the_way=requesters(snapshot, failure.resource))
    if admission.verdict == REFUSED:
        message = "" if failure.hangs else REJECTED + failure.message
        verdict = replace(verdict, message=message, outlook=outlook(admission))
    if verdict.outlook == NEVER:  # The idle node would refuse it too, so no pod is to blame.
        verdict = replace(verdict, in_the_way=())
    return verdict.advising(find_remedies(admission, verdict) if remedies else ())


def summarise(admission: Admission) -> str:
    """The verdict's one sentence. It names no other pod."""
    if admission.verdict == UNKNOWN:
        return explain(admission).summary
    basis = "Estimate: " if admission.snapshot.estimate else ""
    if admission.presumed:
        basis += "By the newest known rules: "
    return basis + _summary(admission)


def stall(admission: Admission) -> str:
    """How long the kubelet would take, as a warning."""
    combinations = max(course.combinations for _, course in admission.outcomes)
    seconds = admission.seconds
    span = f"about {seconds // 60:,} minutes" if seconds >= 120 else f"about {seconds} seconds"
    return (
        f"This pod would stall the kubelet: it tries {combinations:,} combinations of hints, "
        f"for {span if seconds < 86_400 else 'days'}, and admits no other pod meanwhile. "
        "Align fewer resources, or use single-numa-node."
    )


def _summary(admission: Admission) -> str:
    if admission.verdict == ADMITTED:
        return f"{_placements(admission.successes[0])}."
    if admission.verdict == REFUSED:
        return sentence(_refusal(admission))
    if admission.successes and admission.failures:
        return f"The kubelet's random choice of devices decides; at worst, {_refusal(admission)}."
    return "The kubelet's random choice of devices can go too many ways to try them all."


def _first_refusal(admission: Admission) -> tuple[World, Course, Failure]:
    return next((world, c, c.failure) for world, c in admission.outcomes if c.failure)


def _refusal(admission: Admission) -> str:
    world, course, failure = _first_refusal(admission)
    if failure.why:
        return failure.why
    if failure.ask:
        needs = needs_of(course.kubelet, failure.ask, failure)
        return sentences.refusal(course.kubelet, failure.ask, failure, needs)
    if not failure.resource:
        return _OTHER_REASONS[failure.reason]
    amounts = admission.demand.requests, world.used, admission.snapshot.allocatable
    return sentences.short_total(failure.resource, *map(dict, amounts))


def _placements(course: Course) -> str:
    parts = []
    for placement in course.placements:
        ask, mask = placement.ask, placement.hint.mask
        given = [portion(resource, amount) for resource, amount in ask.amounts.items() if amount]
        where = f" on NUMA {numa_names(course.kubelet.layout.ids_of(mask))}" if mask else ""
        if mask and not placement.hint.preferred:
            where = f", as near to NUMA {numa_names(course.kubelet.layout.ids_of(mask))} as can be"
        if given:
            parts.append(f"{ask.container} gets {listing(given)}{where}")
    return "; ".join(parts) or "The pod fits, and asks for nothing that this kubelet aligns"


def _containers(demand: Demand, course: Course) -> tuple[ContainerVerdict, ...]:
    """As the kubelet logs them: for a refused pod, those that got a hint, with nothing given."""
    kubelet, failure = course.kubelet, course.failure
    hints: list[Hint] = [placement.hint for placement in course.placements]
    if failure and failure.ask:
        hints.append(failure.hint or kubelet.fallback(failure.lists))
    if kubelet.rules.pod_scope:
        hints = hints[:1] * len(demand.containers)
    if failure and kubelet.rules.policy == NONE:
        return ()
    return tuple(
        ContainerVerdict(
            ask.container,
            None if hint.mask is None else kubelet.layout.ids_of(hint.mask),
            hint.preferred,
            () if failure else tuple(bits(course.placements[index].cpus)),
        )
        for index, (ask, hint) in enumerate(zip(demand.containers, hints, strict=False))
    )


def outlook(admission: Admission) -> str:
    """Whether a refusal would stand even on the idle node, with its plugins running."""
    if admission.reason == "Evicted":
        return NOT_NOW
    snapshot = admission.snapshot
    idle = without(snapshot, snapshot.tenants)
    if away := all_unhealthy(admission):
        if not (snapshot.report and {*away} <= {each.resource for each in snapshot.report.devices}):
            return NOT_NOW  # Nothing is known of the devices that will come back.
        idle = recovered(idle, away)
    return NEVER if admit(idle, admission.pod).verdict == REFUSED else NOT_NOW


def all_unhealthy(admission: Admission) -> list[str]:
    """The pod's resources that have no healthy device, as when their plugin has stopped."""
    kubelet = admission.snapshot.kubelet
    stocks = (kubelet.stock(name) for name, _ in admission.demand.whole.devices if kubelet)
    return [stock.resource for stock in stocks if stock and not stock.healthy]


def _warnings(admission: Admission) -> Iterator[str]:
    snapshot, spec = admission.snapshot, admission.pod.spec
    if admission.presumed:
        yield (
            f"This kubelet is newer than 1.{NEWEST_MINOR}, the newest release that Slotboard "
            "knows. Its rules may have changed, so the extender does not act on them."
        )
    if admission.seconds >= STALL_SECONDS:
        yield stall(admission)
    if any(failure.hangs for failure in admission.failures):
        yield (
            "This pod would hang the kubelet for good: it would stay Pending, and the node would "
            "admit no other pod, yet stay Ready. Reserve whole cores, or use kubelet 1.38."
        )
    for terms in admission.terms:
        if terms.once and plugins.objection([terms], admission.demand):
            yield (
                f"An init container and a later one both ask for {terms.resource}, so Akri will "
                "refuse the pod. Ask in only one container, or for an Instance's own resource."
            )
    if admission.successes and snapshot.report:
        if Locator(snapshot.report).misaligned(admission.grants):
            yield "Its CPUs, memory and devices may lie on different NUMA nodes."
        allocatable = dict(snapshot.allocatable)
        if absent := [n for n, c in admission.demand.whole.devices if c and n not in allocatable]:
            yield (
                f"The node has no {listing(absent, 'or')}. The kubelet overlooks that, but the "
                "scheduler sends the pod here only if a DeviceClass serves it."
            )
    if not snapshot.node.metadata.labels:
        if spec.node_selector or "nodeAffinity" in spec.affinity:
            yield "The node's labels are not known, so selectors and affinity were not checked."
    elif admission.successes and (objection := scheduler_objection(spec, snapshot.node)):
        yield f"The scheduler would not choose this node: {objection}."
    if len({failure.reason for failure in admission.failures}) > 1:
        yield "The reason that the kubelet gives depends on its random choice of devices."
