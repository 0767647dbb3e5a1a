"""What each kind of document must provide, so that it can be exported, compared and applied."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from devices.access import Viewer
from devices.bindings.services.workloads import cluster_named
from devices.files.queries import id_of
from devices.models import Cluster

D = TypeVar("D")


class Stored(NamedTuple):
    document: Any
    identity: str  # unlike that of a namesake which is made later


@dataclass
class Change(Generic[D]):
    """Without `before` it creates, and without `after` it prunes. If they are equal, nothing."""

    id: str
    title: str
    before: D | None
    after: D | None
    place: str = ""  # its file and document, for errors
    file: str = ""

    @property
    def is_needed(self) -> bool:
        return self.before != self.after


Blame = Callable[[Change], AbstractContextManager[None]]  # names the document in a refusal


class Section(ABC, Generic[D]):
    kind: ClassVar[type]
    plural: ClassVar[str]
    max_changes: ClassVar[int]  # in one transaction, for which other writers may have to wait
    # Whether only writing tells all that is wrong. A dry run then writes, and rolls back.
    is_checked_by_writing: ClassVar[bool] = True

    def __init__(self, viewer: Viewer) -> None:
        self.viewer, self.warnings = viewer, list[str]()
        self._clusters: dict[str, Cluster] = {}

    @abstractmethod
    def read(self) -> Iterable[Stored]:
        """All that the viewer sees, in the order of an export."""

    @abstractmethod
    def name(self, document: D) -> Sequence[str]:
        """What no two documents may share."""

    @abstractmethod
    def title(self, document: D) -> str: ...

    @abstractmethod
    def change_for(self, document: D) -> Change[D]:
        """It writes nothing. Raises a Refusal."""

    @abstractmethod
    def scope(self, document: D) -> tuple[Any, ...]:
        """The role, cluster and namespace that changing it needs, as `require` takes them."""

    def review(self, changes: Sequence[Change[D]]) -> None:
        """Add warnings, before anything is written."""

    @abstractmethod
    def write(self, changes: Sequence[Change[D]], blame: Blame) -> dict[int, set[str]] | None:
        """Create and update, within a transaction. Returns topics to publish, by cluster."""

    def prune(self, changes: Sequence[Change[D]], blame: Blame) -> None:
        """Within the same transaction, once every section has written, if there is any to do."""

    def identities(self, changes: Sequence[Change[D]]) -> dict[str, str]:
        """By id, as they are after writing."""
        return {self.id_of(each.document): each.identity for each in self.read()}

    @cached_property
    def stored(self) -> dict[str, Stored]:
        return {self.id_of(each.document): each for each in self.read()}

    def id_of(self, document: D) -> str:
        return id_of(self.kind.__name__, *self.name(document))

    def change_to(self, after: D) -> Change[D]:
        key = self.id_of(after)
        before = self.stored.get(key)
        return Change(key, self.title(after), before.document if before else None, after)

    def cluster(self, name: str) -> Cluster:
        if name not in self._clusters:
            self._clusters[name] = cluster_named(self.viewer, name)
        return self._clusters[name]


def stated(changes: Iterable[Change[D]]) -> list[tuple[Change[D], D]]:
    return [(each, each.after) for each in changes if each.after is not None]


def pruned(changes: Iterable[Change[D]]) -> list[tuple[Change[D], D]]:
    return [(each, each.before) for each in changes if each.after is None and each.before]
