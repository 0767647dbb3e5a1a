"""Taking a binding back from an export, though its devices or its workload may be gone."""

from contextlib import suppress

from msgspec.structs import replace

from devices.bindings.queries import choices
from devices.bindings.rules import pins
from devices.bindings.rules.intent import Choice, Draft, Intent, RoleKind
from devices.errors import Ambiguous, Invalid
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.names import DNS_LABEL
from devices.models import Cluster, Device


def recalled(cluster: Cluster, saved: Intent) -> list[Choice]:
    """The export's choices, as they are now if present. Those that make no sense are left out."""
    found = (_present(cluster, each) or _absent(cluster, each) for each in saved.choices)
    return [choice for choice in found if choice]


def restored(draft: Draft, saved: Intent, known: list[Choice]) -> Intent | None:
    """None if the document was edited after the export, and so needs checking like a new one."""
    intent = replace(saved, choices=tuple(known))
    unedited = saved.stated(draft.cluster, draft.namespace) == draft
    whole = len(known) == len(saved.choices) == len(draft.roles)
    return intent if unedited and whole and DNS_LABEL.fullmatch(saved.workload.container) else None


def _present(cluster: Cluster, saved: Choice) -> Choice | None:
    with suppress(Invalid, Ambiguous):
        now = choices.choose(cluster, saved.role, saved.reference)
        pinned = saved.pin.attribute if saved.pin else ""
        # Another GPU may have taken a DRA device's name.
        if now.properties.get(pinned) == saved.properties.get(pinned):
            return replace(now, siblings=saved.siblings)
    return None


def _absent(cluster: Cluster, saved: Choice) -> Choice | None:
    """Anyone can write an export, so it must ask for no more than a device of that name would."""
    others = Device.objects.filter(pk=saved.device_id).exclude(cluster=cluster, name=saved.name)
    if others.exists() or bool(saved.device_id) == (saved.kind == RoleKind.CONFIGURATION):
        return None
    if saved.kind == RoleKind.DRA:
        sound = pins.selects_only(saved)
    elif saved.kind == RoleKind.PLUGIN:
        sound = "/" in saved.resource and not saved.pin
    else:
        sound = saved.resource == RESOURCE_PREFIX + saved.name and not saved.pin
    return saved if sound else None
