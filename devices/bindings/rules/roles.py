"""What each kind of role adds to a pod: a request for the device, and the means to open it."""

from collections.abc import Callable

from devices.bindings.rules.controller import Controller
from devices.bindings.rules.fields import Fields, Path
from devices.bindings.rules.intent import Choice, Intent, RoleKind
from devices.bindings.rules.pins import template_name
from devices.inventory.quantity import amounts
from devices.text.redaction import REDACTED

# The property that says where a device is, for each of Akri's own handlers.
ADDRESSES = (
    "UDEV_DEVNODE",
    "ONVIF_DEVICE_SERVICE_URL",
    "OPCUA_DISCOVERY_URL",
    "DEBUG_ECHO_DESCRIPTION",
)
HINTS = ("_SUFFIX", "_VAR", "_MARKER")

Request = Callable[[Choice, Intent, Controller], Fields]


def _container(intent: Intent, controller: Controller) -> Path:
    return controller.containers[intent.workload.container]


def _limit(choice: Choice, intent: Intent, controller: Controller) -> Fields:
    """One for each role of this resource, unless the container asks for as many already."""
    path = (*_container(intent, controller), "resources", "limits", choice.resource)
    count = sum(other.resource == choice.resource for other in intent.choices)
    asked = amounts({choice.resource: controller.original(*path) or "0"})
    # Akri's limit is stated even so, since an earlier export may be what asks for it.
    enough = asked.get(choice.resource, 0) >= count + (choice.kind != RoleKind.PLUGIN)
    return {} if enough else {path: str(count)}


def claim_name(role: str) -> str:
    return role.lower().replace("_", "-") + "-device"


def _claim(choice: Choice, intent: Intent, controller: Controller) -> Fields:
    assert choice.pin
    name = claim_name(choice.role)
    entry = (*controller.template, "spec", "resourceClaims", name)
    return {
        (*entry, "resourceClaimTemplateName"): template_name(intent, choice.pin),
        (*_container(intent, controller), "resources", "claims", name, "name"): name,
    }


REQUESTS: dict[RoleKind, Request] = {
    RoleKind.AKRI: _limit,
    RoleKind.CONFIGURATION: _limit,
    RoleKind.DRA: _claim,
    RoleKind.PLUGIN: _limit,
}


def essentials(choice: Choice, intent: Intent, controller: Controller) -> Fields:
    """The fields without which the role is not in effect."""
    name = (*_container(intent, controller), "env", choice.variable, "value")
    return {name: choice.name} | REQUESTS[choice.kind](choice, intent, controller)


def hints(choice: Choice, intent: Intent, controller: Controller) -> Fields:
    """Variables that lead to Akri's own.

    They give names and not values, which would go stale: `$(...)` does not see a device's
    variables from within `env`.
    """
    found = {}
    if choice.kind == RoleKind.AKRI:
        found["_SUFFIX"] = suffix = choice.name.rpartition("-")[2].upper()
        if address := next((key for key in ADDRESSES if key in choice.properties), None):
            found["_VAR"] = f"{address}_{suffix}"
    elif marker := marker_of(choice, intent):
        found["_MARKER"] = marker
    env = (*_container(intent, controller), "env")
    return {(*env, choice.variable + ending, "value"): value for ending, value in found.items()}


def marker_of(choice: Choice, intent: Intent) -> str:
    """`KEY=value` for a property of a Configuration that no other role's device has."""
    others = [other.properties for other in intent.choices if other.role != choice.role]
    for key, value in sorted(choice.properties.items()):
        if choice.kind != RoleKind.CONFIGURATION or REDACTED in value or "$" in value:
            continue
        if all(theirs.get(key) != value for theirs in others):
            return f"{key}={value}"
    return ""
