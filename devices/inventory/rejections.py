"""How a pod's status shows that a kubelet rejected it at admission."""

import re
from datetime import timedelta

from devices.inventory.objects import Pod

REJECTED = "Pod was rejected: "
TOPOLOGY_ERROR = "TopologyAffinityError"
SMT_ERROR = "SMTAlignmentError"
UNEXPECTED_ERROR = "UnexpectedAdmissionError"
ALIGNMENT_ERRORS = (TOPOLOGY_ERROR, SMT_ERROR, UNEXPECTED_ERROR)
RATE_WINDOW = timedelta(minutes=5)  # refusals go on for as long as one is this recent

# The kubelet calls all of a plugin's devices unhealthy from when either of the two stops until the
# plugin has registered again. Before it notices, its calls find nobody.
_PLUGIN_AWAY = re.compile(
    "no healthy devices present|cannot allocate unregistered device|[Uu]nknown Device Plugin"
    "|rpc error: code = (Unavailable|Canceled)|endpoint .{0,300} has been stopped"
)
DEVICE_LOST = "previously allocated devices are no longer healthy"


def was_rejected(pod: Pod) -> bool:
    status = pod.status
    if status.phase != "Failed" or not pod.spec.node_name:
        return False
    # Older kubelets give only the reason.
    by_reason = status.reason.startswith(("OutOf", *ALIGNMENT_ERRORS))
    return by_reason or status.message.startswith(REJECTED)


def plugin_was_away(pod: Pod) -> bool:
    return pod.status.reason == UNEXPECTED_ERROR and bool(_PLUGIN_AWAY.search(pod.status.message))


def is_plugin_error(message: str) -> bool:
    """Whether a device plugin itself answered the kubelet with this."""
    return "rpc error" in message and not _PLUGIN_AWAY.search(message)


def refused_by_plugin(pod: Pod) -> bool:
    return pod.status.reason == UNEXPECTED_ERROR and is_plugin_error(pod.status.message)


def needs_recreating(message: str) -> bool:
    """Whether the kubelet's message blames a moment that has passed, or will."""
    return bool(_PLUGIN_AWAY.search(message)) or DEVICE_LOST in message
