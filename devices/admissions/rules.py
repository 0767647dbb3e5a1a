"""One manifest on one node: what its kubelet would do."""

from devices.manifests.workloads import Manifest
from devices.scheduler import unmodelled
from devices.topology import Snapshot, Verdict, admit, explain


def judge(snapshot: Snapshot, manifest: Manifest, *, remedies: bool = True) -> Verdict:
    verdict = explain(admit(snapshot, manifest.pod), remedies=remedies)
    # A kubelet starts no pod whose claims its node cannot serve. The other rules it never sees.
    found = unmodelled.of_pod(manifest.pod.spec)
    claims = [name for name in found if name == unmodelled.DRA_CLAIMS]
    schedulers = [name for name in found if name != unmodelled.DRA_CLAIMS]
    return verdict.doubting((*claims, *manifest.unmodelled)).noting(schedulers)
