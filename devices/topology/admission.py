"""The kubelet's admission handlers in their order, and the node that they leave behind."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cached_property

from msgspec.structs import replace

from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Node, Pod
from devices.inventory.report import Grant, KubeletSettings, Report
from devices.inventory.resizes import as_allocated
from devices.topology import constraints, plugins
from devices.topology.demand import Demand, demand_of, ports_clash
from devices.topology.manager import (
    COMBINATIONS_PER_SECOND,
    MAX_BRANCHES,
    Course,
    Failure,
    Kubelet,
    courses,
    differs_on_openshift,
)
from devices.topology.predictions import predicted_grants
from devices.topology.snapshot import Snapshot, Tenant, World, reported

ADMITTED, REFUSED, UNCERTAIN, UNKNOWN = "admitted", "refused", "uncertain", "unknown"
VERDICTS = (ADMITTED, UNCERTAIN, UNKNOWN, REFUSED)  # from best to worst

MAX_SECONDS = 600
STUCK = "the kubelet is stuck admitting an earlier pod, and needs that pod deleted and a restart"

_LAST = datetime.max.replace(tzinfo=UTC)


class Admission:
    """What the kubelet would do with a pod. `explain` puts it into words."""

    def __init__(self, snapshot: Snapshot, pod: Pod) -> None:
        self.snapshot, self.pod, self.demand = snapshot, pod, demand_of(pod.spec)
        self.complete = snapshot.complete
        self.terms = plugins.asked_of(snapshot.terms, self.demand) if snapshot.terms else []
        self.outcomes: list[tuple[World, Course]] = []
        self.missing = snapshot.missing or self._unmodelled()
        for world in snapshot.worlds:
            if world.kubelet and not self.missing:
                self.outcomes += [(world, each) for each in self._follow(world, world.kubelet)]
        self.successes = [course for _, course in self.outcomes if not course.failure]
        self.failures = [course.failure for _, course in self.outcomes if course.failure]
        self.missing = self.missing or self._doubt()

    @property
    def verdict(self) -> str:
        if self.missing:
            return UNKNOWN
        if (self.successes and self.failures) or not (self.complete or self._only_totals_count()):
            return UNCERTAIN
        return ADMITTED if self.successes else REFUSED

    @property
    def reason(self) -> str:
        """The kubelet's, for a refusal."""
        return self.failures[0].reason if self.verdict == REFUSED else ""

    @property
    def seconds(self) -> int:
        """About how long the kubelet would take to decide, during which it admits no other pod."""
        most = max((course.combinations for _, course in self.outcomes), default=0)
        return most // COMBINATIONS_PER_SECOND

    @property
    def stalls(self) -> bool:
        """Whether that is so long that the pod had better not be sent."""
        return self.seconds >= MAX_SECONDS

    @property
    def presumed(self) -> bool:
        """Whether the verdict takes a kubelet newer than any known to follow the newest rules."""
        kubelet = self.snapshot.kubelet
        return bool(kubelet and kubelet.rules.presumed)

    @property
    def numa_nodes(self) -> tuple[int, ...]:
        """Where an admitted pod is aligned; empty if it is free to lie anywhere."""
        if not self.successes:
            return ()
        course, mask = self.successes[0], 0
        for placement in course.placements:
            mask |= (placement.hint.mask or 0) if placement.ask.amounts else 0
        return course.kubelet.layout.ids_of(mask)

    @cached_property
    def grants(self) -> tuple[Grant, ...]:
        """What an admitted pod gets. CPU ids are exact; device ids are one possible draw."""
        return predicted_grants(self.snapshot, self.successes[0]) if self.successes else ()

    @cached_property
    def after(self) -> Snapshot:
        """The node once the pod has been sent to it, and if admitted, has started."""
        before, requests = self.snapshot, self.demand.requests
        if self.verdict == REFUSED:
            return before
        if self.missing:
            worlds = [World(None, before.used).charged(requests, None)]
        else:
            admitted = (w.charged(requests, c.kubelet) for w, c in self.outcomes if not c.failure)
            worlds = list(dict.fromkeys((*admitted, *(w for w, c in self.outcomes if c.failure))))
        metadata = self.pod.metadata
        tenant = Tenant(metadata.namespace, metadata.name, self.pod, self.grants, assumed=True)
        return replace(
            before,
            tenants=(*before.tenants, tenant),
            worlds=tuple(worlds[:MAX_BRANCHES]),
            host_ports=before.host_ports | self.demand.host_ports,
            complete=self.complete and len(worlds) <= MAX_BRANCHES,
            missing=before.missing
            or (self.missing and "what an earlier pod was given is not reported yet"),
        )

    def _follow(self, world: World, kubelet: Kubelet) -> Iterable[Course]:
        pod, demand, node = self.pod, self.demand, self.snapshot.node
        if failure := constraints.under_pressure(pod, demand, node):
            return [Course(kubelet, failure=failure)]
        ways = courses(kubelet, demand)
        self.complete &= ways.complete
        followed: Iterable[Course] = ways.followed
        if self.terms and (objection := plugins.objection(self.terms, demand)):
            followed = (plugins.refusing(way, *objection) for way in followed)
        return [
            way if way.failure else replace(way, failure=self._fit(world, way.kubelet))
            for way in followed
        ]

    def _fit(self, world: World, allocated: Kubelet) -> Failure | None:
        demand, snapshot = self.demand, self.snapshot
        allocatable = dict(snapshot.allocatable)
        if any(count and allocated.stock(name) for name, count in demand.whole.devices):
            # So that a neighbour's unhealthy device does not count against this pod.
            for stock in allocated.stocks:
                allocatable[stock.resource] = max(allocatable.get(stock.resource, 0), stock.held)
        requests = constraints.advertised(demand.requests, allocatable)
        clash = ports_clash(demand.host_ports, snapshot.host_ports)
        return (
            constraints.wrong_system(self.pod.spec, snapshot.node)
            or constraints.overdrawn(requests, dict(world.used), allocatable)
            or constraints.misplaced(self.pod, snapshot.node, clash)
            or _unsupported(demand, allocated)
        )

    def _unmodelled(self) -> str:
        kubelet = self.snapshot.kubelet
        if kubelet and kubelet.rules.pod_level_managers and self.demand.pod_level:
            return "pinning by spec.resources (PodLevelResourceManagers) is not modelled"
        for resource, count in self.demand.whole.devices:
            if self.snapshot.omits(resource):
                return f"the node's report grew too large, and leaves out {resource}"
            if count and self.snapshot.may_leave_to_dra(resource):
                return f"the node's plugin for {resource} is gone, and DRA may serve it instead"
        return ""

    def _doubt(self) -> str:
        """A missing fact that turned out to matter."""
        if constraints.is_critical(self.pod) and any(
            failure.reason.startswith("OutOf") for failure in self.failures
        ):
            return (
                "the node is full, and whether this critical pod can evict others is not modelled"
            )
        kubelet = self.snapshot.kubelet
        if self.terms and self.successes and (doubt := plugins.doubt(self.terms, self.demand)):
            return doubt
        if kubelet and kubelet.rules.on_openshift() and self._differs_on_openshift():
            return (
                f"OpenShift's kubelet 1.{kubelet.rules.minor} would treat this pod otherwise than "
                "Kubernetes' own, and a node does not show which it runs"
            )
        if kubelet and self.successes and self.failures:
            for resource, _ in self.demand.whole.devices:
                if (stock := kubelet.stock(resource)) and stock.unlocated:
                    return (
                        f"it depends on the NUMA nodes of unhealthy {resource} devices, "
                        "which the kubelet hides and which were never seen healthy"
                    )
        return ""

    def _differs_on_openshift(self) -> bool:
        kubelets = (world.kubelet for world in self.snapshot.worlds)
        return any(each and differs_on_openshift(each, self.demand) for each in kubelets)

    def _only_totals_count(self) -> bool:
        kubelet = self.snapshot.kubelet
        return bool(kubelet and not kubelet.rules.strict and not kubelet.memory)


def _unsupported(demand: Demand, kubelet: Kubelet) -> Failure | None:
    rules = kubelet.rules
    if demand.pod_level and rules.skips_pod_level_pinning and not rules.pod_level_resources:
        return Failure(
            "PodLevelResourcesNotSupported", "PodLevelResources feature gate is disabled"
        )
    return None


def admit(snapshot: Snapshot, pod: Pod) -> Admission:
    """Judge a pod as if it were bound to the node now. Chain calls through `.after`."""
    return Admission(snapshot, pod)


def snapshot_of(
    node: Node, report: Report | None, pods: Iterable[Pod], *, missing: str = ""
) -> Snapshot:
    """A node with the pods bound to it, finished ones included. Each counts exactly once.

    A pod that the report does not have yet is admitted here, in order of creation, as the kubelet
    is about to do. `missing` gives a reason to distrust the report.
    """
    return observed(NodeFacts.join(node, report, True, pods), missing)


def observed(facts: NodeFacts, missing: str = "") -> Snapshot:
    """As `snapshot_of`, for a node of a live cluster."""
    node, report, held = facts.node, facts.report, facts.occupancy
    terms = plugins.terms_on(facts)
    if report and not facts.fresh:
        missing = missing or "the node's agent has not reported recently"
    if report is None or missing:
        active = (pod for pod in facts.pods if not pod.finished)
        tenants = [Tenant(pod.metadata.namespace, pod.metadata.name, pod) for pod in active]
        return reported(node, report, tenants, missing, terms=terms)
    tenants = [Tenant(each.namespace, each.name, each.pod, each.grants) for each in held.admitted]
    # A terminating pod that the kubelet no longer lists has stopped already.
    arriving = [
        replace(pod, spec=as_allocated(pod))
        for pod in held.unreported
        if not pod.metadata.deletion_timestamp
    ]
    return assume(reported(node, report, tenants, terms=terms), in_creation_order(arriving))


def in_creation_order(pods: Iterable[Pod]) -> list[Pod]:
    """Pods that have started come first, and those not created yet last."""

    def rank(pod: Pod) -> tuple[bool, float]:
        created = pod.metadata.creation_timestamp or _LAST
        return pod.status.phase != "Running", created.timestamp()

    return sorted(pods, key=rank)


def without(snapshot: Snapshot, leaving: Collection[Tenant]) -> Snapshot:
    """The node after some of its tenants have gone."""
    gone = set(map(id, leaving))
    staying = [tenant for tenant in snapshot.tenants if id(tenant) not in gone]
    if snapshot.estimate and not staying:
        snapshot = replace(snapshot, unowned=())
    return _rebuilt(snapshot, snapshot.report, staying)


def with_settings(snapshot: Snapshot, settings: KubeletSettings) -> Snapshot:
    """The node under other Topology Manager settings. Its pods keep what they hold."""
    report = snapshot.report and replace(snapshot.report, settings=settings)
    return _rebuilt(snapshot, report, snapshot.tenants)


def recovered(snapshot: Snapshot, resources: Collection[str]) -> Snapshot:
    """The node once all the devices of these resources are healthy again."""
    node, report = snapshot.node, snapshot.report
    if report is None:
        return snapshot
    devices = tuple(
        replace(each, healthy=True) if each.resource in resources else each
        for each in report.devices
    )
    listed = Counter(each.resource for each in devices if each.resource in resources)
    counts = {name: str(count) for name, count in listed.items()}
    status = replace(node.status, allocatable=node.status.allocatable | counts)
    healed = replace(snapshot, node=replace(node, status=status))
    return _rebuilt(healed, replace(report, devices=devices), snapshot.tenants)


def _rebuilt(snapshot: Snapshot, report: Report | None, tenants: Collection[Tenant]) -> Snapshot:
    settled = [tenant for tenant in tenants if not tenant.assumed]
    node, missing = snapshot.node, snapshot.missing
    known = reported(node, report, settled, missing, snapshot.unowned, snapshot.terms)
    return assume(known, [tenant.pod for tenant in tenants if tenant.assumed and tenant.pod])


def assume(snapshot: Snapshot, pods: Iterable[Pod]) -> Snapshot:
    for pod in pods:
        admission = admit(snapshot, pod)
        if admission.verdict == REFUSED and pod.status.phase == "Running":
            admission.missing = "it runs, though the report leaves no room for it"
        snapshot = admission.after
        if admission.verdict == REFUSED and admission.failures[0].hangs:
            snapshot = replace(snapshot, missing=STUCK)
    return snapshot
