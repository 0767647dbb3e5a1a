"""The admission engine: what a kubelet will do with a pod, and why. Pure functions, no I/O.

snapshot = snapshot_of(node, report, pods)
admission = admit(snapshot, pod)
explain(admission), admit(admission.after, next_pod)
"""

from devices.topology.admission import (
    ADMITTED,
    REFUSED,
    UNCERTAIN,
    UNKNOWN,
    VERDICTS,
    Admission,
    admit,
    observed,
    snapshot_of,
    without,
)
from devices.topology.estimates import estimated
from devices.topology.explanation import explain, summarise
from devices.topology.snapshot import Snapshot, Tenant
from devices.topology.stranded import Locator, largest_request, stranded
from devices.topology.verdict import Verdict

__all__ = [
    "ADMITTED",
    "REFUSED",
    "UNCERTAIN",
    "UNKNOWN",
    "VERDICTS",
    "Admission",
    "Locator",
    "Snapshot",
    "Tenant",
    "Verdict",
    "admit",
    "estimated",
    "explain",
    "largest_request",
    "observed",
    "snapshot_of",
    "stranded",
    "summarise",
    "without",
]
