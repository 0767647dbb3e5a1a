"""One workload on one node: what its kubelet would do."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from devices.inventory.dra import CLASS_PREFIX
from devices.inventory.objects import DEFAULT_SCHEDULER, PodSpec
from devices.manifests.workloads import Manifest
from devices.scheduler.spread import required_spreads
from devices.scheduler.terms import required_terms
from devices.topology import VERDICTS, Snapshot, Verdict, admit, explain


def judge(
    snapshot: Snapshot,
    roles: Sequence[Manifest],
    *,
    remedies: bool = True,
    by_dra: Collection[str] = (),
) -> Verdict:
    """The worst verdict on one pod of any of its roles. DeviceClasses serve `by_dra`."""
    judged = [(role, _judge(snapshot, role, remedies, by_dra)) for role in roles if role.replicas]
    role, worst = max(judged, key=lambda pair: VERDICTS.index(pair[1].verdict))
    return replace(worst, summary=f"{role.role}: {worst.summary}") if len(judged) > 1 else worst


def _judge(
    snapshot: Snapshot, manifest: Manifest, remedies: bool, by_dra: Collection[str]
) -> Verdict:
    spec, allocatable = manifest.pod.spec, dict(snapshot.allocatable)
    unplugged = [name for name, n in spec.requests().items() if n and not allocatable.get(name)]
    served = [name for name in unplugged if name in by_dra or name.startswith(CLASS_PREFIX)]
    beyond_the_node = {
        "DRA resource claims": spec.resource_claims,
        f"the DRA devices behind {' and '.join(served)}": served,
        "the RuntimeClass's overhead and node selector": spec.runtime_class_name
        and not (spec.overhead or manifest.created),
    }
    unmodelled = [name for name, found in beyond_the_node.items() if found]
    verdict = explain(admit(snapshot, manifest.pod), remedies=remedies)
    return verdict.doubting((*unmodelled, *manifest.unmodelled)).noting(_schedulers_rules(spec))


def _schedulers_rules(spec: PodSpec) -> list[str]:
    present = {
        "pod affinity": required_terms(spec, "podAffinity"),
        "pod anti-affinity": required_terms(spec, "podAntiAffinity"),
        "topology spread constraints": required_spreads(spec),
        "persistent volumes": any(volume.persistent for volume in spec.volumes),
        "its own rules": spec.scheduler_name not in ("", DEFAULT_SCHEDULER),
    }
    return [name for name, found in present.items() if found]
