"""One pod's JSON to a Pod, defaulted and checked as the API server would."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from devices.errors import Invalid
from devices.inventory.objects import MIRROR_OF, Container, Pod, PodSpec, Resources
from devices.inventory.quantity import amount, is_extended, parse_quantity
from devices.inventory.resizes import resize_status
from devices.inventory.selectors import required_nodes
from devices.text.documents import TEMPLATE_HINT

MAX_CONTAINERS = 100
MAX_RESOURCES = 32  # names, over the whole pod

_CRITICAL = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_RESOURCE_NAME = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-[1-9]\d{0,9}[KMG]i|[-a-z0-9.]{1,253}/[-\w.]{1,63}",
    re.ASCII,
)
_PLACING = [field.encode_name for field in fields(PodSpec)]
_TEXT_MAPS = {
    "labels",
    "nodeSelector",
    "limits",
    "requests",
    "overhead",
    "allocatable",
    "matchLabels",
}
_TEXT_FIELDS = {"name", "namespace", "resourceVersion", "key", "value", "values", "nodeName"}


def decode_pod(raw: Any, where: str) -> Pod:
    """A pod that an API server has accepted already. Raises Invalid, naming the field."""
    try:
        pod = msgspec.convert(tidy(raw), Pod, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        raise Invalid(f"{where}{path.rstrip('`')}: {problem}.") from None
    except UnicodeError:
        raise Invalid(f"{where} holds text that is not valid Unicode.") from None
    for path, quantities in _quantities(pod.spec):
        for resource, text in quantities.items():
            _check_quantity(f"{where}.spec.{path}.{resource[:320]}", text)
    try:
        resize_status(pod)
    except ValueError as error:
        raise Invalid(f"{where}.status: {error}.") from None
    # Other annotations may hold the whole manifest, secrets and all.
    mirror = {k: v for k, v in pod.metadata.annotations.items() if k == MIRROR_OF}
    return replace(pod, metadata=replace(pod.metadata, annotations=mirror))


def new_pod(metadata: Any, spec: Any, where: str) -> Pod:
    """The pod that the API server would make of a template. Raises Invalid, naming the field."""
    if not isinstance(spec, dict):
        raise Invalid(f"{where}.spec is missing, or is not a mapping.")
    pod = decode_pod({"metadata": metadata, "spec": spec}, where)
    for path, problem in (*_misspellings(spec), *_violations(pod.spec)):
        raise Invalid(f"{where}.spec.{path}: {problem}.")
    priority = pod.spec.priority or _CRITICAL.get(pod.spec.priority_class_name, 0)
    return replace(pod, spec=replace(_defaulted(pod.spec), priority=priority))


def tidy(value: Any, as_text: bool = False) -> Any:
    """Drop nulls, and read unquoted numbers and booleans as text where only text can stand."""
    if isinstance(value, dict):
        return {
            key: tidy(child, as_text or key in _TEXT_MAPS or key in _TEXT_FIELDS)
            for key, child in value.items()
            if (as_text or child is not None) and (key != "annotations" or _is_mirror(child))
        }
    if isinstance(value, list):
        return [tidy(child, as_text) for child in value]
    if as_text and isinstance(value, int | float | None):
        return "" if value is None else str(value).lower()
    if isinstance(value, str):
        value.encode()  # JSON can spell half a surrogate pair, which nothing can store.
        return value.replace("\0", "\ufffd")
    return value


def _is_mirror(annotations: Any) -> bool:
    return isinstance(annotations, dict) and MIRROR_OF in annotations


def _containers(spec: PodSpec) -> Iterator[tuple[str, Container]]:
    for field, listed in ("initContainers", spec.init_containers), ("containers", spec.containers):
        for index, container in enumerate(listed):
            yield f"{field}[{index}]", container


def _resources(spec: PodSpec) -> Iterator[tuple[str, Resources]]:
    for path, container in _containers(spec):
        yield f"{path}.resources", container.resources
    if spec.resources:
        yield "resources", spec.resources


def _quantities(spec: PodSpec) -> Iterator[tuple[str, dict[str, str]]]:
    for path, resources in _resources(spec):
        yield f"{path}.limits", resources.limits
        yield f"{path}.requests", resources.requests
    yield "overhead", spec.overhead


def _check_quantity(field: str, text: str) -> None:
    try:
        value = parse_quantity(text)
    except ValueError as error:
        raise Invalid(
            f"{field} {TEMPLATE_HINT}." if "{{" in text else f"{field}: {error}."
        ) from None
    if not 0 <= value <= 2**53:
        problem = "negative" if value < 0 else "too large; the limit is 2^53"
        raise Invalid(f"{field}: {text} is {problem}.")


def _misspellings(spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Slips that decoding would pass over, so that the pod would seem to ask for nothing."""
    for key in spec.keys() - _PLACING:
        for meant in get_close_matches(str(key)[:60], _PLACING, 1, 0.85):
            yield str(key)[:60], f"unknown field; did you mean `{meant}`?"
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field) or ()):
            path = f"{field}[{index}]"
            for key in container.keys() & {"limits", "requests", "resource"}:
                yield f"{path}.{key}", "unknown field; limits and requests go under `resources`"
            for key in (container.get("resources") or {}).keys() - {"limits", "requests", "claims"}:
                yield f"{path}.resources.{key[:60]}", "unknown field; use `limits` or `requests`"
            for key in ("name", "image"):
                if "{{" in str(container.get(key)):
                    yield f"{path}.{key}", f"this {TEMPLATE_HINT}"


def _violations(spec: PodSpec) -> Iterator[tuple[str, str]]:
    names = [container.name for _, container in _containers(spec)]
    if not spec.containers:
        yield "containers", "a pod needs at least one container"
    if len(names) > MAX_CONTAINERS:
        yield "containers", f"more than the limit of {MAX_CONTAINERS} containers"
        return
    if len({name for _, named in _quantities(spec) for name in named}) > MAX_RESOURCES:
        yield "containers", f"more than the limit of {MAX_RESOURCES} kinds of resource"
        return
    for index, (path, container) in enumerate(_containers(spec)):
        if not 0 < len(container.name) < 64 or container.name in names[:index]:
            yield f"{path}.name", "each container needs a name of its own, of 1 to 63 characters"
    for path, resources in _resources(spec):
        for resource in resources.limits | resources.requests:
            if problem := _resource_problem(resource, resources):
                side = "limits" if resource in resources.limits else "requests"
                yield f"{path}.{side}.{resource[:320]}", problem
    try:
        required_nodes(spec.affinity)
    except ValueError as error:
        yield "affinity", str(error)


def _resource_problem(resource: str, resources: Resources) -> str | None:
    if not _RESOURCE_NAME.fullmatch(resource):
        return "not a resource name such as cpu, memory, hugepages-2Mi or nvidia.com/gpu"
    limit = resources.limits.get(resource)
    request = resources.requests.get(resource, limit or "0")
    wanted, pages = parse_quantity(request), resource.startswith("hugepages-")
    if is_extended(resource) and wanted.denominator != 1:
        return f"devices come whole, and {request} is not a whole number"
    if (is_extended(resource) or pages) and (limit is None or parse_quantity(limit) != wanted):
        return "this resource cannot be overcommitted, so it needs a limit equal to its request"
    if pages and wanted % parse_quantity(resource.removeprefix("hugepages-")):
        return f"{request} is not a whole number of pages"
    if limit is not None and amount(resource, request) > amount(resource, limit):
        return f"the request of {request} is above the limit of {limit}"
    return None


def _defaulted(spec: PodSpec) -> PodSpec:
    def container(given: Container) -> Container:
        if not spec.host_network:
            return given
        ports = (replace(p, host_port=p.host_port or p.container_port) for p in given.ports)
        return replace(given, ports=tuple(ports))

    resources = spec.resources
    if resources and resources.limits:
        # A missing pod-level request is the containers' sum, or failing that the limit.
        summed = spec.effective(lambda each: each.requests)
        implied = {
            name: f"{summed[name]}{'m' if name == 'cpu' else ''}"
            for name in summed.keys() & {"cpu", "memory"}
        }
        resources = replace(resources, requests=resources.limits | implied | resources.requests)
    return replace(
        spec,
        resources=resources,
        containers=tuple(map(container, spec.containers)),
        init_containers=tuple(map(container, spec.init_containers)),
    )
