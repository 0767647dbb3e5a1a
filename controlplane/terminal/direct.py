"""A cluster read straight from its API server. It only ever lists and gets."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from controlplane import kube
from controlplane.kube.kubeconfig import resolve
from controlplane.sync import wire
from controlplane.sync.endpoint import Discovery, Endpoint
from controlplane.sync.resources import RESOURCES, Resource
from controlplane.terminal import screen
from devices.errors import Unavailable
from devices.inventory import akri, dra, kueue, report, warnings, zones
from devices.inventory.events import Kind, SourceState
from devices.inventory.names import DNS_LABEL, cluster_name_for
from devices.inventory.objects import Lease, Node, Pod
from devices.inventory.quantity import amounts
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.scheduler import cluster as scheduler
from devices.scheduler.files import cluster_from
from devices.scheduler.terms import group_of
from devices.simulations.rules.budgets import Budget
from devices.sources import slim
from devices.text.wording import few, listing, several
from devices.waiting.rules.creation import Controller, can_ask_for, controller_of

T = TypeVar("T")

PAGE = 500
_KINDS = {shape: kind for kind, shape in OPTIONAL_KINDS.items()} | {
    Node: Kind.NODES,
    Pod: Kind.PODS,
    Lease: Kind.LEASES,
    report.NodeReport: Kind.REPORTS,
    zones.NodeResourceTopology: Kind.TOPOLOGIES,
    akri.Instance: Kind.INSTANCES,
    dra.DeviceClass: Kind.CLASSES,
    dra.ResourceSlice: Kind.SLICES,
    dra.ResourceClaim: Kind.RESOURCE_CLAIMS,
}
_RESOURCES = {shape: RESOURCES[kind] for shape, kind in _KINDS.items()} | {
    Budget: Resource("policy", "poddisruptionbudgets")
}
# Of these, a namespace's own are of use without the others'.
_NAMESPACED = (*scheduler.NAMESPACED, Pod, warnings.Event, kueue.Workload, kueue.LocalQueue)


class _Listed(NamedTuple):
    objects: list[Any] | None  # None if they cannot be read
    whole: bool = True  # if not, only those of `namespaces`


@contextmanager
def reading(options: argparse.Namespace, namespace: str = "") -> Iterator["Direct"]:
    """Shows progress, and at the end what could not be read."""
    try:
        target = resolve(options.kubeconfig, options.context)
        with kube.Client(target) as client, screen.progress() as tell:
            home = target.namespace if DNS_LABEL.fullmatch(target.namespace) else "default"
            direct = Direct(client, cluster_name_for(target.context), home, tell)
            direct.namespaces = [namespace or home]
            yield direct
    except kube.KubeError as error:
        raise Unavailable(error.message) from None
    for line in direct.caveats():
        screen.note(line)


class Direct:
    """Each kind is read once, when it is first asked for."""

    def __init__(
        self, client: kube.Client, name: str, home: str, tell: Callable[[str], None]
    ) -> None:
        self.name, self.home, self.tell = name, home, tell  # `home` is the context's namespace
        self.namespaces: Sequence[str] = [home]  # to read, if all of them are forbidden
        self._client, self._discovery = client, Discovery(client, max_age=3600)
        self._listed: dict[tuple[type, str], _Listed] = {}
        self._forbidden: set[str] = set()
        self._partly: set[str] = set()
        self._failures: dict[str, str] = {}
        self._skipped: list[str] = []

    def objects(self, shape: type[T], namespace: str = "") -> list[T] | None:
        """Of one namespace, or of all that can be read. None if none can."""
        return self._cached(shape, namespace).objects

    def is_whole(self, shape: type) -> bool:
        return self._cached(shape, "").whole

    def cluster(self) -> scheduler.Cluster:
        # The reports go first: an agent renews its Lease after it has written its report.
        has_agents = bool(self.objects(Node) and self.objects(report.NodeReport))
        leases = self.objects(Lease) or [] if has_agents else []
        now = datetime.now(UTC)
        alive = {each.metadata.name: _digest(each) for each in leases if _is_current(each, now)}
        self.objects(Pod)
        self.tell("Working out what each node holds")
        made = cluster_from(self._for_scheduling, lambda r: alive.get(r.metadata.name) == r.digest)
        read_pools = made.read_pools
        # Others' claims may hold any device.
        made.read_pools = lambda: read_pools() if self.is_whole(dra.ResourceClaim) else None
        if self.objects(Node) is None:
            made.doubt = "you may not list the cluster's nodes"
        elif not self.is_whole(Pod):
            made.doubt = "you may not list the pods of other namespaces"
            made.only = self.namespaces if self.objects(Pod) is not None else ()
        elif self._skipped:
            made.doubt = "some of the cluster's objects could not be read"
        return made

    def controller(self, namespace: str, kind: str, name: str) -> Controller | None:
        """None if it is gone. Raises Unavailable."""
        if not can_ask_for(namespace, kind, name):
            raise Unavailable(f"Slotboard does not read a {kind}.")
        resource = Resource("batch" if kind == "Job" else "apps", f"{kind.lower()}s")
        (path,) = resource._replace(namespace=namespace).paths()
        try:
            return controller_of(kind, wire.decode(self._client.get(f"{path}/{name}"), dict))
        except kube.NotFound:
            return None
        except kube.Forbidden as error:
            self._forbidden.add(resource.plural)
            raise Unavailable(error.message) from None
        except kube.KubeError as error:
            self._failures[resource.plural] = error.message
            raise Unavailable(error.message) from None

    def caveats(self) -> Iterator[str]:
        if self._partly:
            kinds, where = listing(sorted(self._partly)), listing(self.namespaces)
            yield f"You may read {kinds} in namespace {where}, but not in all namespaces."
        if forbidden := self._forbidden - self._failures.keys():
            yield f"You may not read {listing(sorted(forbidden), 'or')}."
        yield from (f"Could not read {kind}: {why}" for kind, why in self._failures.items())
        if self._skipped:
            yield f"Left out {several(len(self._skipped), 'odd object')}: {few(self._skipped, 2)}."

    def _for_scheduling(self, shape: type) -> list[Any] | None:
        # With no node to judge, the cluster's pods are of no use.
        return [] if shape is Pod and not self.objects(Node) else self.objects(shape)

    def _cached(self, shape: type, namespace: str) -> _Listed:
        if (shape, namespace) not in self._listed:
            self._listed[shape, namespace] = self._read(shape, namespace)
        return self._listed[shape, namespace]

    def _read(self, shape: type, namespace: str) -> _Listed:
        plural = _RESOURCES[shape].plural
        namespace = namespace if shape in _NAMESPACED else ""
        if (found := self._list(shape, namespace)) is not None:
            return _Listed(found)
        if shape in _NAMESPACED and not namespace:
            parts = [self.objects(shape, each) for each in self.namespaces]
            if None not in parts:
                self._partly.add(plural)
                return _Listed([each for part in parts for each in part or ()], whole=False)
        self._forbidden.add(plural)
        return _Listed(None, whole=False)

    def _list(self, shape: type, namespace: str) -> list[Any] | None:
        resource = _RESOURCES[shape]
        if resource.group and self._discovery.lacks(resource.group):
            return []
        resource = resource._replace(namespace=namespace or resource.namespace)
        endpoint, found = Endpoint(self._discovery, resource), list[Any]()
        try:
            self.tell(f"Reading {resource.plural}")
            for items in endpoint.pages(PAGE, kube.READ_TIMEOUT):
                found += self._decoded(shape, items)
                self.tell(f"Reading {resource.plural}: {len(found):,}")
        except kube.KubeError as error:
            state, _ = endpoint.diagnose(error)
            if state == SourceState.ABSENT:
                return []
            if state == SourceState.FAILING:
                # One kind's failure, as when its conversion webhook is down, spoils no other.
                if not resource.optional or error.status < 500:
                    raise Unavailable(error.message) from None
                self._failures[resource.plural] = error.message
            return None
        return found

    def _decoded(self, shape: type, items: Sequence[msgspec.Raw]) -> Iterator[Any]:
        decode: Callable[[msgspec.Raw], Any] = msgspec.json.Decoder(shape).decode
        for raw in items:
            try:
                if whole := _as_sync_keeps(decode(raw)):
                    yield whole
            except (ValueError, OverflowError, RecursionError) as error:
                self._skipped.append(f"one of {_RESOURCES[shape].plural} ({str(error)[:100]})")


def _as_sync_keeps(whole: Any) -> Any:
    """None for one that says nothing. Raises ValueError for one that the rules could not take."""
    match whole:
        case Pod():
            whole.spec.requests(), group_of(whole)
            return slim.pod(whole)
        case Node():
            amounts(whole.status.capacity), amounts(whole.status.allocatable)
        case kueue.Workload():
            return slim.queued(whole) if whole.queued else None
        case warnings.Event():
            return slim.event(whole)
    return whole


def _digest(lease: Lease) -> str:
    return lease.metadata.annotations.get(report.DIGEST_ANNOTATION, "")


def _is_current(lease: Lease, now: datetime) -> bool:
    """One look cannot see it change, so an agent whose clock is wrong counts as silent."""
    with suppress(ValueError, TypeError):
        since = (now - datetime.fromisoformat(lease.spec.renew_time)).total_seconds()
        return abs(since) < lease.spec.lease_duration_seconds and not lease.spec.released
    return False
