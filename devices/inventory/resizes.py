"""After a resize in place, a pod's spec says what it wants, and its status what it has.

The kubelet counts what it has. The scheduler counts the larger of the two, unless the kubelet has
found the resize infeasible.
"""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from devices.inventory.objects import (
    Container,
    ContainerStatus,
    Pod,
    PodSpec,
    PodStatus,
    Resources,
    condition_of,
)
from devices.inventory.quantity import amount

RESIZE_PENDING = "PodResizePending"
_RESIZABLE = ("cpu", "memory")


def is_infeasible(pod: Pod) -> bool:
    """Before 1.33, a field said so in place of a condition."""
    status = pod.status
    return "Infeasible" in (status.resize, condition_of(status.conditions, RESIZE_PENDING).reason)


def as_allocated(pod: Pod, pinned: Mapping[str, int] | None = None) -> PodSpec:
    """With the requests that the kubelet counts. `pinned` has containers' exclusive CPUs."""
    changed = pinned or _has_any(pod.status)
    return _with_status(pod, pinned or {}, or_wanted=False) if changed else pod.spec


def as_scheduled(pod: Pod) -> PodSpec:
    """With the requests that the scheduler counts."""
    return _with_status(pod, {}, or_wanted=True) if _has_any(pod.status) else pod.spec


def resize_status(pod: Pod) -> PodStatus:
    """Only what the two above read, which for nearly every pod is nothing."""
    status, spec = pod.status, pod.spec

    def differing(
        containers: tuple[Container, ...], statuses: tuple[ContainerStatus, ...]
    ) -> tuple[ContainerStatus, ...]:
        wanted = {each.name: each.resources for each in containers}
        return tuple(
            ContainerStatus(name=each.name, allocated_resources=held)
            for each in statuses
            if each.name in wanted and (held := _changed(wanted[each.name], each))
        )

    kept = PodStatus(
        allocated_resources=_changed(spec.resources, status) if spec.resources else {},
        container_statuses=differing(spec.containers, status.container_statuses),
        init_container_statuses=differing(spec.init_containers, status.init_container_statuses),
    )
    return replace(kept, resize="Infeasible") if _has_any(kept) and is_infeasible(pod) else kept


def _has_any(status: PodStatus) -> bool:
    return bool(
        status.container_statuses or status.init_container_statuses or status.allocated_resources
    )


def _changed(wanted: Resources, status: ContainerStatus | PodStatus) -> dict[str, str]:
    """What it has, where that is not what it wants. A cut counts once it has been carried out."""
    found, requests = {}, wanted.limits | wanted.requests
    actual = status.resources.requests if status.resources else {}
    for name in _RESIZABLE:
        held = [side[name] for side in (status.allocated_resources, actual) if name in side]
        # A container that asks for no CPU still has a little in force.
        relevant = name in requests or name in status.allocated_resources
        if relevant and any(text != requests.get(name) for text in held):
            most = max(held, key=partial(amount, name))
            if amount(name, most) != amount(name, requests.get(name, "0")):
                found[name] = most
    return found


def _with_status(pod: Pod, pinned: Mapping[str, int], *, or_wanted: bool) -> PodSpec:
    spec, status = pod.spec, pod.status
    or_wanted = or_wanted and not is_infeasible(pod)
    statuses = {s.name: s for s in (*status.init_container_statuses, *status.container_statuses)}

    def holding(wanted: Resources, held: dict[str, str]) -> Resources:
        requests, limits = wanted.limits | wanted.requests, dict(wanted.limits)
        for name, text in held.items():
            asked = amount(name, requests.get(name, "0"))
            if not (or_wanted and asked > amount(name, text)):
                if name in limits and amount(name, limits[name]) == asked:
                    limits[name] = text  # No resize changes a pod's class of service.
                requests[name] = text
        return replace(wanted, requests=requests, limits=limits) if held else wanted

    def container(each: Container) -> Container:
        held = _changed(each.resources, statuses[each.name]) if each.name in statuses else {}
        held |= {"cpu": str(pinned[each.name])} if each.name in pinned else {}
        return replace(each, resources=holding(each.resources, held))

    whole = spec.resources
    # The status includes overhead, and the containers' sums where the pod names no amount.
    if whole and not spec.overhead:
        named = whole.limits | whole.requests
        whole = holding(whole, {k: v for k, v in _changed(whole, status).items() if k in named})
    return replace(
        spec,
        containers=tuple(map(container, spec.containers)),
        init_containers=tuple(map(container, spec.init_containers)),
        resources=whole,
    )
