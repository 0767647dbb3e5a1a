"""A pod's ResourceClaims, and the extended resources that a DeviceClass serves."""

from collections.abc import Sequence
from typing import NamedTuple

from devices.inventory import dra
from devices.inventory.objects import Node, Pod
from devices.inventory.quantity import is_extended
from devices.scheduler import shortage
from devices.scheduler.allocator import Option, Pick, Undecided, allocate
from devices.scheduler.cluster import Cluster, Name
from devices.scheduler.devices import Device, Devices
from devices.scheduler.reasons import DRA, Reason, doubt, unread, worst
from devices.sources.dra.selectors import SelectorFailed

SKIPS_INCOMPLETE_POOLS = 35  # the scheduler's minor version

Requests = list[list[Option]]


class Wanted(NamedTuple):
    title: str
    requests: Requests
    name: Name | None  # None if each pod gets its own, from a template
    allocation: dra.Allocation | None


class ClaimStates:
    """The devices, and the named claims whose allocation differs from the cluster's."""

    def __init__(self, cluster: Cluster) -> None:
        pools, classes = cluster.read_pools(), cluster.objects(dra.DeviceClass)
        rules = cluster.objects(dra.DeviceTaintRule)
        by_name = {name: each for (_, name), each in (classes or {}).items()}
        self.devices = Devices(pools or (), list((rules or {}).values()), by_name)
        self.unread = (
            "resourceslices" if pools is None else "devicetaintrules" if rules is None else ""
        )
        self.allocated: dict[Name, list[Device]] = {}
        self.released: set[Name] = set()
        self.evicted: set[str] = set()  # the uids of pods
        versions = (info.node.status.node_info.kubelet_version for info in cluster.nodes.values())
        minors = (version.split(".")[1] for version in versions if "." in version)
        self.minor = max((int(minor) for minor in minors if minor.isdecimal()), default=0)


class Claims:
    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self._cluster, self._namespace = cluster, pod.metadata.namespace
        self._problems: list[Reason] = []
        self.wanted: list[Wanted] = []
        made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
        for entry in pod.spec.resource_claims:
            if name := entry.resource_claim_name or made.get(entry.name):
                self._add_claim(name)
            elif entry.resource_claim_template_name:
                self._add_template(entry.name, entry.resource_claim_template_name)
            else:
                self._problems.append(doubt(DRA, f"the claim {entry.name} is not known"))
        self.served: dict[str, Requests] = {}  # extended resources, where no plugin offers them
        self.maybe_served: set[str] = set()  # the same, if the classes cannot be read
        for resource, count in pod.spec.requests().items():
            if count and (is_extended(resource) or resource.startswith(dra.CLASS_PREFIX)):
                self._add_resource(resource, count)

    @property
    def problem(self) -> Reason | None:
        """What holds on every node."""
        return worst(*self._problems)

    def allocate(
        self, node: Node, states: ClaimStates, resources: Sequence[str]
    ) -> tuple[Reason | None, list[Pick]]:
        """`resources` are those of `served` that no plugin on this node offers."""
        problem = self.problem
        if problem and problem.sure:
            return problem, []
        requests = [each for name in resources for each in self.served.get(name, ())]
        for claim in self.wanted:
            reached = _reaches(node, claim, states)
            if reached is False:
                return Reason(DRA, f"{claim.title} is allocated already, on other nodes"), []
            requests += claim.requests if reached is None else ()
        if self.maybe_served.intersection(resources):
            return unread(DRA, "deviceclasses"), []
        if not requests:
            return problem, []
        if states.unread == "resourceslices":
            return unread(DRA, states.unread), []
        try:
            reason, picks = _allocate(requests, states.devices.on(node), states.minor)
        except (SelectorFailed, Undecided) as error:
            return doubt(DRA, str(error)), []
        return worst(reason, problem, unread(DRA, states.unread) if states.unread else None), picks

    def may_take(self, devices: Sequence[Device]) -> bool:
        requests = [*self.served.values(), *(claim.requests for claim in self.wanted)]
        options = [option for own in requests for options in own for option in options]
        try:
            return any(o.shares_of(device) is not None for o in options for device in devices)
        except SelectorFailed:
            return True

    def _add_claim(self, name: str) -> None:
        claims, title = self._cluster.objects(dra.ResourceClaim), f"claim {name}"
        claim = (claims or {}).get((self._namespace, name))
        if claims is None:
            self._problems.append(unread(DRA, "resourceclaims"))
        elif claim is None or claim.metadata.deletion_timestamp:
            state = "does not exist" if claim is None else "is being deleted"
            self._problems.append(Reason(DRA, f"the {title} {state}", lasting=True))
        elif all(each.title != title for each in self.wanted):
            allocation = claim.status.allocation
            requests = self._requests(title, claim.spec, needed=allocation is None)
            self.wanted.append(Wanted(title, requests, (self._namespace, name), allocation))

    def _add_template(self, entry: str, name: str) -> None:
        templates = self._cluster.objects(dra.ResourceClaimTemplate)
        if templates is None:
            self._problems.append(unread(DRA, "resourceclaimtemplates"))
        elif template := templates.get((self._namespace, name)):
            title = f"the pod's claim {entry}"
            self.wanted.append(Wanted(title, self._requests(title, template.spec.spec), None, None))
        else:
            text = f"the ResourceClaimTemplate {name} does not exist"
            self._problems.append(Reason(DRA, text, lasting=True))

    def _add_resource(self, resource: str, count: int) -> None:
        classes = self._cluster.objects(dra.DeviceClass)
        if classes is None:
            self.maybe_served.add(resource)
        serving = [
            each
            for each in (classes or {}).values()
            if resource in (each.spec.extended_resource_name, dra.CLASS_PREFIX + each.metadata.name)
        ]
        if serving:  # Of several, the scheduler takes the newest.
            newest = max(serving, key=lambda each: str(each.metadata.creation_timestamp))
            option = Option("the pod's resources", resource, dra.Request(count=count), newest, ())
            self.served[resource] = [[option]]

    def _requests(self, title: str, spec: dra.ClaimSpec, *, needed: bool = True) -> Requests:
        classes = self._cluster.objects(dra.DeviceClass)
        if classes is None:
            self._problems += [unread(DRA, "deviceclasses")] * needed
            return []
        found: Requests = []
        for request in spec.devices.requests or ():
            found.append([])
            for name, option in request.options().items():
                covering = [
                    each
                    for each in spec.devices.constraints or ()
                    if not each.requests or {name, request.name}.intersection(each.requests)
                ]
                if device_class := classes.get(("", option.device_class_name)):
                    found[-1].append(Option(title, name, option, device_class, covering))
                elif needed:
                    text = f"the DeviceClass {option.device_class_name} does not exist"
                    self._problems.append(Reason(DRA, text, lasting=True))
        return [options for options in found if options]


def _reaches(node: Node, claim: Wanted, states: ClaimStates) -> bool | None:
    """Whether the node reaches the claim's devices; None if it has none yet."""
    if claim.name in states.allocated:
        return all(device.is_reached_from(node) for device in states.allocated[claim.name])
    if claim.allocation is None or claim.name in states.released:
        return None
    selector = claim.allocation.node_selector
    return selector is None or selector.selects(node.metadata.name, node.metadata.labels)


def _allocate(
    requests: Requests, devices: list[Device], minor: int
) -> tuple[Reason | None, list[Pick]]:
    complete = [device for device in devices if device.pool.complete]
    if len(complete) < len(devices):
        pool = next(device.pool.key for device in devices if not device.pool.complete)
        text = f"the pool {pool} lacks some of its slices"
        if any(option.wants_all for options in requests for option in options):
            return Reason(DRA, f"{text}, so a request for all devices cannot be met"), []
        if allocate(requests, complete) is None and (picks := allocate(requests, devices)):
            if minor >= SKIPS_INCOMPLETE_POOLS:
                return Reason(DRA, f"{text}, and the scheduler skips it"), []
            return doubt(DRA, f"{text}, and schedulers skip such a pool from 1.35"), picks
    picks = allocate(requests, complete)
    return (shortage.explain(requests, devices), []) if picks is None else (None, picks)
