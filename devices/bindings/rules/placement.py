"""Where the pods may run. A binding only ever narrows what the workload's author allowed."""

import msgspec

from devices.bindings.rules.controller import Controller
from devices.bindings.rules.fields import Fields, Json, Path
from devices.bindings.rules.intent import Mark
from devices.inventory.selectors import parse_selector

REQUIRED: Path = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def placement(mark: Mark, controller: Controller) -> Fields:
    """Kubernetes lets only one manager own `nodeSelector`, or the required affinity.

    So take one that is unset if possible, and else add to each of the author's terms.
    """
    wanted = _term(mark)
    if not wanted:
        return {}
    spec = (*controller.template, "spec")
    labels, selector = _as_labels(wanted), controller.original(*spec, "nodeSelector")
    if labels and not selector:
        return {(*spec, "nodeSelector"): labels}
    theirs = (controller.original(*spec, *REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
    return {(*spec, *REQUIRED): {"nodeSelectorTerms": [_joined(term, wanted) for term in theirs]}}


def narrowed_by(mark: Mark, controller: Controller) -> tuple[Path, Json | None] | None:
    """The field that has this revision's placement, and what is left of it without that."""
    wanted, spec = _term(mark), (*controller.template, "spec")
    if not wanted:
        return None
    if controller.at(*spec, "nodeSelector") == _as_labels(wanted):
        return (*spec, "nodeSelector"), None
    terms = (controller.at(*spec, *REQUIRED) or {}).get("nodeSelectorTerms")
    if not terms or any(_joined(term, wanted) != term for term in terms):
        return None
    rest = [_joined(_without(term, wanted), {}) for term in terms]
    return (*spec, *REQUIRED), {"nodeSelectorTerms": rest} if all(rest) else None


def _term(mark: Mark) -> Json:
    expressions = msgspec.json.decode(msgspec.json.encode(parse_selector(mark.node_selector)))
    named = [{"key": "metadata.name", "operator": "In", "values": [mark.node]}] if mark.node else []
    return _joined({"matchExpressions": expressions, "matchFields": named}, {})


def _as_labels(term: Json) -> dict[str, str]:
    """Empty unless plain labels can say it all."""
    expressions = term.get("matchExpressions", ())
    plain = [each for each in expressions if each["operator"] == "In" and len(each["values"]) == 1]
    labels = {each["key"]: each["values"][0] for each in plain}
    return labels if len(labels) == len(expressions) and "matchFields" not in term else {}


def _without(term: Json, other: Json) -> Json:
    return {key: [each for each in term[key] if each not in other.get(key, ())] for key in term}


def _joined(term: Json, other: Json) -> Json:
    rest = _without(other, term)
    return {key: both for key in term | other if (both := term.get(key, []) + rest.get(key, []))}
