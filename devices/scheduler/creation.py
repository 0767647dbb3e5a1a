"""What the API server does to a new pod: its RuntimeClass, its priority, and LimitRanges."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from msgspec.structs import replace

from devices.inventory.objects import Container, Pod, PodSpec, Resources
from devices.inventory.quantity import amounts, parse_quantity
from devices.inventory.scheduling import (
    LimitRange,
    LimitRangeItem,
    PriorityClass,
    Quantities,
    RuntimeClass,
)
from devices.scheduler.cluster import Cluster
from devices.scheduler.reasons import CREATION, Reason, unread


def created(cluster: Cluster, pod: Pod) -> tuple[Pod, list[Reason]]:
    """The pod that would be stored; and why none would be, or what cannot be told."""
    spec, problems = pod.spec, list[Reason]()
    if spec.runtime_class_name:
        spec = _with_runtime(cluster, spec, problems)
    if not spec.priority:
        spec = _with_priority(cluster, spec, problems)
    ranges = cluster.within(LimitRange, pod.metadata.namespace)
    if ranges is None:
        problems.append(unread(CREATION, "limitranges"))
    items = [(each.metadata.name, item) for each in ranges or () for item in each.spec.limits or ()]
    for _, item in items:
        if item.type == "Container":
            apps, inits = (
                tuple(_defaulted(each, item) for each in own)
                for own in (spec.containers, spec.init_containers)
            )
            spec = replace(spec, containers=apps, init_containers=inits)
    broken = [
        f"LimitRange {name}: {why}" for name, item in items for why in _violations(spec, item)
    ]
    if broken and not cluster.may_quote(pod.metadata.namespace):
        broken = ["It breaks a LimitRange of a namespace that you cannot see"]
    problems += map(_refusal, broken)
    return replace(pod, spec=spec), problems


def _refusal(why: str) -> Reason:
    return Reason(CREATION, f"the API server would refuse the pod. {why}", lasting=True)


def _with_runtime(cluster: Cluster, spec: PodSpec, problems: list[Reason]) -> PodSpec:
    classes = cluster.objects(RuntimeClass)
    found = (classes or {}).get(("", spec.runtime_class_name))
    if found is None:
        missing = _refusal(f"There is no RuntimeClass {spec.runtime_class_name}")
        problems.append(unread(CREATION, "runtimeclasses") if classes is None else missing)
        return spec
    selector = found.scheduling.node_selector
    if any(spec.node_selector.get(key, value) != value for key, value in selector.items()):
        problems.append(_refusal("Its node selector contradicts its RuntimeClass's"))
    return replace(
        spec,
        overhead=_texts(found.overhead.pod_fixed),
        node_selector=spec.node_selector | selector,
        tolerations=(*spec.tolerations, *found.scheduling.tolerations),
    )


def _with_priority(cluster: Cluster, spec: PodSpec, problems: list[Reason]) -> PodSpec:
    classes, name = cluster.objects(PriorityClass), spec.priority_class_name
    if classes is None:
        if cluster.nominated:  # Priority decides whether they count.
            problems.append(unread(CREATION, "priorityclasses"))
        return spec
    for each in classes.values():
        if each.metadata.name == name or (each.global_default and not name):
            return replace(spec, priority=each.value, priority_class_name=each.metadata.name)
    if name:
        problems.append(_refusal(f"There is no PriorityClass {name}"))
    return spec


def _texts(quantities: Quantities) -> dict[str, str]:
    return {name: str(value) for name, value in quantities.items()}


def _defaulted(container: Container, item: LimitRangeItem) -> Container:
    own, limits = container.resources, _texts(item.max | item.default)
    requests = _texts(item.min) | limits | _texts(item.default_request)
    # A container's own limit has become its request before the LimitRange is applied.
    resources = Resources(requests | own.limits | own.requests, limits | own.limits, own.claims)
    return replace(container, resources=resources)


def _violations(spec: PodSpec, item: LimitRangeItem) -> Iterator[str]:
    if item.type == "Pod":
        limits = spec.effective(lambda container: container.limits)
        yield from _outside(item, "the pod", spec.requests(), limits)
    for container, _ in spec.admission_order() if item.type == "Container" else ():
        yield from _outside(item, container.name, container.requests, container.limits)
        for name, limit in container.limits.items():
            if container.requests[name] > limit:
                yield f"{container.name} requests more {name} than the default limit"


def _outside(
    item: LimitRangeItem, who: str, requests: Mapping[str, int], limits: Mapping[str, int]
) -> Iterator[str]:
    for name, least in amounts(_texts(item.min)).items():
        if requests.get(name, -1) < least:
            yield f"{who} must request at least {item.min[name]} of {name}"
    for name, most in amounts(_texts(item.max)).items():
        if limits.get(name, most + 1) > most:
            yield f"{who} needs a limit of at most {item.max[name]} of {name}"
    for name, ratio in _texts(item.max_limit_request_ratio).items():
        request, limit = requests.get(name), limits.get(name)
        if not (request and limit) or Fraction(limit, request) > parse_quantity(ratio):
            yield f"{who} needs a limit of {name} that is at most {ratio} times its request"
