"""A repair, a step at a time. Each step follows from a fresh reading, so it can resume anywhere.

A node can reuse its own slot without changing the Instance, so no precondition can make one patch
safe. But a pod is bound to a node before the kubelet gives it a slot. Hence a repair takes the
booking away, and only then reads the node's pods once more: whoever got the slot before the patch
is among them.
"""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec.structs import replace

from devices.inventory.akri import Instance, booking_in
from devices.inventory.base import Value
from devices.inventory.objects import Metadata
from devices.repairs.rules.evidence import InstanceEvidence, NodeEvidence
from devices.repairs.rules.plans import Action, Plan, Write, book, remove_finalizer, set_values
from devices.text.wording import few

NOTICE = timedelta(seconds=3)  # for Akri's agents to see a blank. They never acknowledge it.
PATIENCE = timedelta(seconds=30)  # for a report to come, or a new pod to show in it


class Phase(StrEnum):
    CHECKING = "checking"  # nothing is written
    WRITING = "writing"  # the first write may or may not have happened
    VERIFYING = "verifying"  # it has been seen to have


class Outcome(StrEnum):
    DONE = "done"
    REFUSED = "refused"  # the slot is booked as it was
    CANCELLED = "cancelled"  # somebody else changed it
    FAILED = "failed"


class Progress(Value, frozen=True):
    phase: Phase
    since: datetime


class Wait(Value, frozen=True):
    progress: Progress
    why: str


class End(Value, frozen=True):
    outcome: Outcome
    why: str


class Send(Value, frozen=True):
    """Store the progress, then write."""

    write: Write
    progress: Progress
    then: End | None = None  # if the write succeeds; None to decide again


Step = Send | Wait | End


class Objection(Value, frozen=True):
    code: str
    why: str
    passing: bool = False  # it may be gone in a moment


RECREATED = End(Outcome.CANCELLED, "The object was deleted or recreated.")
DONE = End(Outcome.DONE, "Repaired.")
STOPPED = "Writes were turned off, or the cluster was paused."


def could_double_book(plan: Plan, instance: Instance) -> bool:
    """Up to Akri 0.12 a slot that is taken from a live node is open to another at once.

    That leaves no time to look whether the node has just reused it.
    """
    booking = booking_in(plan.found)
    reusable = booking is not None and booking.node in plan.witnesses
    return plan.action in (Action.FREE, Action.REASSIGN) and reusable and not instance.sparse


def objection(plan: Plan, evidence: InstanceEvidence) -> Objection | None:
    """Why the plan is not safe on this evidence, taking its slots to be as it found them."""
    if could_double_book(plan, evidence.instance):
        return Objection("no_repair", "On Akri 0.12 and older, that could give two pods the slot.")
    usage = evidence.instance.spec.device_usage | dict.fromkeys(plan.keys, plan.found or "")
    holders = evidence.holders(usage)
    using = [holder for slot in plan.keys for holder in holders.get(slot, [])]
    if others := [holder.pod for holder in using if holder.booking != plan.wanted]:
        return Objection("in_use", f"The slot is in use by {few(others)}.")
    if silent := [name for name in plan.witnesses if not evidence.node(name).fresh]:
        why = f"There is no fresh report from {few(silent)}."
        return Objection("no_evidence", why, passing=True)
    if plan.wanted and not using:
        return Objection("changed", "No pod holds the slot any more.")
    if plan.action == Action.RESTORE:
        # It frees nothing, but a pod that has just started elsewhere may have been given the slot.
        rivals = (node for node in evidence.nodes.values() if node.name not in plan.witnesses)
        doubts = filter(None, (_doubt(node, evidence) for node in rivals))
        return next((doubt for doubt in doubts if doubt.code == "unreported"), None)
    booking = booking_in(plan.found)
    if booking and booking.node not in plan.witnesses and evidence.node(booking.node).exists:
        return Objection("changed", f"Node {booking.node} is back.")
    return next(filter(None, (_doubt(node, evidence) for node in evidence.nodes.values())), None)


def _doubt(node: NodeEvidence, evidence: InstanceEvidence) -> Objection | None:
    """A pod on this node that holds, or is about to hold, a slot that we cannot name."""
    for request in node.unreported:
        if request.resource in evidence.resources:
            why = f"Pod {request.pod} on {node.name} asks for {request.resource}, and "
            if node.fresh:
                return Objection("unreported", f"{why}is not in its report yet.", passing=True)
            return Objection("no_evidence", f"{why}no agent there says which slot it has.")
    for use in node.unmapped(evidence.instance.configuration_resource):
        if not use.exited:
            why = f"Pod {use.pod} on {node.name} holds {use.id}, which may stand for this slot."
            return Objection("lost_mapping", why, passing=True)
    return None


def unchanged(plan: Plan, instance: Instance) -> bool:
    return instance.metadata.uid == plan.uid and _all_are(plan, instance, plan.found)


def next_step(
    plan: Plan, progress: Progress, evidence: InstanceEvidence | None, now: datetime
) -> Step:
    """The evidence's Instance was read before its pods, and before `now`."""
    if evidence is None or evidence.instance.metadata.uid != plan.uid:
        return RECREATED
    instance = evidence.instance
    if progress.phase != Phase.CHECKING and _halfway(plan, instance):
        if progress.phase == Phase.WRITING:
            progress = Progress(Phase.VERIFYING, now)
        return _second_step(plan, progress, evidence, now)
    if unchanged(plan, instance) and progress.phase != Phase.VERIFYING:
        return _first_step(plan, progress, evidence, now)
    if _all_are(plan, instance, _goal(plan, instance)):
        return DONE
    if unchanged(plan, instance):
        return End(Outcome.REFUSED, "The slot may have been in use again, so it stays booked.")
    if progress.phase == Phase.VERIFYING and not plan.wanted:
        return End(Outcome.DONE, "Repaired, and the slot has been claimed since.")
    return End(Outcome.CANCELLED, "Somebody else has changed the slot.")


def closing_step(
    plan: Plan, progress: Progress, evidence: InstanceEvidence | None, now: datetime
) -> Step:
    """`next_step` once writes are off: begin nothing, and leave no slot half repaired."""
    if evidence and progress.phase != Phase.CHECKING and evidence.instance.metadata.uid == plan.uid:
        instance = evidence.instance
        if _halfway(plan, instance) and plan.found and booking_in(plan.found):
            # Finishing would need new reports, which a paused cluster does not give.
            undone = End(Outcome.REFUSED, f"{STOPPED} The booking was put back.")
            write = book(instance, plan.keys[0], plan.found)
            return Send(write, replace(progress, phase=Phase.VERIFYING), undone)
    step = next_step(plan, progress, evidence, now)
    begun = isinstance(step, End) or step.progress.phase == Phase.VERIFYING
    return step if begun else End(Outcome.FAILED, f"{STOPPED} Nothing was changed.")


def next_finalizer_step(
    plan: Plan, progress: Progress, metadata: Metadata | None, node_exists: bool
) -> Step:
    (node,) = plan.keys
    if metadata is None or (metadata.uid == plan.uid and node not in metadata.finalizers):
        return DONE
    if metadata.uid != plan.uid:
        return RECREATED
    if node_exists:
        return End(Outcome.REFUSED, f"Node {node} is back, and its agent can finish.")
    return Send(remove_finalizer(metadata, node), replace(progress, phase=Phase.WRITING), DONE)


def preview(plan: Plan, instance: Instance) -> list[Write]:
    """The writes, if nothing intervenes. The second will state the version that it reads."""
    first = _first_write(plan, instance)
    usage = {k: v for k, v in (instance.spec.device_usage | first.after).items() if v is not None}
    after = Instance(
        replace(instance.metadata, resource_version="(as read then)"),
        replace(instance.spec, device_usage=usage),
    )
    last = _last_write(plan, after) if _halfway(plan, after) else None
    return [first, last] if last else [first]


def _first_step(plan: Plan, progress: Progress, evidence: InstanceEvidence, now: datetime) -> Step:
    if against := objection(plan, evidence):
        if against.passing and now - progress.since < PATIENCE:
            return Wait(progress, against.why)
        return End(Outcome.REFUSED, against.why)
    return _await_reports(plan, progress, evidence) or Send(
        _first_write(plan, evidence.instance), replace(progress, phase=Phase.WRITING)
    )


def _second_step(plan: Plan, progress: Progress, evidence: InstanceEvidence, now: datetime) -> Step:
    instance = evidence.instance
    if plan.found and booking_in(plan.found):  # Only a booking can be reused unseen.
        if against := objection(plan, evidence):
            # From 0.13 on nobody can claim a blank slot, so there is time for a doubt to clear.
            blocked = instance.sparse and _all_are(plan, instance, "")
            if against.passing and blocked and now - progress.since < PATIENCE:
                return Wait(progress, against.why)
            undone = End(Outcome.REFUSED, f"{against.why} The booking was put back.")
            return Send(book(instance, plan.keys[0], plan.found), progress, undone)
        if waiting := _await_reports(plan, progress, evidence):
            return waiting
    last = _last_write(plan, instance)
    if last and now - progress.since < NOTICE:
        return Wait(progress, "Waiting for Akri's agents to see the blank.")
    return Send(last, progress, DONE) if last else DONE


def _await_reports(plan: Plan, progress: Progress, evidence: InstanceEvidence) -> Wait | None:
    """A fresh report may still be seconds old, and its agent may have stopped since."""
    heard = {name: evidence.node(name).heartbeat_at for name in plan.witnesses}
    late = [name for name, at in heard.items() if at is None or at <= progress.since]
    return Wait(progress, f"Waiting for a new report from {few(late)}.") if late else None


def _books_at_once(plan: Plan, instance: Instance) -> bool:
    """Whether one write does it all, with no blank in between."""
    return plan.action == Action.RESTORE or (plan.action == Action.REASSIGN and not instance.sparse)


def _first_write(plan: Plan, instance: Instance) -> Write:
    if _books_at_once(plan, instance):
        return book(instance, plan.keys[0], plan.wanted)
    return set_values(instance, plan.keys, None if plan.action == Action.REMOVE else "")


def _halfway(plan: Plan, instance: Instance) -> bool:
    """Whether the Instance is as the first write leaves it, in a plan that goes on from there."""
    if _books_at_once(plan, instance):
        return False
    return _all_are(plan, instance, None if plan.action == Action.REMOVE else "")


def _last_write(plan: Plan, instance: Instance) -> Write | None:
    if _all_are(plan, instance, _goal(plan, instance)):
        return None
    if plan.wanted:
        return book(instance, plan.keys[0], plan.wanted)
    return set_values(instance, plan.keys, None)


def _goal(plan: Plan, instance: Instance) -> str | None:
    return plan.wanted or (None if instance.sparse else "")


def _all_are(plan: Plan, instance: Instance, value: str | None) -> bool:
    return all(instance.spec.device_usage.get(slot) == value for slot in plan.keys)
