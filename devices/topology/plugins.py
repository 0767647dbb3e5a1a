"""A node's device plugins have the last word: the kubelet refuses a pod if one of them does."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.quantity import is_extended
from devices.inventory.rejections import UNEXPECTED_ERROR, refused_by_plugin, was_rejected
from devices.sources.plugin_rules import VENDORS, Offer, Terms, terms_of
from devices.topology.demand import Demand, Shortage, demand_of
from devices.topology.manager import Course, Failure

FAILURES_IN_A_ROW = 3


def terms_on(facts: NodeFacts) -> tuple[Terms, ...]:
    """For those of the node's resources that have any."""
    offered = facts.report.devices if facts.report else ()
    resources = {each.resource for each in offered}.union(facts.node.status.allocatable)
    failed = [pod for pod in facts.pods if pod.status.phase == "Failed" and refused_by_plugin(pod)]
    names = [
        name for name in resources if is_extended(name) and (failed or name.startswith(VENDORS))
    ]
    labels, admitted = facts.node.metadata.labels, facts.occupancy.admitted
    found = []
    for name in sorted(names):
        own = [pod for pod in failed if _asks(demand_of(pod.spec), name)]
        ids = [each.id for each in offered if each.resource == name]
        held = (len(grant.devices.get(name, ())) for pod in admitted for grant in pod.grants)
        errors = [pod.status.message for pod in own]
        terms = terms_of(Offer(name, ids, labels, resources, errors, max(held, default=0)))
        # Akri refuses pods for as long as a slot is booked, which its Instances tell.
        if own and not name.startswith(RESOURCE_PREFIX):
            terms = _if_failing(terms, own, facts.pods)
        if terms != Terms(name):
            found.append(terms)
    return tuple(found)


def _if_failing(terms: Terms, failed: Sequence[Pod], pods: Sequence[Pod]) -> Terms:
    """In doubt, if the plugin has served no pod since it refused several for no known rule."""

    def when(pod: Pod) -> float:
        at = pod.status.start_time or pod.metadata.creation_timestamp
        return at.timestamp() if at else 0

    served = (
        when(pod)
        for pod in pods
        if (pod.status.start_time or pod.status.phase != "Pending") and not was_rejected(pod)
        if _asks(demand_of(pod.spec), terms.resource)
    )
    since = max(served, default=-1)
    unexplained = (p for p in failed if not (terms.error and terms.error in p.status.message))
    if sum(when(pod) > since for pod in unexplained) < FAILURES_IN_A_ROW:
        return terms
    doubt = f"the plugin for {terms.resource} failed the last {FAILURES_IN_A_ROW} pods on this node"
    warning = (
        f"The device plugin for {terms.resource} fails every allocation here. Read its log. This "
        "ends when it serves a pod, or when the failed pods are deleted."
    )
    return replace(terms, doubt=doubt, warning=warning)


def _asks(demand: Demand, resource: str) -> bool:
    return any(name == resource and count for name, count in demand.whole.devices)


def asked_of(every: Sequence[Terms], demand: Demand) -> list[Terms]:
    return [terms for terms in every if _asks(demand, terms.resource)]


def objection(asked: Sequence[Terms], demand: Demand) -> tuple[int, Failure] | None:
    """The first container that a plugin would refuse, by its place in the order of admission."""
    return min(_objections(asked, demand), key=lambda found: found[0], default=None)


def _objections(asked: Sequence[Terms], demand: Demand) -> Iterator[tuple[int, Failure]]:
    for terms in asked:
        name, init = terms.resource, ""
        for index, ask in enumerate(demand.containers):
            count = dict(ask.devices).get(name, 0)
            if count > 1 and terms.one_share:
                why = f"{ask.container} asks for {count} {name}, but {terms.one_share}"
            elif count and init and terms.once:
                why = f"{init} and {ask.container} both ask for {name}, but {terms.once}"
            else:
                init = init or (ask.container if count and ask.exits else "")
                continue
            message = Shortage(name, f"rpc error: code = Unknown desc = {terms.error}").message
            yield index, Failure(UNEXPECTED_ERROR, message, name, why=why)
            break


def refusing(course: Course, index: int, failure: Failure) -> Course:
    """The plugin is asked once its devices are chosen, and before CPUs and memory are."""
    own, reached = course.failure, len(course.placements)
    if own and (reached < index or (reached == index and own.resource in ("", failure.resource))):
        return course
    return replace(course, placements=course.placements[:index], failure=failure)


def doubt(asked: Sequence[Terms], demand: Demand) -> str:
    """Why a pod that the kubelet would admit may still not get its devices; or nothing."""
    for terms in asked:
        most = max(dict(ask.devices).get(terms.resource, 0) for ask in demand.containers)
        if found := terms.doubt or (terms.maybe_one_share if most > 1 else ""):
            return found
    return ""
