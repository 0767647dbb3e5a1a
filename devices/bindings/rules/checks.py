"""What is wrong with a binding, by field, and what its author should know."""

import re
from collections.abc import Iterator, Sequence

from devices.bindings.rules.controller import API_VERSIONS, Controller
from devices.bindings.rules.intent import MAX_ROLES, ROLE_NAME, Choice, Draft, Intent, RoleKind
from devices.bindings.rules.roles import HINTS, marker_of
from devices.inventory.names import DNS_LABEL, DNS_NAME
from devices.inventory.selectors import parse_selector
from devices.text.wording import few

Problem = tuple[str, str]  # a field, and a sentence

BINDING_NAME = re.compile(r"\w[\w.-]{0,252}", re.ASCII)


def spelling_problems(draft: Draft) -> Iterator[Problem]:
    if not BINDING_NAME.fullmatch(draft.name):
        yield "name", "Use up to 253 letters, digits, hyphens and dots."
    if not DNS_LABEL.fullmatch(draft.namespace):
        yield "namespace", "This is not a namespace's name."
    if draft.workload.kind not in API_VERSIONS:
        yield "workload.kind", f"Choose one of {', '.join(API_VERSIONS)}."
    if not DNS_NAME.fullmatch(draft.workload.name):
        yield "workload.name", "This is not a workload's name."
    if len(draft.roles) > MAX_ROLES:
        yield "roles", f"A binding has at most {MAX_ROLES} roles."


def content_problems(draft: Draft) -> Iterator[Problem]:
    try:
        parse_selector(draft.node_selector)
    except ValueError as error:
        yield "node_selector", f"Not a label selector: {error}."
    if not draft.roles and not draft.node_selector:
        yield "roles", "Bind at least one role, or give a node selector."
    variables: dict[str, str] = {}
    for role, wanted in draft.roles.items():
        stem = role.upper().replace("-", "_")
        own = [stem + ending for ending in ("", *HINTS)]
        if not ROLE_NAME.fullmatch(role):
            yield f"roles.{role}", "Name a role with a letter, then up to 39 letters, digits or -."
        elif clash := next((name for name in own if name in variables), None):
            yield f"roles.{role}", f"Role {variables[clash]} uses DEVICE_{clash} too."
        elif bool(wanted.device) == bool(wanted.configuration):
            yield f"roles.{role}", "Choose either a device or a Configuration."
        variables |= dict.fromkeys(own, role)


def device_problems(choices: Sequence[Choice]) -> Iterator[Problem]:
    """Each role is judged against those before it."""
    reach: set[str] | None = None
    placed: list[Choice] = []
    for position, choice in enumerate(choices):
        field, identity = f"roles.{choice.role}", (choice.device_id, choice.name)
        same = [each.role for each in choices[:position] if (each.device_id, each.name) == identity]
        if same and not choice.device_id:
            yield field, f"Role {same[0]} has this Configuration. Each needs one of its own."
        elif len(same) >= choice.capacity and choice.device_id:
            slots = "only one slot" if choice.capacity == 1 else f"{choice.capacity} slots"
            taken = f", taken by {' and '.join(same)}" if same else ""
            yield field, f"{choice.name} has {slots}{taken}."
        elif choice.device_id and reach is not None and reach.isdisjoint(choice.nodes):
            places = ", ".join(f"{each.name} is on {_where(each)}" for each in placed)
            yield (
                field,
                f"No node reaches all: {choice.name} is on {_where(choice)}, {places}.",
            )
        elif choice.device_id:
            reach = set(choice.nodes) if reach is None else reach.intersection(choice.nodes)
            placed.append(choice)


def cautions(intent: Intent, controller: Controller) -> Iterator[str]:
    bound = {choice.role for choice in intent.choices}
    if unbound := [role for role in controller.declared_roles if role not in bound]:
        yield f"The workload declares roles that are not bound: {', '.join(unbound)}."
    if controller.inferred:
        yield (
            "The cluster could not be asked for the workload, so this is worked out from one of "
            "its pods."
        )
    if tool := controller.managed_by:
        yield f"It is managed by {tool}, which may undo a direct change. Export the patch instead."
    for choice in intent.choices:
        if choice.kind == RoleKind.PLUGIN:
            yield (
                f"A device plugin lets only the node be pinned: for {choice.role}, the kubelet may "
                f"pick any {choice.resource} on {_where(choice)}. Slotboard reports it if "
                f"that is not {choice.name}."
            )
        elif not choice.device_id and len(bound) > 1 and not marker_of(choice, intent):
            yield (
                f"Give Configuration {choice.name} a property of its own, such as "
                f"CAMERA_ROLE={choice.role}, so that the container can tell which device it gave."
            )
        if choice.pin and not choice.pin.class_is_certain:
            yield (
                f"Slotboard cannot tell whether DeviceClass {choice.pin.device_class} selects "
                f"{choice.name}. If it does not, the pod will stay pending."
            )
        if choice.device_id and (controller.replicas or 0) > choice.capacity:
            yield (
                f"{choice.name} has slots for only {choice.capacity} of the "
                f"{controller.replicas} replicas."
            )


def _where(choice: Choice) -> str:
    return few(choice.nodes, 3) or "no node"
