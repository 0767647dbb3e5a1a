"""The narrowest way to keep new pods off a device. Neither way evicts anything."""

import shlex
from typing import Any, NamedTuple

from devices.inventory.dra import GROUP
from devices.repairs.rules.plans import MANAGER

CORDON, TAINT = "cordon", "taint"
TAINT_KEY = "slotboard.dev/out-of-service"
RULE_PREFIX = "slotboard-out-of-service-"
# A node has one such annotation for each record that wants it cordoned.
CORDONED_FOR = f"{TAINT_KEY}."

Json = dict[str, Any]


def rule_name(record_id: str) -> str:
    return RULE_PREFIX + record_id


def taint_rule(record_id: str, key: str, version: str) -> Json:
    """`key` is the device's: `driver/pool/name`, where only the pool may have slashes."""
    driver, _, rest = key.partition("/")
    pool, _, device = rest.rpartition("/")
    return {
        "apiVersion": f"{GROUP}/{version}",
        "kind": "DeviceTaintRule",
        "metadata": {"name": rule_name(record_id)},
        "spec": {
            "deviceSelector": {"driver": driver, "pool": pool, "device": device},
            "taint": {"key": TAINT_KEY, "effect": "NoSchedule"},
        },
    }


class Commands(NamedTuple):
    apply: str
    undo: str


def commands(kind: str, record_id: str, node: str) -> Commands:
    """To do it by hand. A taint's rule is read from the file that its page offers."""
    if kind == CORDON:
        return Commands(_kubectl("cordon", node), _kubectl("uncordon", node))
    name = rule_name(record_id)
    return Commands(
        _kubectl("apply", "-f", f"{name}.yaml"), _kubectl("delete", "devicetaintrule", name)
    )


def _kubectl(*words: str) -> str:
    return shlex.join(("kubectl", *words))


def cordon_patch(node: Json, record_id: str, device: str) -> Json | None:
    """None if somebody else has cordoned the node: that is not ours to undo later."""
    if node.get("spec", {}).get("unschedulable") and not _cordon_is_ours(node):
        return None
    return _patch(node, record_id, device) | {"spec": {"unschedulable": True}}


def uncordon_patch(node: Json, record_id: str) -> Json | None:
    """The cordon stays while another device needs it, or if somebody has cordoned it anew."""
    marks = _marks(node)
    if CORDONED_FOR + record_id not in marks:
        return None
    last = len(marks) == 1 and _cordon_is_ours(node)
    return _patch(node, record_id, None) | ({"spec": {"unschedulable": None}} if last else {})


def _patch(node: Json, record_id: str, value: str | None) -> Json:
    version = node["metadata"]["resourceVersion"]
    return {
        "metadata": {"resourceVersion": version, "annotations": {CORDONED_FOR + record_id: value}}
    }


def _marks(node: Json) -> list[str]:
    return [
        name for name in node["metadata"].get("annotations", {}) if name.startswith(CORDONED_FOR)
    ]


def _cordon_is_ours(node: Json) -> bool:
    owners = {
        entry.get("manager")
        for entry in node["metadata"].get("managedFields", ())
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    return bool(_marks(node)) and owners <= {MANAGER}
