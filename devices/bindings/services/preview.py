"""What applying a binding would do."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from devices import topology
from devices.access import Viewer
from devices.bindings.queries import choices
from devices.bindings.rules import checks, pins
from devices.bindings.rules.controller import Controller
from devices.bindings.rules.fields import Fields
from devices.bindings.rules.intent import Draft, Intent
from devices.bindings.rules.patch import (
    NO_SURGE,
    STRATEGIES,
    document,
    patched,
    plan,
    removals,
    worded,
)
from devices.bindings.services.validation import (
    patch_for,
    validate,
    with_earlier_revision,
)
from devices.bindings.services.workloads import dra_version, read_controller
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.core.writes import why_no_writes
from devices.errors import Conflict
from devices.fleet.queries.snapshots import snapshots
from devices.inventory.objects import Pod
from devices.manifests.pod_specs import decode_pod
from devices.models import Binding, Cluster
from devices.teams.queries import effects as quota
from devices.text.writing import as_yaml, difference
from devices.topology.constraints import scheduler_objection

MOST_NODES = 20
NODES_JUDGED = 5
MOST_PODS = 100


class NodeOutlook(Row, frozen=True):
    """The kubelet's verdict on a bound pod, once the pods that it replaces have gone."""

    node: str
    verdict: str
    reason: str
    summary: str


class BindingPreview(Row, frozen=True):
    """`patch` is YAML. `nodes` and `restarts` name the first few; `conflicts` need `force`."""

    patch: str
    changes: str
    nodes: list[str]
    admissions: list[NodeOutlook]
    restarts: list[str]
    restart_count: int
    quota: quota.QuotaEffect | None
    warnings: list[str]
    conflicts: list[str]
    suggested: Literal["apply", "export"]


def preview(viewer: Viewer, draft: Draft, existing: Binding | None = None) -> BindingPreview:
    """Raises what saving it would."""
    proposed, live = validate(viewer, draft, existing)
    cluster, intent = proposed.cluster, proposed.intent
    controller = with_earlier_revision(cluster.pk, intent, live)
    fields = patch_for(cluster.pk, intent, controller)
    after = patched(controller, fields)
    nodes = choices.eligible_nodes(cluster.pk, intent.node_selector, intent.choices, MOST_NODES)
    pods = choices.pods_of(cluster.pk, proposed.namespace, intent.workload).filter(finished=False)
    restarting = pods if _restarts(controller, fields) else pods.none()
    before, pod = _pod_of(controller), _pod_of(after)
    replicas = controller.replicas or pods.count() or 1
    claimed = _claimed(intent)
    claimed.subtract(_claimed(existing.intent) if existing and existing.reached else {})
    return BindingPreview(
        patch=_exported(cluster, intent, controller, fields),
        changes=difference(existing.draft, proposed.draft) if existing else "",
        nodes=nodes,
        admissions=list(_outlooks(viewer, proposed, pod, nodes[:NODES_JUDGED])),
        restarts=list(restarting.values_list("name", flat=True)[:MOST_PODS]),
        restart_count=restarting.count(),
        quota=quota.effect(
            viewer,
            cluster.pk,
            proposed.namespace,
            pod.spec,
            replicas,
            replacing=before.spec,
            claimed=claimed,
        ),
        warnings=[
            *checks.cautions(intent, controller),
            *_warnings(proposed, existing, controller, fields, nodes),
        ],
        conflicts=[worded([each]) for each in plan(controller, fields).conflicts],
        suggested="export" if why_no_writes(cluster) or controller.managed_by else "apply",
    )


def exported_patch(binding: Binding) -> str:
    """A strategic merge patch, for Kustomize or `kubectl patch`."""
    controller = read_controller(binding.cluster, binding.namespace, binding.workload)
    if controller is None:
        raise Conflict(f"{binding.workload} does not exist.", code="workload_missing")
    controller = with_earlier_revision(binding.cluster_id, binding.intent, controller)
    fields = patch_for(binding.cluster_id, binding.intent, controller)
    return _exported(binding.cluster, binding.intent, controller, fields)


def _exported(cluster: Cluster, intent: Intent, controller: Controller, fields: Fields) -> str:
    documents = [document(controller, fields | removals(controller, fields))]
    if intent.pins:
        documents += pins.templates(intent, controller.namespace, dra_version(cluster))
    return "---\n# Not a patch: apply this object as it is.\n".join(map(as_yaml, documents))


def _claimed(intent: Intent) -> Counter[str]:
    return Counter(pin.device_class for pin in intent.pins)


def _pod_of(controller: Controller) -> Pod:
    metadata = {"name": controller.name, "namespace": controller.namespace}
    return decode_pod(
        {"metadata": metadata, "spec": controller.at(*controller.template, "spec")}, ""
    )


def _restarts(controller: Controller, fields: Fields) -> bool:
    in_template = [path for path in controller.lacks(fields) if "template" in path]
    return bool(in_template) and not _left_running(controller)


def _left_running(controller: Controller) -> str:
    if controller.kind == "CronJob":
        return "Jobs that have started keep running as they are; the next one gets the binding."
    if controller.at("spec", "paused"):
        return "The Deployment is paused, so its pods change only once it is resumed."
    if controller.at("spec", "updateStrategy", "type") == "OnDelete":
        return "Its update strategy is OnDelete, so each pod changes only once you delete it."
    return ""


def _outlooks(
    viewer: Viewer, proposed: Binding, pod: Pod, nodes: list[str]
) -> Iterator[NodeOutlook]:
    cluster_id = proposed.cluster.pk
    own = choices.pods_of(cluster_id, proposed.namespace, proposed.intent.workload)
    replaced = {(proposed.namespace, name) for name in own.values_list("name", flat=True)}
    for now in snapshots(Reading(viewer), cluster_id, nodes):
        leaving = [each for each in now.tenants if (each.namespace, each.name) in replaced]
        admission = topology.admit(topology.without(now, leaving), pod)
        summary = topology.summarise(admission)
        if objection := scheduler_objection(pod.spec, now.node):
            summary += f" The scheduler may pass this node over: {objection}."
        yield NodeOutlook(now.node.metadata.name, admission.verdict, admission.reason, summary)


def _warnings(
    proposed: Binding,
    existing: Binding | None,
    controller: Controller,
    fields: Fields,
    nodes: list[str],
) -> Iterator[str]:
    cluster, intent = proposed.cluster, proposed.intent
    if not nodes:
        yield "At present no node matches the selector and reaches every device."
    if controller.exported and not controller.inferred:
        yield (
            "The workload has a patch that was exported earlier. Applying replaces it, so take "
            "that patch out of the workload's source, or export the new one instead."
        )
    if delay := _left_running(controller):
        yield delay
    if controller.kind in STRATEGIES and any(p[-1] in NO_SURGE for p in controller.lacks(fields)):
        yield (
            "The rollout strategy changes to stop an old pod before it starts a new one, which "
            "would otherwise wait for the old one's devices for ever. Deleting restores it."
        )
    for each in plan(controller, fields).borrowed:
        if each.path[-1] not in NO_SURGE:
            yield (
                f"The node affinity that {each.manager or 'its author'} set is narrowed, and "
                "becomes Slotboard's until the binding is deleted."
            )
    pods = choices.pods_of(cluster.pk, proposed.namespace, intent.workload)
    if controller.kind == "StatefulSet" and pods.filter(phase="Pending").exists():
        yield "A StatefulSet does not replace a pod that is pending. Delete that pod afterwards."
    others = Binding.objects.filter(cluster=cluster)
    others = others.exclude(pk=existing.pk) if existing else others
    for choice in intent.devices:
        if choices.held_by_others(choice, pods) >= choice.capacity:
            yield f"Others hold every slot of {choice.name}, so the pod will wait for one."
        elif others.filter(subjects__contains=choice.device_id).count() >= choice.capacity:
            yield f"Other bindings already count on every slot of {choice.name}."
