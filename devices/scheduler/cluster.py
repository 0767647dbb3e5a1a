"""A cluster at one moment, as scheduling sees it. It comes from the database, or from a file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from devices.errors import Invalid
from devices.inventory import dra, scheduling
from devices.inventory.base import Value
from devices.inventory.networks import NetworkAttachmentDefinition
from devices.inventory.objects import Node, Pod
from devices.inventory.resizes import as_scheduled
from devices.inventory.selectors import matches, parse_selector
from devices.scheduler.slots import SharedDevice
from devices.scheduler.terms import PodGroup, group_of
from devices.sources.dra.pools import Pool
from devices.topology import Snapshot, without
from devices.topology.demand import Amounts, HostPorts, demand_of
from devices.topology.snapshot import total

T = TypeVar("T")

# What `Cluster.objects` holds, by kind.
SHAPES: dict[str, type] = {
    shape.__name__: shape
    for shape in (*scheduling.SCHEDULING_KINDS.values(), dra.DeviceClass, dra.ResourceClaim)
}
NAMESPACED = (
    scheduling.PersistentVolumeClaim,
    scheduling.LimitRange,
    scheduling.ResourceQuota,
    dra.ResourceClaim,
    dra.ResourceClaimTemplate,
    NetworkAttachmentDefinition,
)

Name = tuple[str, str]  # a namespace, empty for a kind that has none, and a name


class WholeNode(NamedTuple):
    """A node with its pods. It can name CPUs and devices, and pods can leave it."""

    snapshot: Snapshot
    pods: Sequence[Pod]  # all that are bound to it

    @property
    def name(self) -> str:
        return self.snapshot.node.metadata.name

    def without(self, pods: Iterable[Pod]) -> "WholeNode":
        gone = {pod.metadata.uid for pod in pods}
        tenants = [t for t in self.snapshot.tenants if t.pod and t.pod.metadata.uid in gone]
        staying = [pod for pod in self.pods if pod.metadata.uid not in gone]
        return WholeNode(without(self.snapshot, tenants), staying)


class NodeInfo(Value, frozen=True):
    """A node with what its pods take. It keeps no pod, so a whole fleet's fit in memory."""

    snapshot: Snapshot  # slim
    idle: Snapshot  # the same with no pod on it
    requested: Amounts
    host_ports: HostPorts
    pods: tuple[PodGroup, ...]
    repelling: tuple[PodGroup, ...]  # those of `pods` that have anti-affinity
    volume_claims: frozenset[Name]

    @classmethod
    def of(cls, whole: WholeNode, idle: Snapshot | None = None) -> Self:
        """The scheduler counts each pod until it has finished. Give `idle` if it is known."""
        snapshot, active = whole.snapshot, [pod for pod in whole.pods if not pod.finished]
        demands = [demand_of(as_scheduled(pod)) for pod in active]
        groups = tuple(map(group_of, active))
        return cls(
            snapshot.slim(),
            idle or without(snapshot, snapshot.tenants).slim(),
            total(demand.requests for demand in demands),
            frozenset(port for demand in demands for port in demand.host_ports),
            groups,
            tuple(group for group in groups if group.anti_affinity),
            frozenset(name for pod in active for name in volume_claims_of(pod)),
        )

    @property
    def node(self) -> Node:
        return self.snapshot.node


@dataclass
class Cluster:
    nodes: Mapping[str, NodeInfo]
    # Each kind is asked for only once a pod needs it. None means that it cannot be read.
    read: Callable[[type], Iterable[Any] | None]
    read_pools: Callable[[], Sequence[Pool] | None]
    read_nodes: Callable[[Sequence[str]], Iterable[WholeNode]]  # those that still exist
    nominated: Sequence[Pod] = ()  # waiting for the node on which they have preempted others
    read_shared_devices: Callable[[], Iterable[SharedDevice]] = tuple
    doubt: str = ""  # why none of this can be trusted
    only: Sequence[str] | None = None  # the namespaces whose pods are known, if not all are
    added: Sequence[Any] = ()  # objects that would be applied with the pods, and replace namesakes
    # By namespace, whether a reason may quote its LimitRanges and ResourceQuotas.
    may_quote: Callable[[str], bool] = lambda _: True
    pause: Callable[[], None] = lambda: None  # called before each verdict; it may raise
    _objects: dict[type, dict[Name, Any] | None] = field(default_factory=dict, init=False)

    def objects(self, shape: type[T]) -> dict[Name, T] | None:
        if shape not in self._objects:
            found = self.read(shape)
            added = {name_of(each): each for each in self.added if isinstance(each, shape)}
            stored = None if found is None else {name_of(each): each for each in found}
            if stored and shape in (dra.ResourceClaim, scheduling.PersistentVolumeClaim):
                added = {name: each for name, each in added.items() if name not in stored}
            self._objects[shape] = None if stored is None else stored | added
        return self._objects[shape]

    def within(self, shape: type[T], namespace: str) -> list[T] | None:
        found = self.objects(shape)
        if found is None:
            return None
        return [found[name] for name in sorted(found) if name[0] == namespace]


def matching(cluster: Cluster, selector: str) -> list[str]:
    """The nodes with these labels. Raises Invalid."""
    try:
        terms = parse_selector(selector)
    except ValueError as error:
        raise Invalid(f"In the selector, {error}.") from None
    return [
        name for name, info in cluster.nodes.items() if matches(terms, info.node.metadata.labels)
    ]


def name_of(whole: Any) -> Name:
    namespace = (whole.metadata.namespace or "default") if isinstance(whole, NAMESPACED) else ""
    return namespace, whole.metadata.name


def volume_claims_of(pod: Pod) -> list[Name]:
    sources = (volume.persistent_volume_claim for volume in pod.spec.volumes)
    return [(pod.metadata.namespace, s.claim_name) for s in sources if s and s.claim_name]
