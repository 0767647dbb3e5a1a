"""Pods as other pods' rules see them, and the terms that select them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from devices.inventory.base import KubeValue, Value
from devices.inventory.objects import Pod, PodSpec
from devices.inventory.selectors import LabelSelector, Requirement

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

Requirements = tuple[Requirement, ...]


class _Term(KubeValue, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class Term(Value, frozen=True):
    """A required term of pod affinity or anti-affinity. A selector of None selects nothing."""

    key: str
    selector: Requirements | None
    namespaces: frozenset[str]
    namespace_selector: Requirements | None


@dataclass(frozen=True, eq=False, slots=True)
class PodGroup:
    """Pods that no rule tells apart. Equal groups are mostly one object, and so judged once."""

    namespace: str
    labels: Mapping[str, str]
    terminating: bool
    anti_affinity: tuple[Term, ...]


def group_of(pod: Pod) -> PodGroup:
    metadata, repels = pod.metadata, required_terms(pod.spec, "podAntiAffinity")
    return _group(
        metadata.namespace,
        tuple(metadata.labels.items()),
        metadata.deletion_timestamp is not None,
        msgspec.json.encode(repels) if repels else b"[]",
    )


def affinity_of(pod: Pod) -> tuple[Term, ...]:
    """Raises ValueError."""
    return _terms(
        required_terms(pod.spec, "podAffinity"), pod.metadata.namespace, pod.metadata.labels
    )


def with_own_labels(keys: Iterable[str], operator: str, labels: Mapping[str, str]) -> Requirements:
    """What `matchLabelKeys` and `mismatchLabelKeys` add to a selector."""
    return tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)


@lru_cache(maxsize=32_768)
def _group(
    namespace: str, pairs: tuple[tuple[str, str], ...], terminating: bool, repels: bytes
) -> PodGroup:
    labels = dict(pairs)
    return PodGroup(
        namespace, labels, terminating, _terms(msgspec.json.decode(repels), namespace, labels)
    )


def required_terms(spec: PodSpec, kind: str) -> Any:
    rules = spec.affinity.get(kind)
    return (rules.get(REQUIRED) if isinstance(rules, dict) else None) or ()


def _terms(raw: Any, namespace: str, labels: Mapping[str, str]) -> tuple[Term, ...]:
    def term(given: _Term) -> Term:
        own = (
            *with_own_labels(given.match_label_keys, "In", labels),
            *with_own_labels(given.mismatch_label_keys, "NotIn", labels),
        )
        pods, spaces = given.label_selector, given.namespace_selector
        return Term(
            given.topology_key,
            None if pods is None else (*pods.requirements(), *own),
            frozenset(given.namespaces or ([namespace] if spaces is None else [])),
            None if spaces is None else spaces.requirements(),
        )

    return tuple(map(term, msgspec.convert(raw, tuple[_Term, ...])))
