"""Policies that narrow the rights with which Slotboard keeps pods off a device."""

from controlplane.manifests.objects import Manifest, restriction
from devices.health.rules.guards import CORDONED_FOR, TAINT_KEY
from devices.inventory.dra import GROUP

_NODES = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "resources": ["nodes"],
    "operations": ["UPDATE"],
}
_RULES = {
    "apiGroups": [GROUP],
    "apiVersions": ["*"],
    "resources": ["devicetaintrules"],
    "operations": ["CREATE", "DELETE"],
}
_KEPT = {
    "metadata": ("labels", "ownerReferences", "finalizers"),
    "spec": ("taints", "providerID", "podCIDRs"),
}


def guards_only(name: str, component: str, account: str) -> list[Manifest]:
    """RBAC alone would let the account relabel nodes, or evict pods with a taint."""
    same = [f"object.?{p}.?{f} == oldObject.?{p}.?{f}" for p, own in _KEPT.items() for f in own]
    new, old = "object.metadata.?annotations", "oldObject.metadata.?annotations"
    unchanged = f"k.startsWith('{CORDONED_FOR}') || {new}[?k] == {old}[?k]"
    same += [f"{each}.orValue({{}}).all(k, {unchanged})" for each in (new, old)]
    taint = "(object != null ? object : oldObject).spec.taint"
    ours = f"{taint}.key == '{TAINT_KEY}' && {taint}.effect == 'NoSchedule'"
    cordons = "Slotboard may only cordon and uncordon nodes."
    taints = "Slotboard may only create and delete its own taint, which evicts nothing."
    return [
        *restriction(f"{name}-cordons", component, account, [_NODES], " && ".join(same), cordons),
        *restriction(f"{name}-taints", component, account, [_RULES], ours, taints),
    ]
