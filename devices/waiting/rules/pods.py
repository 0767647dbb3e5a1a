"""Pods that wait before the scheduler's turn, or after it."""

from collections.abc import Sequence

from devices.inventory import warnings
from devices.inventory.objects import Pod, Waiting
from devices.text.wording import listing
from devices.topology.verdict import NEVER, NOT_NOW
from devices.waiting.rules.diagnosis import UNKNOWN, Diagnosis, Stage

_ROUTINE = ("", "ContainerCreating", "PodInitializing")
_EVENTS = {
    "FailedAttachVolume": ("volume", "a volume cannot be attached"),
    "FailedMount": ("volume", "a volume cannot be mounted"),
    "FailedCreatePodSandBox": ("sandbox", "its sandbox or network cannot be set up"),
}


def gated(pod: Pod) -> Diagnosis:
    gates = [gate.name for gate in pod.spec.scheduling_gates]
    text = f"The scheduler will not look at it until its gate {listing(gates)} is removed."
    step = "Whatever added the gate is meant to remove it. Check that it runs."
    return Diagnosis(Stage.GATE, "gated", text, UNKNOWN, step)


def complaint(pod: Pod, events: Sequence[warnings.Event]) -> Waiting:
    """The kubelet's latest word on a bound pod. `events` are the pod's, oldest first."""
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    for waiting in (each.state.waiting for each in statuses):
        if waiting and waiting.reason not in _ROUTINE:
            return waiting
    # Events outlast their cause, and each of these comes before any container's start.
    begun = any(each.state.running or each.state.terminated for each in statuses)
    told = [] if begun else [each for each in events if each.reason in warnings.NOT_STARTED]
    return Waiting(told[-1].reason, told[-1].message) if told else Waiting()


def starting(pod: Pod, ready: bool | None, said: Waiting, drivers: Sequence[str]) -> Diagnosis:
    """`ready` is None if its node does not exist. `drivers` are those of its claims' devices."""
    name = pod.spec.node_name

    def found(cause: str, why: str, step: str = "", outlook: str = UNKNOWN) -> Diagnosis:
        text = f"It is bound to {name}, but {why}."
        return Diagnosis(Stage.STARTING, cause, text, outlook, step, nodes=(name,))

    if ready is None:
        return found("node_down", "there is no such node", "Delete the pod.", NEVER)
    if not ready:
        return found("node_down", "that node is not ready", f"Check the kubelet on {name}.")
    if said.reason == warnings.NOT_PREPARED:
        driver = f"the driver {listing(drivers)}" if drivers else "its DRA driver"
        why = f"{driver} has not prepared its claim {listing(pod.claim_names)}".rstrip()
        return found("not_prepared", why, f"Check that {driver} runs on {name}, and read its log.")
    if said.reason in _EVENTS:
        return found(*_EVENTS[said.reason])
    if "Image" in said.reason:
        step = "Check the image's name, and the pod's pull secrets."
        hopeless = said.reason == "InvalidImageName"
        return found("image", "its image cannot be pulled", step, NEVER if hopeless else UNKNOWN)
    if said.reason:
        return found("container", f"a container is waiting with {said.reason}")
    if any(each.state.running for each in pod.status.init_container_statuses):
        return found("initializing", "its init containers have not finished", outlook=NOT_NOW)
    if pod.status.start_time is None:
        return found("starting", "the kubelet has not taken it up yet")
    return found("starting", "its containers are still being created", outlook=NOT_NOW)
