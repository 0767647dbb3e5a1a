"""One workload on one node: what its kubelet would do."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from devices.inventory.dra import CLASS_PREFIX
from devices.inventory.objects import DEFAULT_SCHEDULER, PodSpec
from devices.inventory.rejections import UNEXPECTED_ERROR
from devices.manifests.networks import Definitions, network_warnings
from devices.manifests.workloads import Manifest
from devices.scheduler.slots import SharedSlots
from devices.scheduler.spread import required_spreads
from devices.scheduler.terms import required_terms
from devices.text.wording import sentence
from devices.topology import REFUSED, UNKNOWN, VERDICTS, Snapshot, Verdict, admit, explain
from devices.topology.demand import demand_of
from devices.topology.verdict import NOT_NOW, cannot_judge


def judge(
    snapshot: Snapshot,
    roles: Sequence[Manifest],
    *,
    remedies: bool = True,
    by_dra: Collection[str] = (),
    slots: SharedSlots | None = None,
    networks: Definitions = tuple,
) -> Verdict:
    """The worst verdict on one pod of any of its roles. DeviceClasses serve `by_dra`."""
    judged = [
        (role, _booking(_judge(snapshot, role, remedies, by_dra), snapshot, role, slots))
        for role in roles
        if role.replicas
    ]
    role, worst = max(judged, key=lambda pair: VERDICTS.index(pair[1].verdict))
    unattached = (text for each, _ in judged for text in network_warnings(each, networks))
    worst = replace(worst, warnings=(*worst.warnings, *dict.fromkeys(unattached)))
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


def _booking(
    verdict: Verdict, snapshot: Snapshot, manifest: Manifest, slots: SharedSlots | None
) -> Verdict:
    """Akri has the last word, on slots that the kubelet takes for free."""
    if slots is None or verdict.verdict == REFUSED:
        return verdict
    wanted = slots.among(demand_of(manifest.pod.spec).requests)
    reason, _ = slots.book(snapshot.node.metadata.name, wanted)
    if reason is None or (verdict.verdict == UNKNOWN and not reason.sure):
        return verdict
    if not reason.sure:
        return Verdict(UNKNOWN, "", cannot_judge(reason.text), warnings=verdict.warnings)
    refused = Verdict(REFUSED, UNEXPECTED_ERROR, sentence(reason.text), outlook=NOT_NOW)
    return replace(refused, warnings=verdict.warnings).advising(())


def _schedulers_rules(spec: PodSpec) -> list[str]:
    present = {
        "pod affinity": required_terms(spec, "podAffinity"),
        "pod anti-affinity": required_terms(spec, "podAntiAffinity"),
        "topology spread constraints": required_spreads(spec),
        "persistent volumes": any(volume.persistent for volume in spec.volumes),
        "its own rules": spec.scheduler_name not in ("", DEFAULT_SCHEDULER),
    }
    return [name for name, found in present.items() if found]
