"""A cluster on which pods are placed and taken back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

from devices.inventory import dra
from devices.inventory.objects import Node, Pod
from devices.scheduler.allocator import Pick
from devices.scheduler.claims import ClaimStates, Wanted
from devices.scheduler.cluster import Cluster, Name, NodeInfo
from devices.scheduler.kubelets import Kubelets, KubeletState
from devices.scheduler.slots import SharedSlots, asks_akri
from devices.scheduler.terms import PodGroup, group_of
from devices.topology.demand import Amounts, Demand, HostPorts, demand_of

Watcher = Callable[[Node, PodGroup, int], None]  # told that such pods came to a node, or left


class Load(NamedTuple):
    """What is on a node."""

    allocatable: Mapping[str, int]
    requested: Mapping[str, int]
    host_ports: HostPorts
    kubelet: KubeletState

    def plus(self, demand: Demand) -> "Load":
        requested = dict(self.requested)
        for name, amount in demand.requests:
            requested[name] = requested.get(name, 0) + amount
        return Load(self.allocatable, requested, self.host_ports | demand.host_ports, self.kubelet)


class Fleet:
    """Changes are made in place, as a copy for each of thousands of pods would cost too much.

    `with fleet.trial():` takes back those made within it.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.nodes, self.kubelets = cluster, dict(cluster.nodes), Kubelets()
        self.nominated: dict[str, list[Pod]] = {}
        for pod in cluster.nominated:
            self.nominated.setdefault(pod.status.nominated_node_name, []).append(pod)
        self._loads: dict[str, Load] = {}
        self._unlisted: dict[str, dict[str, int]] = {}  # by node and resource
        self._placed: list[tuple[Node, PodGroup]] = []
        self._watchers: list[Watcher] = []
        self._undo: list[Callable[[], object]] = []
        self.volume_users = Counter(
            name for info in self.nodes.values() for name in info.volume_claims
        )

    @cached_property
    def claims(self) -> ClaimStates:
        return ClaimStates(self.cluster)

    @cached_property
    def slots(self) -> SharedSlots:
        return SharedSlots(self.cluster.read_shared_devices())

    def slots_among(self, requests: Amounts) -> Amounts:
        """The requests for Akri's slots. From now on, nodes count all the free ones of those."""
        wanted = self.slots.among(requests) if asks_akri(requests) else ()
        for resource, _ in wanted:
            for name, further in self.slots.unlisted(resource):
                if resource not in self._unlisted.setdefault(name, {}):
                    self._unlisted[name][resource] = further
                    if name in self._loads:
                        self._loads[name] = self._with_more(self._loads[name], resource, further)
        return wanted

    def _with_more(self, load: Load, resource: str, count: int) -> Load:
        if not load.allocatable.get(resource):
            return load
        snapshot = load.kubelet.snapshot.with_more(resource, count)
        allocatable = {**load.allocatable, resource: load.allocatable[resource] + count}
        return load._replace(allocatable=allocatable, kubelet=self.kubelets.state(snapshot))

    def watch(self, watcher: Watcher, *, everyone: bool) -> None:
        """Tell it of the pods so far, all or only those with anti-affinity, and of each change."""
        for info in self.nodes.values():
            node = info.node
            for group in info.pods if everyone else info.repelling:
                watcher(node, group, 1)
        for node, group in self._placed:
            watcher(node, group, 1)
        self._watchers.append(watcher)

    def load(self, name: str) -> Load:
        if (known := self._loads.get(name)) is None:
            info = self.nodes[name]
            known = Load(
                dict(info.snapshot.allocatable),
                dict(info.requested),
                info.host_ports,
                self.kubelets.of(info),
            )
            if name in self._unlisted:
                for resource, further in self._unlisted[name].items():
                    known = self._with_more(known, resource, further)
            self._loads[name] = known
        return known

    def free(self, resource: str, nodes: Iterable[str]) -> int:
        """What the nodes' totals leave of it together."""
        loads = map(self.load, nodes)
        return sum(
            max(e.allocatable.get(resource, 0) - e.requested.get(resource, 0), 0) for e in loads
        )

    @contextmanager
    def trial(self) -> Iterator[None]:
        mark = self.mark()
        try:
            yield
        finally:
            self.undo(mark)

    def mark(self) -> int:
        return len(self._undo)

    def undo(self, mark: int) -> None:
        while len(self._undo) > mark:
            self._undo.pop()()

    def add(self, name: str, group: PodGroup, load: Load) -> None:
        """One more pod is on the node, which then has this load."""
        node = self.nodes[name].node
        self._undo += [partial(self._loads.__setitem__, name, self.load(name)), self._placed.pop]
        self._loads[name] = load
        self._placed.append((node, group))
        self._do(partial(self._count, node, [group]))

    def use(self, volume_claims: Sequence[Name], slots: Sequence[str]) -> None:
        self._do(partial(self._use, volume_claims, slots))

    def allocate(self, picks: Sequence[Pick], claims: Iterable[Wanted]) -> None:
        for pick in picks:
            pick.take()
            self._undo.append(pick.release)
        for claim in claims:
            given = [pick.device for pick in picks if pick.option.claim == claim.title]
            if claim.name and given:
                self.claims.allocated[claim.name] = given
                self._undo.append(partial(self.claims.allocated.pop, claim.name))

    def evict(self, emptier: NodeInfo, pods: Collection[Pod]) -> None:
        """`emptier` is their node without them. Nothing may have been placed on that node."""
        name = emptier.node.metadata.name
        using = (pod for pod in pods if asks_akri(demand_of(pod.spec).requests))
        slots = [each for pod in using for each in self.slots.held_by(pod)]
        before, load = self.nodes[name], self.load(name)
        self.nodes[name] = emptier
        del self._loads[name]
        self._undo += [
            partial(self.nodes.__setitem__, name, before),
            partial(self._loads.__setitem__, name, load),
        ]
        active = [group_of(pod) for pod in pods if not pod.finished]
        self._do(partial(self._count, before.node, active), -1)
        self._do(partial(self._use, before.volume_claims - emptier.volume_claims, slots), -1)
        if any(
            pod.spec.resource_claims or pod.status.extended_resource_claim_status for pod in pods
        ):
            self._release_claims({pod.metadata.uid for pod in pods})

    def _release_claims(self, uids: set[str]) -> None:
        """Kubernetes deallocates a claim when its last pod has gone."""
        states = self.claims
        self._undo.append(partial(states.evicted.difference_update, uids - states.evicted))
        states.evicted |= uids
        for name, claim in (self.cluster.objects(dra.ResourceClaim) or {}).items():
            users = {each.uid for each in claim.status.reserved_for}
            if users & uids and users <= states.evicted and name not in states.released:
                states.released.add(name)
                self._undo.append(partial(states.released.remove, name))
                for device, taking in states.devices.of_claims.get(name, ()):
                    device.release(taking)
                    self._undo.append(partial(device.take, taking))

    def _do(self, change: Callable[[int], None], sign: int = 1) -> None:
        change(sign)
        self._undo.append(partial(change, -sign))

    def _count(self, node: Node, groups: Iterable[PodGroup], change: int) -> None:
        for group in groups:
            for watcher in self._watchers:
                watcher(node, group, change)

    def _use(self, volume_claims: Iterable[Name], slots: Iterable[str], change: int) -> None:
        for name in volume_claims:
            self.volume_users[name] += change
        for device in slots:
            self.slots.free[device] -= change
