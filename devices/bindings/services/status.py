"""Keeps each binding's state and findings current. It never writes to a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from devices.bindings.queries import choices
from devices.bindings.queries.listings import BoundPod, Observation
from devices.bindings.rules.controller import Controller
from devices.bindings.rules.intent import Choice, RoleKind
from devices.bindings.rules.status import (
    BindingState,
    Evidence,
    Judgement,
    Member,
    is_current,
    judge,
)
from devices.bindings.rules.successors import successor_of
from devices.chunks import grouped
from devices.core import feed
from devices.core.gateway import gateway_to
from devices.core.reading import CORE, are_current
from devices.errors import Unavailable
from devices.findings import services as findings
from devices.findings.rules import USUAL, FindingKind, Found
from devices.inventory.events import Kind
from devices.models import Binding, Cluster

ORIGIN = "bindings"
# Sync asks for a check when a binding's pods or devices change. This catches the rest.
RECHECK = timedelta(seconds=30)
RETRY = timedelta(seconds=5)
AT_ONCE = 50
MOST_PODS = 50
RESTS_ON = {
    RoleKind.AKRI: [Kind.INSTANCES],
    RoleKind.CONFIGURATION: [Kind.INSTANCES, Kind.CONFIGURATIONS],
    RoleKind.DRA: [Kind.SLICES, Kind.RESOURCE_CLAIMS],
    RoleKind.PLUGIN: [Kind.REPORTS],
}


def topics_of(binding: Binding) -> set[str]:
    return {"bindings", f"binding:{binding.pk}"}


def check_due() -> None:
    """Runs may overlap: each claims its bindings by putting off their next check."""
    now = timezone.now()
    due = Binding.objects.filter(check_at__lte=now).select_related("cluster").order_by("check_at")
    claimed = [
        binding
        for binding in due[:AT_ONCE]
        if due.filter(pk=binding.pk).update(check_at=now + RECHECK)
    ]
    for bindings in grouped(claimed, attrgetter("cluster_id")).values():
        for binding, controller in _with_controllers(bindings[0].cluster, bindings):
            check(binding, controller)


def _with_controllers(
    cluster: Cluster, bindings: list[Binding]
) -> Iterator[tuple[Binding, Controller | None]]:
    waiting = list(bindings)
    with suppress(Unavailable), gateway_to(cluster) as gateway:
        while waiting:
            binding = waiting[-1]
            whole = gateway.workload(
                binding.workload_kind, binding.namespace, binding.workload_name
            )
            yield waiting.pop(), Controller(whole) if whole else None
    for binding in waiting:
        inferred = choices.inferred_controller(cluster.pk, binding.namespace, binding.workload)
        if inferred and not binding.written:  # Old pods would make a fresh write look undone.
            yield binding, inferred


def check(binding: Binding, controller: Controller | None) -> None:
    """Judge it against the workload as just read. Without current evidence, its state stands."""
    row = Binding.objects.filter(pk=binding.pk, version=binding.version)
    if not _is_judgeable(binding):
        row.update(check_at=timezone.now() + RETRY)
        return
    evidence = _gather(binding, controller)
    verdict, seen = judge(binding.intent, evidence), _observe(binding, evidence)
    changes = {
        "state": verdict.state.value,
        "message": verdict.message,
        "observed": msgspec.to_builtins(seen),
    }
    if verdict.reached:
        changes["reached"] = True
    if controller and controller.ours:  # as after an import into a new installation
        changes["written"] = True
    if all(getattr(binding, name) == value for name, value in changes.items()):
        return
    with transaction.atomic():
        if row.update(**changes):
            found = _findings(binding, verdict, seen, evidence.unhealthy)
            topics = findings.settle(binding.cluster_id, ORIGIN, [binding.pk], found)
            feed.publish(binding.cluster_id, topics | topics_of(binding))


def _is_judgeable(binding: Binding) -> bool:
    """While a source is being listed, or has lapsed, a device that is absent has not vanished."""
    kinds = set(CORE)
    for choice in binding.intent.choices:
        kinds.update(RESTS_ON[choice.kind])
    return are_current(binding.cluster_id, kinds, timezone.now())


def _gather(binding: Binding, controller: Controller | None) -> Evidence:
    intent, cluster_id = binding.intent, binding.cluster_id
    vanished = [each for each in intent.choices if not choices.as_now(cluster_id, each)]
    return Evidence(
        controller=controller,
        members=choices.members_of(cluster_id, binding.namespace, intent),
        vanished=vanished,
        unhealthy=[each for each in intent.devices if choices.is_unhealthy(each)],
        placeable=bool(choices.eligible_nodes(cluster_id, intent.node_selector, intent.choices, 1)),
        reached=binding.reached,
    )


def _observe(binding: Binding, evidence: Evidence) -> Observation:
    intent, controller = binding.intent, evidence.controller
    bound = {choice.role for choice in intent.choices}
    in_use = {choice.device_id for choice in intent.devices}

    def candidates(gone: Choice) -> list[Choice]:
        newcomers = choices.newcomers(binding.cluster_id, gone)
        return [each for each in newcomers if each.device_id not in in_use]

    def pod(member: Member) -> BoundPod:
        held = member.holds and sorted(name for names in member.holds.values() for name in names)
        return BoundPod(
            name=member.pod.metadata.name,
            node=member.pod.spec.node_name or None,
            phase=member.pod.status.phase,
            current=is_current(member.pod, intent),
            holds=held or None,
        )

    declared = controller.declared_roles if controller else []
    return Observation(
        pods=[pod(member) for member in evidence.members if not member.pod.finished][:MOST_PODS],
        vanished={gone.role: successor_of(gone, candidates(gone)) for gone in evidence.vanished},
        unbound_roles=[role for role in declared if role not in bound],
        managed_by=controller.managed_by if controller else "",
    )


def _findings(
    binding: Binding, verdict: Judgement, seen: Observation, unhealthy: Sequence[Choice]
) -> Iterator[Found]:
    def found(
        kind: FindingKind, message: str, gone: Choice | None = None, case: str = USUAL, **names: str
    ) -> Found:
        return Found(
            scope=binding.pk,
            key=gone.role if gone else "",
            kind=kind,
            case=case,
            subject=gone.name if gone else str(binding),
            message=message,
            names=names,
            evidence={"binding": binding.pk, "successor": gone and seen.vanished[gone.role]},
            namespace=binding.namespace,
            node="".join(gone.nodes) if gone and not gone.shared else "",
            device_id=gone.device_id if gone else "",
        )

    for choice in binding.intent.choices:
        if choice.role in seen.vanished:
            message = f"{choice.name}, which {binding} binds as {choice.role}, no longer exists."
            if successor := seen.vanished[choice.role]:
                names = {"successor": successor.device, "reason": successor.reason}
                yield found(FindingKind.VANISHED, message, choice, "replaced", **names)
            else:
                yield found(FindingKind.VANISHED, message, choice, "bound")
    if verdict.state == BindingState.BROKEN and not seen.vanished:
        cause = unhealthy[0].device_id if unhealthy else ""
        yield replace(found(FindingKind.BINDING_BROKEN, verdict.message), device_id=cause)
    if verdict.state == BindingState.DRIFTED:
        yield found(FindingKind.BINDING_DRIFTED, verdict.message)
