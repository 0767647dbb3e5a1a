"""What lies behind the scheduler's "Insufficient", one resource at a time."""

from collections.abc import Iterable, Sequence

from devices.inventory import dra
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Node
from devices.inventory.quantity import is_extended
from devices.scheduler import reasons
from devices.scheduler.candidate import Candidate, Judgement, unhealthy
from devices.scheduler.quota import shown
from devices.simulations.rules.results import check_of
from devices.text.wording import few, portion, several
from devices.waiting.rules import remedies
from devices.waiting.rules.diagnosis import Diagnosis, Stage
from devices.waiting.rules.surroundings import Surroundings

# By a resource's vendor, the labels with which discovery tools and clouds mark its GPUs' nodes.
GPU_LABELS = {
    "nvidia.com": (
        "nvidia.com/gpu.present",
        "nvidia.com/gpu.product",
        "feature.node.kubernetes.io/pci-10de.present",
        "feature.node.kubernetes.io/pci-0300_10de.present",
        "feature.node.kubernetes.io/pci-0302_10de.present",
        "cloud.google.com/gke-accelerator",
        "k8s.amazonaws.com/accelerator",
        "kubernetes.azure.com/accelerator",
    ),
    "amd.com": ("feature.node.kubernetes.io/amd-gpu", "amd.com/gpu.product-name"),
    "gpu.intel.com": ("intel.feature.node.kubernetes.io/gpu",),
}


def diagnose(
    around: Surroundings, candidate: Candidate, judgements: Sequence[Judgement], *, at_all: bool
) -> Diagnosis | None:
    """For the first resource, devices first, of which no allowed node has enough free or at all."""
    fleet, requests = around.fleet, candidate.pod.spec.requests()
    allowed = [each.node for each in judgements if check_of(each) != reasons.CONSTRAINTS]
    for resource in sorted(requests, key=lambda name: not is_extended(name)):
        wanted = requests[resource]
        if not wanted or resource in candidate.by_dra:
            continue
        offering = {name for name in fleet.nodes if _has(around, name, resource)}
        if not offering:
            return _not_offered(around, candidate, resource)
        if offering.isdisjoint(allowed):
            none = f"No node that it may use offers {resource}"
            renamed = _renamed(around, candidate, resource, allowed, none)
            return renamed or _ruled_out(judgements, offering, resource)
        allowed = [name for name in allowed if name in offering]
        supply = {
            name: fleet.load(name).allocatable.get(resource, 0)
            if at_all
            else fleet.free(resource, [name])
            for name in allowed
        }
        enough = [name for name in allowed if supply[name] >= wanted]
        if not enough:
            return _short(around, candidate, resource, allowed)
        allowed = enough
    return None


def _node(around: Surroundings, name: str) -> Node:
    return around.fleet.nodes[name].node


def _has(around: Surroundings, name: str, resource: str) -> bool:
    healthy = around.fleet.load(name).allocatable.get(resource)
    return bool(healthy or unhealthy(_node(around, name), resource))


def _not_offered(around: Surroundings, candidate: Candidate, resource: str) -> Diagnosis:
    fleet, none = around.fleet, f"No node offers {resource}"
    if resource.startswith(RESOURCE_PREFIX):
        return _not_offered_by_akri(around, resource)
    vendor = resource.partition("/")[0]
    if renamed := _renamed(around, candidate, resource, fleet.nodes, none):
        return renamed
    classes = sorted(name for _, name in fleet.cluster.objects(dra.DeviceClass) or ())
    if is_extended(resource) and (classes := [c for c in classes if c.endswith(f".{vendor}")]):
        text = f"{none}; its vendor's devices are offered through DRA, as {few(classes)}."
        step = "Ask for the device with a ResourceClaimTemplate."
        return Diagnosis(Stage.SCHEDULER, "renamed", text, next_step=step)
    labels = GPU_LABELS.get(vendor, ())
    bare = tuple(
        name
        for name, info in fleet.nodes.items()
        if any(info.node.metadata.labels.get(key, "false") != "false" for key in labels)
    )
    if bare:
        has = "has" if len(bare) == 1 else "have"
        text = f"{none}, and {several(len(bare), 'GPU node')} {has} no device plugin: {few(bare)}."
        step = "Install the device plugin there, or read the log of its pods."
        return Diagnosis(Stage.SCHEDULER, "no_plugin", text, next_step=step, nodes=bare)
    step = "Check the name, and that its device plugin runs." if is_extended(resource) else ""
    return Diagnosis(Stage.SCHEDULER, "not_offered", f"{none}.", next_step=step)


def _renamed(
    around: Surroundings, candidate: Candidate, resource: str, nodes: Iterable[str], none: str
) -> Diagnosis | None:
    loads = map(around.fleet.load, nodes)
    offered = {name for load in loads for name, count in load.allocatable.items() if count}
    if not (others := sorted(name for name in offered if _same_hardware(resource, name))):
        return None
    profiles = "the MIG profiles " if all("/mig-" in name for name in others) else ""
    text = f"{none}; it is offered as {profiles}{few(others)}."
    changes = remedies.renames(candidate, resource, others)
    return Diagnosis(Stage.SCHEDULER, "renamed", text, remedies=changes)


def _same_hardware(wanted: str, offered: str) -> bool:
    """A plugin renames a GPU that it shares, and offers one that is split as its MIG profiles."""
    (vendor, ours), (other, theirs) = (each.partition("/")[::2] for each in (wanted, offered))
    ours, theirs = (
        "gpu" if n.startswith("mig-") else n.removesuffix(".shared") for n in (ours, theirs)
    )
    return wanted != offered and bool(ours) and (vendor, ours) == (other, theirs)


def _not_offered_by_akri(around: Surroundings, resource: str) -> Diagnosis:
    instances = around.instances(resource)
    if instances is None:
        return Diagnosis(Stage.SCHEDULER, "not_offered", f"No node offers {resource}.")
    nodes = tuple(sorted({node for each in instances for node in each.spec.nodes}))
    if not nodes:
        text = f"No node offers {resource}, and Akri has discovered no such device."
        step = "Check the name, that the device is plugged in, and the Configuration's filters."
        return Diagnosis(Stage.SCHEDULER, "not_offered", text, next_step=step)
    text = (
        f"The Akri Instance {instances[0].metadata.name} exists, but the Akri agent on "
        f"{few(nodes)} does not offer {resource} to the kubelet."
    )
    step = f"Restart the Akri agent on {few(nodes)}, so that it registers the device again."
    return Diagnosis(Stage.SCHEDULER, "not_registered", text, next_step=step, nodes=nodes)


def _ruled_out(
    judgements: Sequence[Judgement], offering: set[str], resource: str
) -> Diagnosis | None:
    barred = [j for j in judgements if j.node in offering and check_of(j) == reasons.CONSTRAINTS]
    if len(barred) < len(offering) or not barred[0].reason:
        return None
    first, why = barred[0].node, barred[0].reason.text.partition(": ")[2]
    which = f"node{f' with {resource}' if is_extended(resource) else ''}"
    text = f"The only {which} is ruled out. On {first}, {why}."
    if len(barred) > 1:
        text = f"Each {which} is ruled out ({len(barred):,} of them). On {first}, {why}."
    return Diagnosis(Stage.SCHEDULER, "ruled_out", text, nodes=tuple(j.node for j in barred))


def _short(
    around: Surroundings, candidate: Candidate, resource: str, nodes: Sequence[str]
) -> Diagnosis:
    fleet, wanted = around.fleet, candidate.pod.spec.requests()[resource]
    sizes = {name: fleet.load(name).allocatable.get(resource, 0) for name in nodes}
    most_free = max(fleet.free(resource, [name]) for name in nodes)
    asks = f"It asks for {portion(resource, wanted / 1000 if resource == 'cpu' else wanted)}"
    smaller = remedies.shrink(candidate, resource, most_free)
    large = tuple(name for name in nodes if sizes[name] >= wanted)
    if not large:
        sick = {name: unhealthy(_node(around, name), resource) for name in nodes}
        if ailing := tuple(name for name in nodes if sizes[name] + sick[name] >= wanted):
            node, count = ailing[0], sick[ailing[0]]
            text = (
                f"{asks}, but {count} of the {sizes[node] + count} on {node} "
                f"{'is' if count == 1 else 'are'} unhealthy."
            )
            step = f"Read the device plugin's log on {node}; then repair or reset the device."
            return Diagnosis(
                Stage.SCHEDULER, "unhealthy", text, next_step=step, remedies=smaller, nodes=ailing
            )
        largest = shown(resource, max(sizes.values()))
        text = f"{asks}, but no node that it may use has more than {largest}."
        return Diagnosis(Stage.SCHEDULER, "too_large", text, remedies=smaller)

    total, free = sum(sizes.values()), fleet.free(resource, nodes)
    taken = shown(resource, total - free)
    where = f"the {several(len(nodes), 'node') if len(nodes) > 1 else 'only node'} that it may use"
    text = f"{asks}, but all {taken} are held on {where}."
    if free:
        most = f", and the most that one has free is {shown(resource, most_free)}"
        held_there = f"{taken} of {shown(resource, total)} are held on {where}"
        text = f"{asks}, but {held_there}{most if len(nodes) > 1 else ''}."
    usable = set(large)
    holders = around.holders(resource) if is_extended(resource) else ()
    held = [each for each in holders if each.node in usable]
    changes = (*remedies.release(around, candidate, held), *smaller)
    return around.blaming(
        Diagnosis(Stage.SCHEDULER, "held", text, remedies=changes, nodes=large), held
    )
