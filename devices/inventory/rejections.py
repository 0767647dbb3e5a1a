"""How a pod's status shows that a kubelet rejected it at admission."""

from datetime import timedelta

from devices.inventory.objects import Pod

REJECTED = "Pod was rejected: "
TOPOLOGY_ERROR = "TopologyAffinityError"
SMT_ERROR = "SMTAlignmentError"
UNEXPECTED_ERROR = "UnexpectedAdmissionError"
ALIGNMENT_ERRORS = (TOPOLOGY_ERROR, SMT_ERROR, UNEXPECTED_ERROR)
RATE_WINDOW = timedelta(minutes=5)  # refusals go on for as long as one is this recent


def was_rejected(pod: Pod) -> bool:
    status = pod.status
    if status.phase != "Failed" or not pod.spec.node_name:
        return False
    # Older kubelets give only the reason.
    by_reason = status.reason.startswith(("OutOf", *ALIGNMENT_ERRORS))
    return by_reason or status.message.startswith(REJECTED)
