"""The patch that puts a binding into effect, and the writes that bring an object to it."""

from copy import deepcopy

import msgspec

from devices.bindings.rules import roles
from devices.bindings.rules.controller import API_VERSIONS, REPLACED, Controller, Replaced
from devices.bindings.rules.fields import Fields, Json, Path, nest, spelled
from devices.bindings.rules.intent import MARK, Intent
from devices.bindings.rules.placement import REQUIRED, placement
from devices.inventory.base import Value

STRATEGIES: dict[str, Path] = {
    "Deployment": ("spec", "strategy"),
    "DaemonSet": ("spec", "updateStrategy"),
}
NO_SURGE = ("maxSurge", "maxUnavailable")
DEFAULT_SURGE = {"Deployment": "25%", "DaemonSet": 0}
NONE = (0, "0%")
NULL = msgspec.Raw(b"null")  # `nest` would take None as leaving the field out


class Plan(Value, frozen=True):
    """First give back, as their managers, the values that we no longer need. Then apply."""

    given_back: list[Replaced]
    applied: Json
    borrowed: list[Replaced]  # newly taken from others, as the preview announces
    conflicts: list[Replaced]  # newly taken from others, which needs consent


def essentials(intent: Intent, controller: Controller) -> Fields:
    """What a template must have for the binding to be in effect."""
    fields: Fields = {(*controller.template, "metadata", "annotations", MARK): intent.mark.encode()}
    for choice in intent.choices:
        fields |= roles.essentials(choice, intent, controller)
    return fields | placement(intent.mark, controller)


def compile_patch(intent: Intent, controller: Controller, *, spare_slots: bool) -> Fields:
    """`spare_slots` says whether a further pod could start while all the old ones still run."""
    fields = essentials(intent, controller)
    for choice in intent.choices:
        fields |= roles.hints(choice, intent, controller)
    return fields if spare_slots else fields | _rollout(controller)


def _rollout(controller: Controller) -> Fields:
    """Stop an old pod first. Otherwise the new one waits for its device, and it for the new one.

    Unlike Recreate, this leaves the rest of a fleet's replicas running.
    """
    strategy = STRATEGIES.get(controller.kind)
    if strategy is None or controller.at(*strategy, "type") not in (None, "RollingUpdate"):
        return {}
    surge, unavailable = ((*strategy, "rollingUpdate", key) for key in NO_SURGE)
    original = controller.original(*surge)
    # If an earlier export is what set it, the next one must still say so.
    exported = controller.exported and controller.kind == "Deployment"
    if (DEFAULT_SURGE[controller.kind] if original is None else original) in NONE and not exported:
        return {}
    return {surge: 0, unavailable: 1}


def document(controller: Controller, fields: Fields) -> Json:
    """As a strategic merge patch, or a configuration to apply."""
    named = {"name": controller.name, "namespace": controller.namespace}
    head = {"apiVersion": API_VERSIONS[controller.kind], "kind": controller.kind, "metadata": named}
    return nest(fields, head)


def removals(controller: Controller, fields: Fields) -> Fields:
    """What a strategic merge patch must add to `fields`, to take the last revision out."""
    gone: Fields = {}
    for path in sorted(controller.ours):
        if path[: len(controller.template)] != controller.template or path[-1] == "name":
            continue
        if path[-2] == "requests" and (*path[:-2], "limits", path[-1]) in fields:
            continue
        if path not in fields and path[-3] in ("env", "resourceClaims"):
            gone[(*path[:-1], "$patch")] = "delete"
        elif path not in fields:
            gone[path] = controller.original(*path) or NULL
        elif path[-1] == "nodeSelector":  # Such a patch merges maps.
            gone[path] = dict.fromkeys(controller.at(*path), None) | fields[path]
    for container in controller.containers.values():
        claims = (*container, "resources", "claims")  # Such a patch replaces this list whole.
        had = controller.at(*claims) or []
        kept = [each for each in had if (*claims, each["name"], "name") not in controller.ours]
        if kept != had and not any(path[:-2] == claims for path in fields):
            gone[claims] = kept or NULL
    return gone


def plan(controller: Controller, fields: Fields) -> Plan:
    """With no fields, it removes all that Slotboard has added."""
    kept = [each for path, each in controller.replaced.items() if path in fields]
    given_back = [each for path, each in controller.replaced.items() if path not in fields]
    taken = [
        Replaced(path, controller.at(*path), controller.manager_of(path))
        for path in controller.lacks(fields)
        if path not in controller.ours and controller.at(*path) is not None
    ]
    # A value that nobody owns is a default, and comes back by itself.
    noted = sorted((each for each in kept + taken if each.manager), key=lambda each: each.path)
    note = {REPLACED: msgspec.json.encode(noted).decode()} if noted else {}
    return Plan(
        given_back=given_back,
        applied=document(controller, fields | note),
        borrowed=[each for each in taken if _may_borrow(each.path)],
        conflicts=[each for each in taken if not _may_borrow(each.path)],
    )


def _may_borrow(path: Path) -> bool:
    return path[-1] in NO_SURGE or path[-len(REQUIRED) :] == REQUIRED


def worded(taken: list[Replaced]) -> str:
    """Without the values, which may be secret."""
    return "; ".join(f"{spelled(e.path)} is set by {e.manager or 'default'}" for e in taken)


def patched(controller: Controller, fields: Fields) -> Controller:
    """The object as it would be afterwards, as far as placing its pods goes."""
    undone = {path: controller.original(*path) for path in controller.ours if path[-1] != "name"}
    return Controller(nest(undone | fields, deepcopy(controller.whole)), controller.inferred)
