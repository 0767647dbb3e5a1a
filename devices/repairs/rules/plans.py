"""Repairs as data, and the exact requests that carry them out.

Every request states the resource version that was read, because a slot that was claimed afresh can
have the very same value.
"""

from enum import StrEnum
from typing import Any

from devices.inventory.akri import Instance, booking_in
from devices.inventory.base import Value
from devices.inventory.objects import Metadata

MANAGER = "slotboard"
JSON_PATCH = "application/json-patch+json"
APPLY = "application/apply-patch+yaml"


class Action(StrEnum):
    FREE = "free"
    RESTORE = "restore"
    REASSIGN = "reassign"
    REMOVE = "remove"  # a key that is blank already, or that must never be
    REFRESH = "refresh"  # show agents a release that they missed
    UNFINALIZE = "unfinalize"


class Plan(Value, frozen=True, kw_only=True):
    action: Action
    plural: str = "instances"
    namespace: str
    name: str
    uid: str
    keys: tuple[str, ...]  # slots, or a finalizer
    found: str | None = None  # their value in `deviceUsage`; None if they are absent
    wanted: str = ""  # the booking to end with
    witnesses: tuple[str, ...] = ()  # nodes that must be heard from anew

    @property
    def path(self) -> str:
        return f"/apis/akri.sh/v0/namespaces/{self.namespace}/{self.plural}/{self.name}"


class Write(Value, frozen=True):
    """One PATCH of a plan's object. `before` and `after` are for the audit log."""

    verb: str
    purpose: str
    content_type: str
    params: dict[str, str | bool]
    body: Any
    before: dict[str, Any]
    after: dict[str, Any]


def plan_for(action: Action, metadata: Metadata, *keys: str, **details: Any) -> Plan:
    details |= {"namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid}
    return Plan(action=action, keys=keys, **details)


def set_values(instance: Instance, slots: tuple[str, ...], value: str | None) -> Write:
    """A JSON Patch. None removes the keys."""
    usage = instance.spec.device_usage
    operations: list[dict[str, Any]] = []
    for slot in slots:
        path = "/spec/deviceUsage/" + slot.replace("~", "~0").replace("/", "~1")
        if slot in usage:
            operations.append({"op": "test", "path": path, "value": usage[slot]})
        if value is None:
            operations.append({"op": "remove", "path": path})
        else:
            change = "replace" if slot in usage else "add"
            operations.append({"op": change, "path": path, "value": value})
    if value is None:
        verb, purpose = "remove", "Remove the key, so that Akri's agents can claim the slot."
    elif value:
        verb, purpose = "book", f"Book the slot as {value}."
    elif instance.sparse:
        verb, purpose = "blank", "Empty the slot first: Akri's agents do not notice a removal."
    else:
        verb, purpose = "blank", "Blank the slot, which frees it."
    before, after = {slot: usage.get(slot) for slot in slots}, dict.fromkeys(slots, value)
    return _json_patch(verb, purpose, instance.metadata, operations, before, after)


def book(instance: Instance, slot: str, value: str) -> Write:
    """Record a booking in such a way that the node's own agent can release it."""
    booking = booking_in(value)
    if not instance.sparse or booking is None:
        return set_values(instance, (slot,), value)
    manager, usage, metadata = f"dp-{booking.node}", instance.spec.device_usage, instance.metadata
    # An apply deletes whatever its manager owned and now leaves out.
    owned = {
        key: usage[key]
        for entry in metadata.managed_fields
        if (entry.manager, entry.operation) == (manager, "Apply")
        for key in sorted(entry.slots & usage.keys())
    }
    params: dict[str, str | bool] = {"fieldManager": manager}
    if slot in usage:
        # Removing the blank first would offer a slot in use to every node. All other keys keep
        # their values, and the version is pinned, so this takes over nothing else.
        params["force"] = True
    body = {
        "apiVersion": "akri.sh/v0",
        "kind": "Instance",
        "metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version},
        "spec": {"deviceUsage": owned | {slot: value}},
    }
    purpose = f"Book the slot as {value}, in the name of that node's agent."
    return Write("book", purpose, APPLY, params, body, {slot: usage.get(slot)}, {slot: value})


def remove_finalizer(metadata: Metadata, finalizer: str) -> Write:
    path = f"/metadata/finalizers/{metadata.finalizers.index(finalizer)}"
    operations = [{"op": "test", "path": path, "value": finalizer}, {"op": "remove", "path": path}]
    before = {"finalizers": list(metadata.finalizers)}
    after = {"finalizers": [each for each in metadata.finalizers if each != finalizer]}
    purpose = f"Remove the finalizer of the deleted node {finalizer}."
    return _json_patch("unfinalize", purpose, metadata, operations, before, after)


def _json_patch(
    verb: str,
    purpose: str,
    metadata: Metadata,
    operations: list[dict[str, Any]],
    before: dict[str, Any],
    after: dict[str, Any],
) -> Write:
    guard = {
        "op": "replace",
        "path": "/metadata/resourceVersion",
        "value": metadata.resource_version,
    }
    body = [guard, *operations]
    return Write(verb, purpose, JSON_PATCH, {"fieldManager": MANAGER}, body, before, after)
