"""Dropping from an object its secrets, and what changes without meaning anything to us."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.errors import Invalid
from devices.inventory import dra, kueue, networks, objects, warnings
from devices.inventory.demand import EXTENDED_CLAIM_ANNOTATION
from devices.inventory.objects import ContainerState, ContainerStatus
from devices.inventory.quantity import is_extended
from devices.inventory.resizes import resize_status
from devices.inventory.scheduling import BIND_COMPLETED
from devices.manifests.pod_specs import decode_pod
from devices.text.redaction import redact_text

MAX_MESSAGE = 1000
CRASH_LOOP = 3  # restarts
OUR_ANNOTATIONS = "slotboard.dev/"
KEPT_ANNOTATIONS = (
    objects.MIRROR_OF,
    dra.POD_CLAIM_NAME,
    EXTENDED_CLAIM_ANNOTATION,
    BIND_COMPLETED,
    networks.RESOURCE_NAME,
)
POD_CONDITIONS = ("PodScheduled", "DisruptionTarget", "Ready", "ContainersReady")


def metadata(whole: Any) -> Any:
    annotations = {
        name: value
        for name, value in whole.metadata.annotations.items()
        if name.startswith(OUR_ANNOTATIONS) or name in KEPT_ANNOTATIONS
    }
    kept = replace(whole.metadata, annotations=annotations, resource_version="")
    return replace(whole, metadata=kept)


def pod(whole: objects.Pod) -> objects.Pod:
    def containers(statuses: tuple[ContainerStatus, ...]) -> tuple[ContainerStatus, ...]:
        # Of a running pod little is read from these, and each restart would change them.
        if whole.finished:
            return tuple(map(_container, statuses))
        looping = tuple(_crash_loops(whole.spec, statuses))
        if whole.status.phase == "Pending":
            return (*map(_container, statuses), *looping)
        ailing = tuple(
            r for each in statuses for r in each.allocated_resources_status if r.unhealthy
        )
        return (ContainerStatus(allocated_resources_status=ailing), *looping) if ailing else looping

    resized = resize_status(whole)
    status = replace(
        whole.status,
        conditions=tuple(each for each in whole.status.conditions if each.type in POD_CONDITIONS),
        init_container_statuses=containers(whole.status.init_container_statuses)
        + resized.init_container_statuses,
        container_statuses=containers(whole.status.container_statuses) + resized.container_statuses,
        resize=resized.resize,
        allocated_resources=resized.allocated_resources,
        resources=None,
    )
    return objects.Pod(metadata(whole).metadata, _spec(whole.spec), status)


def event(whole: warnings.Event) -> warnings.Event:
    return replace(metadata(whole), message=_message(whole.message))  # type: ignore[no-any-return]


def queued(whole: kueue.Workload) -> kueue.Workload:
    """Raises ValueError if a pod template cannot be read."""

    def pod_set(each: kueue.PodSet) -> kueue.PodSet:
        try:
            decoded = decode_pod({"metadata": {}, "spec": each.template.spec}, each.name)
        except Invalid as error:
            raise ValueError(error.detail) from None
        spec = msgspec.json.decode(msgspec.json.encode(_spec(decoded.spec)))
        return replace(each, template=replace(each.template, spec=spec))

    pod_sets = tuple(map(pod_set, whole.spec.pod_sets)) if whole.queued else ()
    spec = replace(whole.spec, pod_sets=pod_sets)
    return kueue.Workload(metadata(whole).metadata, spec, whole.status)


def _spec(spec: objects.PodSpec) -> objects.PodSpec:
    return replace(spec, volumes=tuple(each for each in spec.volumes if each.persistent))


def _crash_loops(
    spec: objects.PodSpec, statuses: tuple[ContainerStatus, ...]
) -> Iterator[ContainerStatus]:
    """How each container that has a device, and keeps restarting, last failed."""
    for status in statuses:
        last = status.last_state.terminated
        if status.restart_count >= CRASH_LOOP and last and last.exit_code:
            own = (
                c.resources
                for c in (*spec.init_containers, *spec.containers)
                if c.name == status.name
            )
            if any(each.claims or any(map(is_extended, each.limits)) for each in own):
                yield ContainerStatus(last_state=ContainerState(terminated=last))


def _container(status: ContainerStatus) -> ContainerStatus:
    status = ContainerStatus(status.state, status.allocated_resources_status)
    if not (waiting := status.state.waiting) or not waiting.message:
        return status
    # A runtime's other errors may quote the container's command or environment.
    told = "Image" in waiting.reason or waiting.reason == "CreateContainerConfigError"
    waiting = replace(waiting, message=_message(waiting.message) if told else "")
    return replace(status, state=replace(status.state, waiting=waiting))


def _message(text: str) -> str:
    """Multus appends the whole of its configuration to an error."""
    return redact_text(text.partition("StdinData")[0][: 4 * MAX_MESSAGE])[:MAX_MESSAGE]
