"""Intended against observed."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from devices.bindings.rules.controller import Controller
from devices.bindings.rules.fields import spelled
from devices.bindings.rules.intent import MARK, Choice, Intent, Mark, RoleKind
from devices.bindings.rules.patch import essentials
from devices.inventory.base import Value
from devices.inventory.objects import Pod
from devices.text.wording import few


class BindingState(StrEnum):
    PENDING = "pending"
    IN_EFFECT = "in_effect"
    DRIFTED = "drifted"
    BROKEN = "broken"


class Member(Value, frozen=True):
    """A pod of the workload."""

    pod: Pod
    holds: dict[str, list[str]] | None  # device names by resource, if an agent or a claim says
    selected: bool = True  # whether its node matches the selector


class Evidence(Value, frozen=True):
    controller: Controller | None  # None if it is gone
    members: Sequence[Member]
    vanished: Sequence[Choice] = ()
    unhealthy: Sequence[Choice] = ()
    placeable: bool = True  # some node matches the selector and reaches every device
    reached: bool = False  # the template has had this revision at some time


class Judgement(Value, frozen=True):
    state: BindingState
    message: str
    reached: bool


def is_current(pod: Pod, intent: Intent) -> bool:
    return Mark.decode(pod.metadata.annotations.get(MARK)) == intent.mark


def judge(intent: Intent, evidence: Evidence) -> Judgement:
    controller = evidence.controller
    if controller is None:
        gone = f"{intent.workload} is gone. Create it again, or delete the binding."
        return Judgement(BindingState.BROKEN, gone, evidence.reached)
    lacking = _lacking(intent, controller)
    reached = evidence.reached or not lacking
    if faults := list(_faults(intent, controller, evidence)):
        return Judgement(BindingState.BROKEN, " ".join(faults), reached)
    if lacking and reached:
        undone = f"{intent.workload} was changed by someone else: it no longer has {lacking}."
        return Judgement(BindingState.DRIFTED, undone, reached)
    if lacking:
        waiting = f"{intent.workload} does not have this yet. Apply it, or export the patch."
        return Judgement(BindingState.PENDING, waiting, reached)
    return Judgement(*_of_pods(intent, controller, evidence.members), reached)


def _lacking(intent: Intent, controller: Controller) -> str:
    if controller.mark != intent.mark or intent.workload.container not in controller.containers:
        return "the binding"
    paths = [] if controller.inferred else controller.lacks(essentials(intent, controller))
    inside = len(controller.template)
    return ", ".join(spelled(path[inside:]) for path in paths if path[-1] != MARK)


def _faults(intent: Intent, controller: Controller, evidence: Evidence) -> Iterator[str]:
    for choice in evidence.vanished:
        yield f"{choice.name}, bound as {choice.role}, no longer exists."
    for choice in evidence.unhealthy:
        yield f"{choice.name}, bound as {choice.role}, is unhealthy."
    if intent.workload.container not in controller.containers:
        yield (
            f"{intent.workload} no longer has a container {intent.workload.container}. "
            "Edit the binding, and choose another."
        )
    if not evidence.placeable and not evidence.vanished:
        yield "No node matches the selector and reaches every device."


def _of_pods(
    intent: Intent, controller: Controller, members: Sequence[Member]
) -> tuple[BindingState, str]:
    living = [member for member in members if not member.pod.finished]
    current = [member for member in living if is_current(member.pod, intent)]
    running = [member for member in current if member.pod.status.phase == "Running"]
    for member in running:
        if difference := _difference(intent, member):
            return BindingState.DRIFTED, difference
    if old := [m.pod.metadata.name for m in living if not is_current(m.pod, intent)]:
        return BindingState.PENDING, f"Waiting for {few(old, 3)} to be replaced."
    if waiting := [m.pod for m in current if m.pod.status.phase != "Running"]:
        return BindingState.PENDING, _why_waiting(waiting[0])
    if running:
        nodes = sorted({member.pod.spec.node_name for member in running})
        return BindingState.IN_EFFECT, f"Running on {few(nodes, 3)}."
    if controller.kind == "CronJob" or controller.replicas == 0:
        return BindingState.IN_EFFECT, "The template has it; no pod is due to run now."
    failed = [m.pod for m in members if m.pod.status.reason and is_current(m.pod, intent)]
    return BindingState.PENDING, _why_waiting(failed[-1]) if failed else "Waiting for a pod."


def _difference(intent: Intent, member: Member) -> str:
    name = member.pod.metadata.name
    if not member.selected:
        return f"{name} runs on {member.pod.spec.node_name}, which the selector no longer matches."
    for choice in intent.choices:
        held = (member.holds or {}).get(choice.resource)
        if choice.kind in (RoleKind.PLUGIN, RoleKind.DRA) and held and choice.name not in held:
            return (
                f"{name} holds {few(held, 3) or 'nothing'}, and not {choice.name} ({choice.role})."
            )
    return ""


def _why_waiting(pod: Pod) -> str:
    unmet = (c for c in pod.status.conditions if c.type == "PodScheduled" and c.status != "True")
    why = pod.status.message or next((condition.message for condition in unmet), "")
    return f"{pod.metadata.name} is not running{f': {why}' if why else ' yet.'}"
