"""Label selectors, as kubectl's `-l` takes them and as node affinity spells them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from devices.inventory.base import KubeValue

MAX_SELECTOR_LENGTH = 4096

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}", re.ASCII)
_VALUE = re.compile(rf"(?:{_NAME})?", re.ASCII)
_INTEGER = re.compile(r"[+-]?\d{1,18}", re.ASCII)
_SEPARATOR = re.compile(r",(?![^()]*\))")
_SET = re.compile(r"(\S+)\s+(in|notin)\s*\(([^()]*)\)")
_COMPARISON = re.compile(r"([^=!<>]+)(==|!=|=|<|>)(.*)", re.DOTALL)
_OPERATORS = {
    "in": "In",
    "=": "In",
    "==": "In",
    "notin": "NotIn",
    "!=": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


class Requirement(KubeValue, frozen=True):
    """One entry of `matchExpressions`."""

    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, Gt or Lt
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator, self.values:
            case "In", values:
                return value in values
            case "NotIn", values:
                return value not in values
            case "Exists", _:
                return value is not None
            case "DoesNotExist", _:
                return value is None
            case "Gt" | "Lt", (bound,) if value and all(map(_INTEGER.fullmatch, (value, bound))):
                return int(value) > int(bound) if self.operator == "Gt" else int(value) < int(bound)
        return False


def matches(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels) for requirement in requirements)


class LabelSelector(KubeValue, frozen=True):
    """As objects spell it. An empty one selects everything."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def requirements(self) -> tuple[Requirement, ...]:
        labels = (Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return *labels, *self.match_expressions

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and matches(
            self.match_expressions, labels
        )


def is_key(text: str) -> bool:
    return bool(_KEY.fullmatch(text))


def parse_selector(text: str) -> tuple[Requirement, ...]:
    """Read `zone=a,tier in (edge,lab),!spot`. An empty one selects all. Raises ValueError."""
    if len(text) > MAX_SELECTOR_LENGTH:
        raise ValueError(f"a selector may have at most {MAX_SELECTOR_LENGTH} characters")
    if not text.strip():
        return ()
    return tuple(_requirement(term.strip()) for term in _SEPARATOR.split(text))


def _requirement(term: str) -> Requirement:
    if match := _SET.fullmatch(term) or _COMPARISON.fullmatch(term):
        key, operator = match[1].strip(), _OPERATORS[match[2]]
        values = tuple(value.strip() for value in match[3].split(","))
    elif term.startswith("!"):
        key, operator, values = term[1:].strip(), "DoesNotExist", ()
    else:
        key, operator, values = term, "Exists", ()
    if not _KEY.fullmatch(key):
        raise ValueError(f"{term[:80]!r} is not a term such as zone=a, tier in (a,b) or !spot")
    numeric = operator in ("Gt", "Lt")
    for value in values:
        if not (_INTEGER if numeric else _VALUE).fullmatch(value):
            raise ValueError(f"{value[:80]!r} is not a {'number' if numeric else 'label value'}")
    return Requirement(key, operator, values)


class NodeSelectorTerm(KubeValue, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)  # An empty term selects nothing.
            and matches(self.match_expressions, labels)
            and matches(self.match_fields, {"metadata.name": name})
        )


class NodeSelector(KubeValue, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        return any(term.selects(name, labels) for term in self.node_selector_terms)


class _NodeAffinity(KubeValue, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class _Affinity(KubeValue, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


def required_nodes(affinity: Mapping[str, Any]) -> NodeSelector | None:
    """The nodes that a pod's `affinity` confines it to, if it does. Raises ValueError."""
    node_affinity = msgspec.convert(affinity, _Affinity).node_affinity
    return node_affinity.required_during_scheduling_ignored_during_execution
