"""A refusal that has happened: the node as it stood then, and whether the engine concurs."""

from collections.abc import Sequence

from msgspec.structs import replace

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.rejections import (
    ALIGNMENT_ERRORS,
    DEVICE_LOST,
    UNEXPECTED_ERROR,
    plugin_was_away,
    refused_by_plugin,
)
from devices.text.wording import listing
from devices.topology.admission import (
    ADMITTED,
    REFUSED,
    UNKNOWN,
    Admission,
    admit,
    observed,
    recovered,
    without,
)
from devices.topology.explanation import all_unhealthy, explain, outlook
from devices.topology.verdict import NEVER, NOT_NOW, Verdict

_MODELLED = (*ALIGNMENT_ERRORS, "OutOf", "NodeAffinity", "NodePorts", "TaintToleration", "Evicted")


def replay(facts: NodeFacts, pod: Pod, departed: Sequence[Pod] = ()) -> Admission:
    """Judge a refused pod again, without the pods that came after it.

    `departed` pods left at about the same time, so they are put back if that explains it.
    """

    def attempt(pods: Sequence[Pod]) -> Admission:
        snapshot = observed(NodeFacts.join(facts.node, facts.report, facts.fresh, pods))
        later = [tenant for tenant in snapshot.tenants if tenant.pod and _after(tenant.pod, pod)]
        return admit(without(snapshot, later) if later else snapshot, pod)

    admission = attempt(facts.pods)
    if departed and agrees(admission, pod) is False:
        present = (
            replace(p, metadata=replace(p.metadata, deletion_timestamp=None)) for p in departed
        )
        earlier = attempt([*facts.pods, *present])
        return earlier if agrees(earlier, pod) else admission
    return admission


def agrees(admission: Admission, pod: Pod) -> bool | None:
    """None if the verdict is not definite, or the kubelet's reason is not modelled."""
    if admission.verdict not in (ADMITTED, REFUSED) or not pod.status.reason.startswith(_MODELLED):
        return None
    if any(failure.reason == pod.status.reason for failure in admission.failures):
        return True
    return None if _interrupted(pod) or refused_by_plugin(pod) else False


def can_never_fit(admission: Admission) -> bool:
    """That holds whatever the node's state was at the time."""
    return admission.verdict == REFUSED and outlook(admission) == NEVER


def awaits_plugin(admission: Admission) -> bool:
    """Whether only time can tell a plugin's restart from the failure of all its devices."""
    return _interrupted(admission.pod) and bool(all_unhealthy(admission))


def explain_refusal(admission: Admission, *, remedies: bool) -> Verdict:
    """As `explain`, but for a pod that met a stopped plugin, of which the node may show no sign."""
    pod, away = admission.pod, all_unhealthy(admission)
    if not _interrupted(pod) or admission.verdict == UNKNOWN:
        return explain(admission, remedies=remedies)
    if can_never_fit(admission):  # Then the plugin is beside the point.
        return explain(admit(recovered(admission.snapshot, away), pod), remedies=remedies)
    asked = [name for name, _ in admission.demand.whole.devices]
    named = [name for name in asked if f" {name}," in f"{pod.status.message},"]
    devices = listing(away or named or asked, "or")
    recreate = "delete the pod, and create it again if no controller does"
    if away:
        summary = f"No {devices} is healthy: its plugin has stopped, or every device has failed."
        advice = f"Check the plugin on this node. Once it is back, {recreate}."
    elif DEVICE_LOST in pod.status.message:
        summary = f"The kubelet restarted, and a {devices} that the pod had was unhealthy."
        advice = f"To get another device, {recreate}."
    else:
        summary = (
            f"The plugin for {devices} was away when the pod arrived, as happens while it or the "
            "kubelet restarts. It is back."
        )
        advice = f"A kubelet never tries a pod again, so {recreate}."
    message = pod.status.message
    return Verdict(REFUSED, UNEXPECTED_ERROR, summary, (), message, NOT_NOW, advice)


def _interrupted(pod: Pod) -> bool:
    """Akri also calls a slot unhealthy while another node has it."""
    message = pod.status.message
    if RESOURCE_PREFIX in message:
        return False
    return plugin_was_away(pod) or (
        pod.status.reason == UNEXPECTED_ERROR and DEVICE_LOST in message
    )


def _after(other: Pod, refused: Pod) -> bool:
    """The kubelet stamps a start time on each pod that it admits or refuses, to the second."""
    if other.status.start_time and refused.status.start_time:
        return other.status.start_time > refused.status.start_time
    created, cutoff = other.metadata.creation_timestamp, refused.metadata.creation_timestamp
    return bool(other.status.phase == "Pending" and created and cutoff and created > cutoff)
