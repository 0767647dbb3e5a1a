"""What a socket can follow."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from devices.access import Viewer

Parts = Mapping[str, str]


@dataclass(frozen=True)
class Rendering:
    parts: Parts  # fragments by name, or items by id
    topics: Set[str]  # those that would outdate it


class Subject(Protocol):
    """Hashable: sockets with equal subjects and equal viewers share renderings."""

    interval: ClassVar[float]  # the least time between renderings, in seconds
    shows_ages: ClassVar[bool]  # so it is rendered again now and then, with no news

    def is_outdated(self, shown: Rendering, news: Set[str], shared: dict[Any, Any]) -> bool:
        """Asked in a thread, once `news` has one of the rendering's topics.

        All subjects that are asked about the same news have the same `shared`, to look it up once.
        """

    def render(self, viewer: Viewer, last: Parts, changed: Set[str]) -> Rendering:
        """Runs in a thread, and may refuse. The first time, `changed` has `*`."""

    def frame(self, sent: Parts | None, parts: Parts) -> str:
        """The message that brings a client from `sent`, or from nothing, to `parts`."""
