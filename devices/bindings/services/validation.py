"""From a draft to a binding that can be saved, or to all that is wrong with it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from devices.access import Viewer, require
from devices.bindings.queries import choices
from devices.bindings.rules import checks
from devices.bindings.rules.adoption import adopted
from devices.bindings.rules.checks import Problem
from devices.bindings.rules.controller import Controller
from devices.bindings.rules.fields import Fields
from devices.bindings.rules.intent import Choice, Draft, Intent
from devices.bindings.rules.patch import compile_patch
from devices.bindings.services.workloads import cluster_named, read_controller
from devices.errors import Ambiguous, Conflict, Invalid
from devices.models import Binding, Cluster, Role
from devices.text.wording import few

FIXED = "This cannot change. Delete the binding, and make another."


def open_workload(viewer: Viewer, draft: Draft) -> tuple[Cluster, Controller]:
    """The draft's workload, if the viewer may bind it."""
    cluster = cluster_named(viewer, draft.cluster)
    _refuse(checks.spelling_problems(draft))
    require(viewer, Role.OPERATOR, cluster.pk, draft.namespace)
    controller = read_controller(cluster, draft.namespace, draft.workload)
    if controller is None:
        why = f"There is no {draft.workload} in namespace {draft.namespace}."
        raise Invalid(fields={"workload.name": why})
    return cluster, controller


def accept(viewer: Viewer, draft: Draft, intent: Intent, existing: Binding | None) -> Binding:
    """Like `validate`, for an intent that was validated before its export. No cluster is asked."""
    cluster = cluster_named(viewer, draft.cluster)
    _refuse(checks.spelling_problems(draft))
    require(viewer, Role.OPERATOR, cluster.pk, draft.namespace)
    _refuse(_changes_of_identity(draft, existing) if existing else _clashes(cluster, draft))
    _refuse(checks.content_problems(draft))
    return Binding(cluster=cluster, namespace=draft.namespace, **Binding.columns_of(intent))


def validate(
    viewer: Viewer, draft: Draft, existing: Binding | None = None, known: Sequence[Choice] = ()
) -> tuple[Binding, Controller]:
    """The proposed binding, which is not saved yet, and its workload as just read.

    Raises Invalid with every problem at once, or Ambiguous, Forbidden or Unavailable.
    Like the devices of `existing`, those that are `known` from an export may have vanished.
    """
    known = [*(existing.intent.choices if existing else ()), *known]
    if existing:
        _refuse(_changes_of_identity(draft, existing))
    cluster, controller = open_workload(viewer, draft)
    problems = [*checks.content_problems(draft), *([] if existing else _clashes(cluster, draft))]
    container = draft.workload.container or (existing and existing.container)
    workload = replace(draft.workload, container=container or controller.default_container)
    if workload.container not in controller.containers:
        has = few(controller.containers, 10)
        why = f"{workload} has no container {workload.container}, only {has}."
        problems.append(("workload.container", why))
    faulty, chosen = {field for field, _ in problems}, []
    for role in draft.roles:
        try:
            if f"roles.{role}" not in faulty:
                chosen.append(_choose(cluster, draft, role, known))
        except Invalid as refusal:
            problems += [(field, why) for field, (why,) in refusal.fields.items()]
    intent = Intent(draft.name, workload, draft.node_selector, tuple(chosen))
    between_roles = list(checks.device_problems(chosen))
    if not between_roles and "node_selector" not in faulty:
        problems += _exclusions(cluster, intent)
    _refuse(problems + between_roles)
    columns = Binding.columns_of(intent)
    return Binding(cluster=cluster, namespace=controller.namespace, **columns), controller


def changes_nothing(proposed: Binding, existing: Binding) -> bool:
    pins = [{c.role: c.pin for c in each.intent.choices} for each in (proposed, existing)]
    return proposed.draft == existing.draft and pins[0] == pins[1]


def with_earlier_revision(cluster_id: int, intent: Intent, controller: Controller) -> Controller:
    """The workload to compile `intent` for: what an earlier export put there counts as ours."""
    mark, released = controller.mark, {}
    if mark and mark.node:
        wanted = {choice.resource for choice in intent.choices}
        held = choices.plugin_resources(cluster_id, mark.node, mark.roles.values())
        released = {device: resource for device, resource in held.items() if resource not in wanted}
    return adopted(controller, released)


def patch_for(cluster_id: int, intent: Intent, controller: Controller) -> Fields:
    if intent.workload.container not in controller.containers:
        why = f"{intent.workload} has no container {intent.workload.container}."
        raise Conflict(f"{why} Edit the binding, and choose another.")
    pods = choices.pods_of(cluster_id, controller.namespace, intent.workload)

    def has_spare(choice: Choice) -> bool:
        if not choice.device_id or controller.replicas is None:
            return False
        each = sum(other.device_id == choice.device_id for other in intent.choices)
        room = choice.capacity - choices.held_by_others(choice, pods)
        return room >= each * (controller.replicas + 1)

    return compile_patch(intent, controller, spare_slots=all(map(has_spare, intent.choices)))


def _choose(cluster: Cluster, draft: Draft, role: str, known: Sequence[Choice]) -> Choice:
    """A device that is bound already may stay bound, in any role, though it has vanished."""
    wanted = draft.roles[role]
    bound = [each for each in known if each.answers(wanted)]
    if not bound:
        return choices.choose(cluster, role, wanted)
    kept = replace(bound[0], role=role)
    present = choices.as_now(cluster.pk, kept)
    if not present or (kept.pin and not kept.pin.class_is_certain):
        with suppress(Invalid, Ambiguous):
            return choices.choose(cluster, role, wanted)
    return present or kept


def _changes_of_identity(draft: Draft, existing: Binding) -> Iterator[Problem]:
    before = existing.draft
    for field in ("name", "cluster", "namespace"):
        if getattr(draft, field) != getattr(before, field):
            yield field, FIXED
    if str(draft.workload) != str(before.workload):
        yield "workload", FIXED


def _clashes(cluster: Cluster, draft: Draft) -> Iterator[Problem]:
    neighbours = Binding.objects.filter(cluster=cluster, namespace=draft.namespace)
    if neighbours.filter(name=draft.name).exists():
        yield "name", f"Namespace {draft.namespace} has a binding {draft.name} already."
    of_workload = {"workload_kind": draft.workload.kind, "workload_name": draft.workload.name}
    if other := neighbours.filter(**of_workload).first():
        yield "workload", f"{draft.workload} has the binding {other.name}. Edit that one."


def _exclusions(cluster: Cluster, intent: Intent) -> Iterator[Problem]:
    present = [each for each in intent.devices if choices.as_now(cluster.pk, each)]
    if not present or not intent.node_selector:
        return  # A fleet's binding may come before its nodes.
    if not choices.eligible_nodes(cluster.pk, intent.node_selector, present, 1):
        nodes = set.intersection(*(set(each.nodes) for each in present))
        yield "node_selector", f"It excludes {few(sorted(nodes), 3)}, where the devices are."


def _refuse(problems: Iterable[Problem]) -> None:
    by_field: dict[str, list[str]] = {}
    for field, why in problems:
        by_field.setdefault(field, []).append(why)
    if by_field:
        raise Invalid(fields=by_field)
