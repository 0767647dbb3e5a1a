"""A refusal that has happened: the node as it stood then, and whether the engine concurs."""

from collections.abc import Sequence

from msgspec.structs import replace

from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.rejections import ALIGNMENT_ERRORS
from devices.topology.admission import ADMITTED, REFUSED, Admission, admit, observed, without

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
    return any(failure.reason == pod.status.reason for failure in admission.failures)


def _after(other: Pod, refused: Pod) -> bool:
    """The kubelet stamps a start time on each pod that it admits or refuses, to the second."""
    if other.status.start_time and refused.status.start_time:
        return other.status.start_time > refused.status.start_time
    created, cutoff = other.metadata.creation_timestamp, refused.metadata.creation_timestamp
    return bool(other.status.phase == "Pending" and created and cutoff and created > cutoff)
