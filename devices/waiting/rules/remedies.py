"""Changes that would start a waiting pod. The engine tries each before it is offered."""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from devices import topology
from devices.inventory.objects import Container, Node, Pod, Resources, Taint, Toleration
from devices.inventory.quantity import is_extended
from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement
from devices.scheduler.cluster import NodeInfo, WholeNode
from devices.simulations.rules.results import check_of
from devices.text.wording import few, listing, portion, several
from devices.topology import ADMITTED
from devices.topology.constraints import CORDON, is_movable, selects, tolerates
from devices.topology.remedies import resized
from devices.topology.verdict import PodName, Remedy
from devices.waiting.rules.surroundings import Held, Surroundings

MAX_TRIED = 3  # nodes, taints or other names, for one kind of remedy
MAX_RELEASED = 8
HOSTNAME = "kubernetes.io/hostname"
# Nobody should be told to tolerate a sick node, or the control plane.
_KUBERNETES_OWN = ("node.kubernetes.io/", "node-role.kubernetes.io/", "node.cloudprovider.")


def _admitting(candidate: Candidate, changed: Pod, nodes: Iterable[str]) -> Iterable[str]:
    other = Candidate(candidate.fleet, changed)
    return (name for name in nodes if other.judge(name).verdict == ADMITTED)


def _starts(candidate: Candidate, changed: Pod) -> bool:
    return any(_admitting(candidate, changed, candidate.fleet.nodes))


def relaxations(
    candidate: Candidate, judgements: Sequence[Judgement]
) -> tuple[str, tuple[Remedy, ...]]:
    """For nodes with room behind taints, or outside its selector: a sentence, and remedies."""
    spec = candidate.pod.spec
    by_taints: dict[tuple[Taint, ...], list[str]] = {}
    unselected = []
    for name in (each.node for each in judgements if check_of(each) == reasons.CONSTRAINTS):
        node = candidate.fleet.nodes[name].node
        barring = _barring(candidate.pod, node)
        if not selects(spec, node):
            if not barring:
                unselected.append(name)
        elif barring == (CORDON,) or not any(t.key.startswith(_KUBERNETES_OWN) for t in barring):
            by_taints.setdefault(barring, []).append(name)
    most_first = sorted(by_taints.items(), key=lambda pair: -len(pair[1]))[: 3 * MAX_TRIED]
    tried = [_past_taints(candidate, taints, nodes) for taints, nodes in most_first]
    found = [each for each in (*tried, _without_selector(candidate, unselected)) if each]
    return found[0][0] if found else "", tuple(remedy for _, remedy in found[:MAX_TRIED])


def _barring(pod: Pod, node: Node) -> tuple[Taint, ...]:
    cordon = (CORDON,) if node.spec.unschedulable else ()
    return tuple(
        taint
        for taint in dict.fromkeys((*node.spec.taints, *cordon))
        if taint.effect != "PreferNoSchedule" and not tolerates(pod.spec.tolerations, taint)
    )


def _past_taints(
    candidate: Candidate, taints: tuple[Taint, ...], nodes: Sequence[str]
) -> tuple[str, Remedy] | None:
    pod = candidate.pod
    added = (Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
    tolerant = replace(pod, spec=replace(pod.spec, tolerations=(*pod.spec.tolerations, *added)))
    if not (roomy := list(_admitting(candidate, tolerant, nodes))):
        return None
    room = f"There is room on {few(roomy, 3)}"
    if taints == (CORDON,):
        uncordon = Remedy("uncordon", f"uncordon {roomy[0]}", value=roomy[0])
        return f"{room}, behind a cordon.", uncordon
    named = [f"{t.key}={t.value}:{t.effect}" if t.value else f"{t.key}:{t.effect}" for t in taints]
    tolerate = Remedy("tolerate", f"tolerate {listing(named)}", value=",".join(named))
    return f"{room}, behind the taint {listing(named)}.", tolerate


def _without_selector(candidate: Candidate, nodes: Sequence[str]) -> tuple[str, Remedy] | None:
    pod, spec = candidate.pod, candidate.pod.spec
    if not nodes or not is_movable(pod):  # A DaemonSet's controller gives each pod its affinity.
        return None
    affinity = {kind: rules for kind, rules in spec.affinity.items() if kind != "nodeAffinity"}
    anywhere = replace(pod, spec=replace(spec, node_selector={}, affinity=affinity))
    if not (roomy := list(_admitting(candidate, anywhere, nodes))):
        return None
    labels = ",".join(f"{key}={value}" for key, value in spec.node_selector.items())
    rules = [f"its node selector {labels}"] if labels else []
    rules += ["its node affinity"] if "nodeAffinity" in spec.affinity else []
    text = f"Its node selector or affinity leaves out {several(len(roomy), 'node')} with room."
    return text, Remedy("selector", f"remove {listing(rules)}")


def pin(candidate: Candidate, admitting: Sequence[str]) -> tuple[Remedy, ...]:
    """A selector for one of these nodes. Its hostname label need not be its name."""
    for name in admitting:
        if host := candidate.fleet.nodes[name].node.metadata.labels.get(HOSTNAME):
            return (Remedy("node", f"give it the node selector {HOSTNAME}={host}", value=host),)
    return ()


def renames(candidate: Candidate, resource: str, others: Sequence[str]) -> tuple[Remedy, ...]:
    working = (o for o in others if _starts(candidate, _renamed(candidate.pod, resource, o)))
    return tuple(
        Remedy("rename", f"ask for {other} instead", resource=resource, value=other)
        for other in islice(working, MAX_TRIED)
    )


def _renamed(pod: Pod, old: str, new: str) -> Pod:
    def changed(container: Container) -> Container:
        requests, limits = (
            {new if name == old else name: count for name, count in side.items()}
            for side in (container.resources.requests, container.resources.limits)
        )
        return replace(container, resources=Resources(requests, limits, container.resources.claims))

    apps, inits = (
        tuple(map(changed, own)) for own in (pod.spec.containers, pod.spec.init_containers)
    )
    return replace(pod, spec=replace(pod.spec, containers=apps, init_containers=inits))


def shrink(candidate: Candidate, resource: str, most: int) -> tuple[Remedy, ...]:
    """For devices that one container asks for. `most` is the most that any node has free."""
    pod = candidate.pod
    asking = [each for each, _ in pod.spec.admission_order() if each.requests.get(resource)]
    if len(asking) != 1 or not is_extended(resource):
        return ()
    # A kubelet that aligns may take only what one NUMA node has.
    for count in dict.fromkeys((most, most // 2, most // 4)):
        if 0 < count < asking[0].requests[resource] and _starts(
            candidate, resized(pod, asking[0], resource, str(count))
        ):
            summary = f"ask for {portion(resource, count)} in {asking[0].name}"
            return (
                Remedy(
                    "shrink", summary, container=asking[0].name, resource=resource, value=str(count)
                ),
            )
    return ()


def of_kubelet(candidate: Candidate, trap: Judgement) -> tuple[list[PodName], tuple[Remedy, ...]]:
    """The pods in the way on a node that would refuse it, and its remedies that move none."""
    for whole in candidate.fleet.cluster.read_nodes([trap.node]):
        verdict = topology.explain(topology.admit(whole.snapshot, trap.variant.pod))
        changes = tuple(
            replace(each, summary=each.summary.replace("the kubelet", f"{trap.node}'s kubelet"))
            for each in verdict.remedies
            if not each.pods
        )
        return [each.pod for each in verdict.in_the_way], changes
    return [], ()


def release(around: Surroundings, candidate: Candidate, held: Sequence[Held]) -> tuple[Remedy, ...]:
    """A few holders on one node whose end would make room. Idle ones are chosen first."""
    by_node: dict[str, list[PodName]] = {}
    for each in sorted(
        held, key=lambda h: (h.pod not in around.idle, -(h.amount or 0), str(h.pod))
    ):
        by_node.setdefault(each.node, []).append(each.pod)
    for whole in candidate.fleet.cluster.read_nodes(list(by_node)[:MAX_TRIED]):
        running = {
            PodName(pod.metadata.namespace, pod.metadata.name): pod
            for pod in whole.pods
            if not pod.finished and is_movable(pod)
        }
        names = [name for name in by_node[whole.name] if name in running][:MAX_RELEASED]
        if not _admits_without(candidate, whole, [running[name] for name in names]):
            continue
        for spared in names[::-1]:
            if _admits_without(candidate, whole, [running[n] for n in names if n != spared]):
                names.remove(spared)
        summary = f"end {listing(names)} on {whole.name}"
        if any(running[name].owner[0] != "Pod" for name in names):
            summary += ", by scaling down or deleting the workload"  # A new pod would take it back.
        return (Remedy("release", summary, tuple(names)),) if names else ()
    return ()


def _admits_without(candidate: Candidate, whole: WholeNode, pods: Sequence[Pod]) -> bool:
    fleet = candidate.fleet
    with fleet.trial():
        fleet.evict(NodeInfo.of(whole.without(pods), fleet.nodes[whole.name].idle), pods)
        return candidate.judge(whole.name).verdict == ADMITTED
