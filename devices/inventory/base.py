"""The two kinds of value: our own, and those shaped like Kubernetes' JSON."""

from msgspec import Struct


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable and acyclic, so the garbage collector need not track it."""


class KubeValue(Value, frozen=True, rename="camel"):
    """A part of a Kubernetes object. Decoding skips every field that is not declared."""
