"""A node at one moment, as admission sees it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.objects import Node, Pod
from devices.inventory.quantity import amounts, is_extended
from devices.inventory.report import Grant, Report
from devices.inventory.resizes import as_allocated
from devices.inventory.slots import PINNED_CPUS
from devices.sources.plugin_rules import Terms
from devices.topology.allocations import TooWide, restore_kubelet
from devices.topology.demand import Amounts, Demand, HostPorts, demand_of, frozen
from devices.topology.manager import Kubelet
from devices.topology.rules import Undecidable


class Tenant(Value, frozen=True):
    """A pod on the node."""

    namespace: str
    name: str
    pod: Pod | None  # None if the kubelet lists a pod that the API server does not
    grants: tuple[Grant, ...] = ()
    assumed: bool = False  # not in the report, so its grants are predicted

    @property
    def requests(self) -> Amounts:
        if self.pod:
            return self.demand_of(self.pod).requests
        at_least = Counter(pods=1)
        for grant in self.grants:
            at_least.update({resource: len(ids) for resource, ids in grant.devices.items()})
            at_least.update({block.type: block.size for block in grant.memory})
            at_least.update(cpu=1000 * len(grant.cpu_ids))
        return frozen(at_least)

    def demand_of(self, pod: Pod) -> Demand:
        """By what the kubelet has allocated, which after a resize need not be the pod's spec."""
        demand = demand_of(as_allocated(pod))
        if self.assumed or demand.pod_level or not (self.grants and demand.whole.memory):
            return demand
        # Its pinned CPUs tell even before its status does.
        pinned = {grant.container: len(grant.cpu_ids) for grant in self.grants if grant.cpu_ids}
        if all(pinned.get(ask.container, ask.cpus) == ask.cpus for ask in demand.containers):
            return demand
        return demand_of(as_allocated(pod, pinned))


class World(Value, frozen=True):
    """One state that the node may be in."""

    kubelet: Kubelet | None  # None where a fact is missing
    used: Amounts  # what its pods request

    def charged(self, requests: Amounts, kubelet: Kubelet | None) -> "World":
        return World(kubelet, total([self.used, requests]))


class Snapshot(Value, frozen=True):
    """Made by `snapshot_of`. Nothing changes it: an admission gives a new one."""

    node: Node
    report: Report | None
    allocatable: Amounts
    tenants: tuple[Tenant, ...]
    # More than one only while the fate of an assumed pod hangs on the kubelet's random draws.
    worlds: tuple[World, ...]
    host_ports: HostPorts = frozenset()
    complete: bool = True  # False if there were too many worlds to keep
    missing: str = ""  # why no verdict can be given, as part of a sentence
    too_wide: bool = False
    # In an estimate, what is held by pods unknown. Ids in an estimate are made up.
    unowned: tuple[Grant, ...] | None = None
    terms: tuple[Terms, ...] = ()  # its device plugins' own

    @property
    def key(self) -> Hashable:
        """Equal for nodes that treat every pod alike, but for labels, taints and conditions."""
        return (
            self.worlds,
            self.allocatable,
            self.host_ports,
            self.complete,
            self.missing,
            self.estimate,
            self.terms,
        )

    @property
    def estimate(self) -> bool:
        return self.unowned is not None

    @property
    def kubelet(self) -> Kubelet | None:
        return self.worlds[0].kubelet

    @property
    def used(self) -> Amounts:
        """What its pods request, if every assumed pod that may be admitted is."""
        return self.worlds[0].used

    @property
    def reserved(self) -> set[tuple[str, str]]:
        """By resource and id, the devices and CPUs that its assumed pods are predicted to get."""
        grants = (grant for tenant in self.tenants if tenant.assumed for grant in tenant.grants)
        return {
            (resource, str(unit))
            for grant in grants
            for resource, units in ((PINNED_CPUS, grant.cpu_ids), *grant.devices.items())
            for unit in units
        }

    def slim(self) -> "Snapshot":
        """Small, and as good for verdicts. It can name no ids, and no tenant can leave it."""
        report = self.report and Report(problems=self.report.problems)
        return replace(self, report=report, tenants=())

    def with_more(self, resource: str, count: int) -> "Snapshot":
        """Once the plugin has offered that many further devices. They have no ids."""

        def grown(world: World) -> World:
            stock = world.kubelet and world.kubelet.stock(resource)
            if not (world.kubelet and stock and stock.homes == (0,)):
                return world
            return World(world.kubelet.restocked(stock.with_more(count)), world.used)

        allocatable = total([self.allocatable, ((resource, count),)])
        return replace(self, allocatable=allocatable, worlds=tuple(map(grown, self.worlds)))

    def aligns(self, pod: Pod) -> bool:
        """Whether the pod asks for anything that one of the resource managers hands out."""
        demand, kubelet = demand_of(pod.spec), self.kubelet
        asks = (kubelet.managed(ask, demand.pod_level) for ask in demand.containers if kubelet)
        return any(ask.amounts for ask in asks)

    def omits(self, resource: str) -> bool:
        """Whether the agent had to leave the resource's devices out of its report."""
        trimmed = self.report and any(each.source == "size" for each in self.report.problems)
        unlisted = self.kubelet and not self.kubelet.stock(resource)
        return bool(trimmed and unlisted and is_extended(resource))

    def may_leave_to_dra(self, resource: str) -> bool:
        """A removed plugin's resource stays listed, at zero. A DeviceClass can take it over."""
        kubelet = self.kubelet
        if kubelet is None or not kubelet.rules.dra_extended_resources:
            return False
        return (resource, 0) in self.allocatable and not kubelet.stock(resource)


def total(parts: Iterable[Amounts]) -> Amounts:
    summed: dict[str, int] = {}
    for part in parts:
        for resource, amount in part:
            summed[resource] = summed.get(resource, 0) + amount
    return frozen(summed)


def reported(
    node: Node,
    report: Report | None,
    tenants: Sequence[Tenant],
    missing: str = "",
    unowned: tuple[Grant, ...] | None = None,
    terms: tuple[Terms, ...] = (),
) -> Snapshot:
    """The node with those pods alone that its report accounts for."""
    kubelet, too_wide, allocatable = None, False, {}
    try:
        allocatable = amounts(node.status.allocatable)
        if missing or report is None:
            raise Undecidable(missing or "no agent reports on this node")
        grants = [grant for each in tenants for grant in each.grants]
        kubelet = restore_kubelet(node, report, [*grants, *(unowned or ())])
        if not allocatable.keys() >= {"cpu", "memory", "pods"}:
            raise Undecidable("the node's allocatable cpu, memory and pods are not reported")
        if unowned is None:
            _check_init_containers(kubelet, report, tenants)
    except (Undecidable, ValueError) as error:
        kubelet, missing, too_wide = None, str(error), isinstance(error, TooWide)
    demands = [tenant.demand_of(tenant.pod) for tenant in tenants if tenant.pod]
    requests = [demand.requests for demand in demands]
    requests += [tenant.requests for tenant in tenants if not tenant.pod]
    return Snapshot(
        node,
        report,
        frozen(allocatable),
        tuple(tenants),
        (World(kubelet, total(requests)),),
        frozenset(port for demand in demands for port in demand.host_ports),
        missing=missing,
        too_wide=too_wide,
        unowned=unowned,
        terms=terms,
    )


def _check_init_containers(kubelet: Kubelet, report: Report, tenants: Iterable[Tenant]) -> None:
    """Init containers keep their CPUs and devices, and only the checkpoints say which."""
    unread = {problem.source for problem in report.problems}
    damaged = not unread.isdisjoint({"cpu_manager_state", "kubelet_internal_checkpoint"})
    for pod in (tenant.pod for tenant in tenants):
        if not (pod and pod.spec.init_containers):
            continue
        recorded = pod.kubelet_uid in report.checkpointed and not damaged
        if not recorded and _init_holds(kubelet, demand_of(pod.spec)):
            raise Undecidable(
                "a pod's init container holds CPUs or devices, and the kubelet's checkpoint, "
                "which says which, could not be read"
            )


def _init_holds(kubelet: Kubelet, demand: Demand) -> bool:
    asks = (kubelet.managed(ask, demand.pod_level) for ask in demand.containers if ask.exits)
    return any(ask.cpus or any(count for _, count in ask.devices) for ask in asks)
