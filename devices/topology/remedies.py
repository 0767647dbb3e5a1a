"""Changes that would get a refused pod admitted. Each is tried before it is offered."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from math import comb

from msgspec.structs import replace

from devices.inventory.objects import Container, Pod, Resources
from devices.inventory.quantity import amount, is_memory
from devices.text.wording import portion
from devices.topology.admission import ADMITTED, Admission, admit, with_settings, without
from devices.topology.constraints import is_movable
from devices.topology.rules import NONE, POLICIES
from devices.topology.snapshot import Snapshot, Tenant
from devices.topology.stranded import Locator
from devices.topology.verdict import Need, PodName, Remedy, Verdict, move

MAX_TRIALS = 300  # of sets of pods, before settling for a set from which none can be spared
_NEARBY = 16
_MEBIBYTE = 1 << 20


def find_remedies(admission: Admission, verdict: Verdict) -> tuple[Remedy, ...]:
    return (*_moves(admission), *_shrinks(admission, verdict), *_other_settings(admission))


def _admits(snapshot: Snapshot, pod: Pod) -> bool:
    return admit(snapshot, pod).verdict == ADMITTED


def _moves(admission: Admission) -> Iterator[Remedy]:
    snapshot, pod = admission.snapshot, admission.pod

    def frees(leaving: Sequence[Tenant]) -> bool:
        return _admits(without(snapshot, leaving), pod)

    def remedy(leaving: Sequence[Tenant], fewest: bool) -> Remedy:
        return move(tuple(PodName(each.namespace, each.name) for each in leaving), fewest)

    movable = [tenant for tenant in snapshot.tenants if tenant.pod and is_movable(tenant.pod)]
    if not frees(movable):
        return
    candidates = [tenant for tenant in movable if tenant.grants]
    if not frees(candidates) or admission.reason.startswith("OutOf"):
        candidates = movable  # Totals are short too, so pods that hold nothing pinned count.
    candidates.sort(key=_disruption)
    trials = ruled_out = 0
    for count in range(1, len(candidates) + 1):
        trials += comb(len(candidates), count)
        if trials > MAX_TRIALS and count > 1:
            break
        if leaving := next(filter(frees, combinations(candidates, count)), None):
            yield remedy(leaving, True)
            return
        ruled_out = count
    best = candidates
    for leaving_set in filter(frees, _clearances(snapshot, candidates)):
        for spared in leaving_set.copy():
            if frees(rest := [tenant for tenant in leaving_set if tenant is not spared]):
                leaving_set = rest
        best = min(best, leaving_set, key=len)
    yield remedy(best, len(best) == ruled_out + 1)


def _disruption(tenant: Tenant) -> tuple[int, int, int, str]:
    requests = dict(tenant.requests)
    devices = sum(count for name, count in requests.items() if "/" in name)
    priority = tenant.pod.spec.priority if tenant.pod else 0
    return priority, devices, requests.get("cpu", 0), tenant.name


def _clearances(snapshot: Snapshot, candidates: list[Tenant]) -> Iterator[list[Tenant]]:
    """Sets to pare down: the pods of each NUMA node, and all of them."""
    if report := snapshot.report:
        locator = Locator(report)
        on_node: dict[int, list[Tenant]] = {}
        for tenant in candidates:
            for numa_id in locator.numa_nodes(tenant.grants):
                on_node.setdefault(numa_id, []).append(tenant)
        yield from on_node.values()
    yield candidates


def _shrinks(admission: Admission, verdict: Verdict) -> Iterator[Remedy]:
    pod, failure = admission.pod, admission.failures[0]
    needs = [need for need in verdict.needs if need.blocking]
    if not needs and failure.resource not in ("", "pods"):
        needs = [Need("", failure.resource, 0, None, True, ())]
    for need in needs:
        resource = need.resource
        named = [c for c, _ in pod.spec.admission_order() if need.container in ("", c.name)]
        container = max(named, key=lambda each: each.requests.get(resource, 0))
        for smaller in _smaller_amounts(admission, need, container.requests.get(resource, 0)):
            quantity = _quantity(resource, smaller)
            if _admits(admission.snapshot, resized(pod, container, resource, quantity)):
                shown = portion(resource, smaller / 1000 if resource == "cpu" else smaller)
                summary = f"ask for {shown} in {container.name}"
                yield Remedy("shrink", summary, (), False, container.name, resource, quantity)
                break


def _smaller_amounts(admission: Admission, need: Need, current: int) -> list[int]:
    """Those just below the request, and those that exactly use up what is free somewhere."""
    resource, snapshot = need.resource, admission.snapshot
    scale, step = (1000, 1000) if resource == "cpu" else (1, 1)
    if resource.startswith("hugepages-"):
        step = amount(resource, resource.removeprefix("hugepages-"))
    elif is_memory(resource) or resource == "ephemeral-storage":
        step = _MEBIBYTE
    free = sorted((row.free * scale for row in need.supply), reverse=True)
    room = dict(snapshot.allocatable).get(resource, 0) - dict(snapshot.used).get(resource, 0)
    others = dict(admission.demand.requests).get(resource, 0) - current
    edges = {edge - rest for edge in (*free, *accumulate(free), room) for rest in (0, others)}
    below = range(1 if is_memory(resource) else _NEARBY)
    amounts = {(edge // step - less) * step for edge in (*edges, current) for less in below}
    return sorted((each for each in amounts if 0 < each < current), reverse=True)


def _quantity(resource: str, count: int) -> str:
    if resource == "cpu":
        return str(count // 1000)
    if "/" in resource:
        return str(count)
    return f"{count >> 10}Ki" if count % _MEBIBYTE else f"{count >> 20}Mi"


def resized(pod: Pod, target: Container, resource: str, quantity: str) -> Pod:
    def resize(container: Container) -> Container:
        if container is not target:
            return container
        requests, limits = container.resources.requests, container.resources.limits
        if container.limits.get(resource) == container.requests[resource]:
            limits = limits | {resource: quantity}  # A Guaranteed pod stays one.
        return replace(container, resources=Resources(requests | {resource: quantity}, limits))

    containers = tuple(map(resize, pod.spec.containers))
    init_containers = tuple(map(resize, pod.spec.init_containers))
    return replace(
        pod, spec=replace(pod.spec, containers=containers, init_containers=init_containers)
    )


def _other_settings(admission: Admission) -> Iterator[Remedy]:
    snapshot, pod = admission.snapshot, admission.pod
    settings = snapshot.report and snapshot.report.settings
    if not settings or settings.topology_manager_policy == NONE:
        return
    scope = "container" if settings.topology_manager_scope == "pod" else "pod"
    if _admits(with_settings(snapshot, replace(settings, topology_manager_scope=scope)), pod):
        yield Remedy("scope", f"give the kubelet {scope} scope", value=scope)
    # The strictest of the looser policies that would do.
    for policy in reversed(POLICIES[: POLICIES.index(settings.topology_manager_policy)]):
        if _admits(with_settings(snapshot, replace(settings, topology_manager_policy=policy)), pod):
            summary = f"give the kubelet the policy {policy}"
            yield Remedy("policy", summary, value=policy)
            return
