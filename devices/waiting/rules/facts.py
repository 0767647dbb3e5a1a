"""What finding and explaining waits asks of a cluster, be it stored or read just now."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from devices.inventory import dra
from devices.inventory.akri import Instance
from devices.inventory.objects import Node, Pod
from devices.scheduler.cluster import Cluster
from devices.scheduler.quota import Shortfall
from devices.topology.verdict import PodName
from devices.waiting.rules.surroundings import Held
from devices.waiting.rules.waiters import Workload

T = TypeVar("T")


class Denial(NamedTuple):
    """The API server's refusal to create a pod or a claim."""

    refused: Workload  # whoever tried to create it
    since: datetime
    last_at: datetime
    message: str
    by_team: bool = False  # a team's limit, and not a ResourceQuota


class Rejected(NamedTuple):
    """The latest of a workload's pods that its kubelet has been refusing for their alignment."""

    pod: Pod
    since: datetime


class Facts(Protocol):
    """Each part is asked for only once an explanation needs it."""

    now: datetime

    def key(self, text: str) -> str:
        """A name for a shape, which no other cluster's has."""

    def cluster(self) -> Cluster: ...

    def objects(self, shape: type[T]) -> list[T] | None:
        """None if they cannot be read."""

    def pending(self) -> Iterable[Pod]:
        """Oldest first."""

    def rejected(self) -> Iterable[Rejected]: ...

    def denials(self) -> Iterable[Denial]:
        """Those by teams' limits."""

    def newest_pod(self, owners: Sequence[Workload], phases: Sequence[str] = ()) -> Pod | None:
        """Of any of these creators, and in one of the phases, if some are given."""

    def node(self, name: str) -> Node | None:
        """Raises Forbidden if nodes may not be read."""

    def claims_of(self, pod: Pod) -> Iterable[dra.ResourceClaim]: ...

    def holders(self, resource: str) -> Sequence[Held]: ...

    def instances(self, resource: str) -> Sequence[Instance] | None: ...

    def teams(self) -> Mapping[str, str]:
        """By namespace."""

    def team_shortfalls(self, pod: Pod) -> list[Shortfall] | None:
        """The enforced limits that one more such pod would pass; None if they are not known."""

    def idle(self) -> Mapping[PodName, datetime]: ...
