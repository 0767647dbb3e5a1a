"""Which findings only repeat another's cause. Several checks may each see one side of a fault."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from devices.findings.rules import FindingKind

RETURNS_WITHIN = timedelta(minutes=15)  # of its closing, the same symptom has the same cause
_ON_A_DEAD_NODE = (
    FindingKind.AGENT_SILENT,
    FindingKind.INCOMPLETE_POOL,
    FindingKind.PLUGIN_GONE,
    FindingKind.VANISHED,
    FindingKind.NODE_GONE,
    FindingKind.NO_EVIDENCE,
)
_OF_A_DEVICE = (FindingKind.VANISHED, FindingKind.LOST_MAPPING, FindingKind.BINDING_BROKEN)

# By kind, root causes first: the kinds that it explains, and what the two must have in common.
_EXPLAINS: dict[str, list[tuple[tuple[str, ...], tuple[str, ...]]]] = {
    FindingKind.NODE_DOWN: [(_ON_A_DEAD_NODE, ("node",))],
    FindingKind.UNHEALTHY_DEVICE: [
        ((*_OF_A_DEVICE, FindingKind.FAILING_PODS), ("device_id",)),
        ((FindingKind.PLUGIN_GONE,), ("node", "exhausted")),
    ],
    FindingKind.MISSING_DEVICES: [
        (_OF_A_DEVICE, ("device_id",)),
        ((FindingKind.VANISHED,), ("node", "resource")),
        ((FindingKind.PLUGIN_GONE,), ("node", "exhausted")),
    ],
    FindingKind.AGENT_SILENT: [((FindingKind.NO_EVIDENCE,), ("node",))],
    FindingKind.PLUGIN_GONE: [((FindingKind.VANISHED,), ("node", "resource"))],
    FindingKind.VANISHED: [(_OF_A_DEVICE, ("device_id",))],
}
RELATED = frozenset((*_EXPLAINS, *_ON_A_DEAD_NODE, *_OF_A_DEVICE, FindingKind.FAILING_PODS))


class Symptom(NamedTuple):
    id: str
    kind: str
    node: str
    device_id: str
    resource: str | None
    none_left: str | None  # the resource again, if this fault took the last of it
    binding: str | None

    @property
    def exhausted(self) -> str | None:
        return self.resource if self.kind == FindingKind.PLUGIN_GONE else self.none_left


def leaders(symptoms: Iterable[Symptom]) -> dict[str, str]:
    """By id, the finding that each is a part of, or "". Give them oldest first."""
    ranks = {kind: rank for rank, kind in enumerate(_EXPLAINS)}
    # Of two that tell of a lost device, a binding's can say what to bind in its place.
    ordered = sorted(
        symptoms, key=lambda each: (ranks.get(each.kind, len(ranks)), not each.binding)
    )
    explained: dict[tuple[str, tuple[str, ...], tuple[str, ...]], str] = {}
    shapes = dict.fromkeys(shared for rules in _EXPLAINS.values() for _, shared in rules)
    found = {}
    for each in ordered:
        known = {shared: tuple(getattr(each, name) for name in shared) for shared in shapes}
        known = {shared: values for shared, values in known.items() if all(values)}
        causes = (explained.get((each.kind, *place)) for place in known.items())
        found[each.id] = next(filter(None, causes), "")
        for kinds, shared in _EXPLAINS.get(each.kind, ()):
            for kind in kinds if shared in known else ():
                explained.setdefault((kind, shared, known[shared]), found[each.id] or each.id)
    return found
