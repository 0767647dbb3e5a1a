"""One pod's way through the checks: the scheduler's filters, DRA, and then the kubelet."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory.objects import DEFAULT_SCHEDULER, Container, Node, Pod, Resources
from devices.inventory.quantity import amount, is_extended
from devices.scheduler import reasons
from devices.scheduler.affinity import InterPodAffinity
from devices.scheduler.allocator import Pick, times_met
from devices.scheduler.claims import Claims
from devices.scheduler.cluster import Cluster, volume_claims_of
from devices.scheduler.fleet import Fleet, Load
from devices.scheduler.kubelets import Admissions, Outcome
from devices.scheduler.reasons import Reason, doubt, worst
from devices.scheduler.spread import Spread, spreads_of
from devices.scheduler.terms import PodGroup, group_of
from devices.scheduler.volumes import Volumes
from devices.sources.plugin_rules import COMPANIONS
from devices.text.wording import listing
from devices.topology import REFUSED, UNKNOWN
from devices.topology.constraints import overdrawn, scheduler_objection
from devices.topology.demand import Demand, demand_of, ports_clash
from devices.topology.sentences import short_total

MAX_PODS = 1000  # on one node


class Variant(NamedTuple):
    """The pod as a node's kubelet gets it: without the resources that DRA serves there."""

    through_dra: tuple[str, ...]
    pod: Pod
    demand: Demand
    admissions: Admissions


class Judgement(NamedTuple):
    node: str
    schedulable: bool | None  # by the scheduler's filters alone
    reason: Reason | None  # from a check before the kubelet's
    variant: Variant
    outcome: Outcome | None = None  # the kubelet's, unless the pod never gets there
    picks: Sequence[Pick] = ()
    slots: Sequence[str] = ()

    @property
    def verdict(self) -> str:
        if self.outcome is None or self.outcome.verdict == REFUSED:
            return REFUSED
        return UNKNOWN if self.reason else self.outcome.verdict


class Candidate:
    """A pod that may be placed on a fleet, any number of times. It follows the fleet's changes."""

    def __init__(self, fleet: Fleet, pod: Pod, doubts: Sequence[Reason] = ()) -> None:
        """`doubts`, or refusals, hold on every node. Raises ValueError for a malformed rule."""
        cluster = fleet.cluster
        self.companions = _companions(fleet, pod)
        pod = _without(pod, self.companions)
        self.fleet, self.pod, self.group = fleet, pod, group_of(pod)
        self.affinity = InterPodAffinity(cluster, pod)
        self.spreads = spreads_of(pod, (info.node for info in fleet.nodes.values()))
        self.volumes, self.claims = Volumes(cluster, pod), Claims(cluster, pod)
        self.slots = fleet.slots_among(demand_of(pod.spec).requests)
        self._doubt = worst(*doubts, *_doubts(cluster, pod))
        self._refusal = self._doubt if self._doubt and self._doubt.sure else None
        self.by_dra = (*self.claims.served, *self.claims.maybe_served)
        self._variants: dict[tuple[str, ...], Variant] = {}
        self._objections: dict[str, Reason | None] = {}
        fleet.watch(self._count, everyone=self.affinity.has_terms or bool(self.spreads))

    def judge(self, name: str) -> Judgement:
        fleet = self.fleet
        fleet.cluster.pause()
        node, load = fleet.nodes[name].node, fleet.load(name)
        variant = self._variant(load)
        reason = self._refusal or self._filter(node, load, variant.demand)
        if self.companions:
            reason = worst(reason, self._without_companions(load))
        if name in fleet.nominated:
            reason = worst(reason, self._beside_nominated(node, load, variant.demand))
        picks: Sequence[Pick] = ()
        if not (reason and reason.sure) and (self.pod.spec.resource_claims or variant.through_dra):
            shortage, picks = self.claims.allocate(node, fleet.claims, variant.through_dra)
            reason = worst(reason, shortage)
        if reason and reason.sure:
            return Judgement(name, False, reason, variant)
        # What only a kubelet could object to leaves the scheduler's answer as it is.
        reason = reason or self._doubt
        schedulable = None if reason and reason.check != reasons.KUBELET else True
        booked, slots = fleet.slots.book(name, self.slots) if self.slots else (None, [])
        if booked and booked.sure:
            return Judgement(name, schedulable, booked, variant)
        outcome = variant.admissions.on(load.kubelet)
        return Judgement(name, schedulable, reason or booked, variant, outcome, picks, slots)

    def place(self, judgement: Judgement) -> None:
        """The judgement must be of the fleet as it is now, and not a refusal."""
        fleet, load = self.fleet, self.fleet.load(judgement.node)
        kubelet = judgement.outcome.after if judgement.outcome else load.kubelet
        fleet.add(
            judgement.node,
            self.group,
            load.plus(judgement.variant.demand)._replace(kubelet=kubelet),
        )
        if self.pod.spec.volumes or judgement.slots:
            fleet.use(volume_claims_of(self.pod), judgement.slots)
        if judgement.picks:
            fleet.allocate(judgement.picks, self.claims.wanted)

    def room(self, judgement: Judgement, *, surely: bool = True) -> int:
        """How many the node's totals and, if `surely`, its kubelet allow. It places none."""
        load, demand = self.fleet.load(judgement.node), judgement.variant.demand
        left = (
            (load.allocatable.get(name, 0) - load.requested.get(name, 0)) // each
            for name, each in demand.requests
            if each
        )
        most = max(0, min(*left, 1 if demand.host_ports else MAX_PODS))
        return judgement.variant.admissions.room(load.kubelet, most) if surely else most

    def local_room(self, judgement: Judgement) -> int:
        """As `room`, and its DRA devices too. Each replica must have claims of its own."""
        claims, variant, name = self.claims, judgement.variant, judgement.node
        requests = [each for key in variant.through_dra for each in claims.served.get(key, ())]
        requests += [each for claim in claims.wanted for each in claim.requests]
        most = self.room(judgement, surely=False)
        if requests:
            devices = self.fleet.claims.devices.on(self.fleet.nodes[name].node)
            most = times_met(requests, [each for each in devices if each.pool.complete], most)
        return variant.admissions.room(self.fleet.load(name).kubelet, most)

    def demand_on(self, name: str) -> Demand:
        return self._variant(self.fleet.load(name)).demand

    def is_hopeless(self, judgement: Judgement) -> bool:
        """Whether a refusal would stand even if all the node's pods had left."""
        if judgement.reason and judgement.reason.lasting:
            return True
        stopped_early = judgement.reason and judgement.reason.check != reasons.DRA
        if stopped_early and self.lasting_reason(judgement):
            return True
        idle = self.when_idle(judgement)
        return idle is None or (idle.verdict == REFUSED and idle.reason != "Evicted")

    def awaits_plugin(self, judgement: Judgement) -> bool:
        """Whether the node would be large enough, but has no healthy device of some resource."""
        node, load = self.fleet.nodes[judgement.node].node, self.fleet.load(judgement.node)
        requests = judgement.variant.demand.requests
        away = {
            name: count
            for name, _ in requests
            if not load.allocatable.get(name) and (count := unhealthy(node, name))
        }
        lasting = judgement.reason and judgement.reason.lasting
        return bool(away) and not (lasting or overdrawn(requests, {}, {**load.allocatable, **away}))

    def when_idle(self, judgement: Judgement) -> Outcome | None:
        """The kubelet's verdict if all the node's pods had left; None if the node is too small."""
        name, variant = judgement.node, judgement.variant
        if overdrawn(variant.demand.requests, {}, self.fleet.load(name).allocatable):
            return None
        return variant.admissions.on(self.fleet.kubelets.state(self.fleet.nodes[name].idle))

    def lasting_reason(self, judgement: Judgement) -> Reason | None:
        """What the pod's volumes or claims will always have against a node, even a full one."""
        node, through_dra = self.fleet.nodes[judgement.node].node, judgement.variant.through_dra
        found = [self.volumes.check(node, {})]
        if self.pod.spec.resource_claims or through_dra:
            shortage, _ = self.claims.allocate(node, self.fleet.claims, through_dra)
            found.append(shortage)
        return next((reason for reason in found if reason and reason.lasting), None)

    def _filter(self, node: Node, load: Load, demand: Demand) -> Reason | None:
        name, labels = node.metadata.name, node.metadata.labels
        if name not in self._objections:
            why = scheduler_objection(self.pod.spec, node)
            text = f"the scheduler passes it over: {why}"
            self._objections[name] = (
                Reason(reasons.CONSTRAINTS, text, lasting=True) if why else None
            )
        if objection := self._objections[name]:
            return objection
        if short := overdrawn(demand.requests, load.requested, load.allocatable):
            text = short_total(
                short.resource, dict(demand.requests), load.requested, load.allocatable
            )
            if sick := unhealthy(node, short.resource):
                text += f", and {sick} more {'is' if sick == 1 else 'are'} unhealthy"
            return Reason(reasons.TOTALS, text)
        if ports_clash(demand.host_ports, load.host_ports):
            return Reason(reasons.TOTALS, "a host port that the pod needs is taken")
        return worst(
            self.volumes.check(node, self.fleet.volume_users),
            *(spread.check(labels) for spread in self.spreads),
            self.affinity.check(labels),
        )

    def _without_companions(self, load: Load) -> Reason:
        names = listing(self.companions)
        if any(terms.companions for terms in load.kubelet.snapshot.terms):
            return doubt(reasons.TOTALS, f"another scheduler counts {names}, which is not modelled")
        return Reason(reasons.TOTALS, f"the node's plugin does not serve {names}", lasting=True)

    def _beside_nominated(self, node: Node, load: Load, demand: Demand) -> Reason | None:
        """The scheduler also filters as if the pods that have preempted here had arrived."""
        own = self.pod
        others = [
            pod
            for pod in self.fleet.nominated[node.metadata.name]
            if pod.spec.priority >= own.spec.priority and pod.metadata.uid != own.metadata.uid
        ]
        counters: list[InterPodAffinity | Spread] = [*self.spreads]
        if not self.affinity.is_skipped:
            counters.append(self.affinity)
        for pod in others:
            load = load.plus(demand_of(pod.spec))
            for counter in counters:
                counter.count(node, group_of(pod), 1)
        reason = self._filter(node, load, demand)
        for pod in others:
            for counter in counters:
                counter.count(node, group_of(pod), -1)
        return reason and replace(reason, text=f"{reason.text}, counting the pods nominated for it")

    def _count(self, node: Node, group: PodGroup, change: int) -> None:
        self.affinity.count(node, group, change)
        for spread in self.spreads:
            spread.count(node, group, change)

    def _variant(self, load: Load) -> Variant:
        through_dra = tuple(name for name in self.by_dra if not load.allocatable.get(name))
        if through_dra not in self._variants:
            pod = _without(self.pod, through_dra)
            admissions = Admissions(self.fleet.kubelets, pod)
            self._variants[through_dra] = Variant(through_dra, pod, demand_of(pod.spec), admissions)
        return self._variants[through_dra]


def unhealthy(node: Node, resource: str) -> int:
    """A kubelet leaves a plugin's unhealthy devices out of the node's allocatable."""
    if not is_extended(resource):
        return 0
    capacity, healthy = (
        amount(resource, side.get(resource, "0"))
        for side in (node.status.capacity, node.status.allocatable)
    )
    return max(capacity - healthy, 0)


def _companions(fleet: Fleet, pod: Pod) -> list[str]:
    """What it asks for that no node offers, because a plugin's own scheduler counts it."""
    asked = [name for name, _ in demand_of(pod.spec).whole.devices if name in COMPANIONS]
    every = (terms for info in fleet.nodes.values() for terms in info.snapshot.terms)
    return asked if asked and any(terms.companions for terms in every) else []


def _doubts(cluster: Cluster, pod: Pod) -> Iterator[Reason]:
    if cluster.doubt:
        yield doubt(reasons.CONSTRAINTS, cluster.doubt)
    if pod.spec.scheduler_name not in ("", DEFAULT_SCHEDULER):
        text = f"the scheduler {pod.spec.scheduler_name} may have further rules of its own"
        yield doubt(reasons.CONSTRAINTS, text)


def _without(pod: Pod, resources: Collection[str]) -> Pod:
    def stripped(container: Container) -> Container:
        requests, limits = (
            {name: each for name, each in side.items() if name not in resources}
            for side in (container.resources.requests, container.resources.limits)
        )
        return replace(container, resources=Resources(requests, limits))

    if not resources:
        return pod
    spec = pod.spec
    apps, inits = tuple(map(stripped, spec.containers)), tuple(map(stripped, spec.init_containers))
    return replace(pod, spec=replace(spec, containers=apps, init_containers=inits))
