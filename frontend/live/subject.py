"""What a socket can follow."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import ClassVar, Protocol

from devices.access import Viewer

Parts = Mapping[str, str]


@dataclass(frozen=True)
class Rendering:
    parts: Parts  # fragments by name, or items by id
    topics: Set[str]  # those that would outdate it


class Subject(Protocol):
    """Hashable: sockets with equal subjects and equal viewers share renderings."""

    interval: ClassVar[float]  # the least time between renderings, in seconds

    def render(self, viewer: Viewer, last: Parts, changed: Set[str]) -> Rendering:
        """Runs in a thread, and may refuse. The first time, `changed` has `*`."""

    def frame(self, sent: Parts | None, parts: Parts) -> str:
        """The message that brings a client from `sent`, or from nothing, to `parts`."""
