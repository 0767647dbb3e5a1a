"""The envelopes of lists and watches. The objects in them stay undecoded."""

from typing import TypeVar

import msgspec
from msgspec import Raw, Struct, field

from controlplane.kube import Garbled

T = TypeVar("T")


class Position(Struct):
    version: str = field(default="", name="resourceVersion")
    next_page: str | None = field(default=None, name="continue")
    remaining: int | None = field(default=None, name="remainingItemCount")


class Page(Struct):
    metadata: Position
    items: list[Raw] | None  # required: any other answer would pass for an empty cluster


class WatchEvent(Struct):
    type: str
    object: Raw

    @property
    def version(self) -> str:
        """Empty for a malformed object, which is the Observer's to report."""
        try:
            return decode(self.object, _Versioned).metadata.version
        except Garbled:
            return ""


class _Versioned(Struct):
    metadata: Position


class _Named(Struct):
    name: str


class Groups(Struct):
    groups: list[_Named]


class Resources(Struct):
    resources: list[_Named]


def decode(answer: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except (ValueError, RecursionError) as error:
        raise Garbled(f"The server does not answer like a Kubernetes API: {error}.") from None
