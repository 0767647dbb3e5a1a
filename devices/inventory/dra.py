"""Dynamic Resource Allocation's objects, in `resource.k8s.io` v1, v1beta2 and v1beta1.

Drivers' opaque configuration, which may hold secrets, is not declared and so never decoded.
"""

from collections import Counter
from enum import StrEnum
from typing import Any

from msgspec import field

from devices.inventory.base import KubeValue
from devices.inventory.objects import Metadata, Taint, Toleration
from devices.inventory.selectors import NodeSelector

GROUP = "resource.k8s.io"
TAINT_RULE_VERSIONS = ("v1", "v1beta2", "v1alpha3")
VERSIONS = ("v1", "v1beta2", "v1beta1")
POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
QUOTA_SUFFIX = ".deviceclass.resource.k8s.io/devices"  # after a class, in a ResourceQuota
CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"  # makes any class an extended resource
MOST_ALLOCATED = 32  # what one claim can hold, and so what ResourceQuota charges for `All`


class ResourceClaimState(StrEnum):
    PENDING = "pending"
    ALLOCATED = "allocated"  # it has devices, and no pod has it
    IN_USE = "in_use"


class Placed(KubeValue, frozen=True, kw_only=True):
    """Which nodes reach a slice's devices or, if the slice does not say, one device."""

    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    @property
    def is_shared(self) -> bool:
        return self.all_nodes or self.node_selector is not None


class ValidRange(KubeValue, frozen=True):
    min: Any = None
    max: Any = None
    step: Any = None


class RequestPolicy(KubeValue, frozen=True):
    default: Any = None
    valid_range: ValidRange | None = None
    valid_values: tuple[Any, ...] = ()


class Amount(KubeValue, frozen=True):
    value: Any = None  # a quantity; one that cannot be read spoils only itself
    request_policy: RequestPolicy | None = None


class CounterSet(KubeValue, frozen=True):
    name: str
    counters: dict[str, Amount] = {}


class CounterUse(KubeValue, frozen=True):
    counter_set: str
    counters: dict[str, Amount] = {}


class Offer(Placed, frozen=True):
    """A device, as a slice lists it."""

    name: str = ""
    attributes: dict[str, Any] = {}  # each is {type: value}, and releases add types
    capacity: dict[str, Amount] = {}
    allow_multiple_allocations: bool = False
    taints: tuple[Taint, ...] = ()
    consumes_counters: tuple[CounterUse, ...] = ()
    basic: "Offer | None" = None  # v1beta1 has all but the name in here; stored rows never do


class PoolVersion(KubeValue, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Placed, frozen=True):
    driver: str
    pool: PoolVersion
    devices: tuple[Offer, ...] | None = None
    shared_counters: tuple[CounterSet, ...] = ()


class ResourceSlice(KubeValue, frozen=True):
    metadata: Metadata
    spec: SliceSpec

    @property
    def pool(self) -> str:
        return f"{self.spec.driver}/{self.spec.pool.name}"


class Cel(KubeValue, frozen=True):
    expression: str = ""


class Selector(KubeValue, frozen=True):
    cel: Cel = Cel()


class ClassSpec(KubeValue, frozen=True):
    selectors: tuple[Selector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(KubeValue, frozen=True):
    metadata: Metadata
    spec: ClassSpec = ClassSpec()


class CapacityRequests(KubeValue, frozen=True):
    requests: dict[str, Any] = {}


class Request(KubeValue, frozen=True):
    """v1beta1 states in the request itself what later versions put under `exactly`."""

    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    selectors: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    capacity: CapacityRequests = CapacityRequests()
    exactly: "Request | None" = None
    first_available: "tuple[Request, ...]" = ()

    def options(self) -> "dict[str, Request]":
        """The ways to meet it, by the name that a result would give."""
        listed = {f"{self.name}/{each.name}": each for each in self.first_available}
        return listed or {self.name: self.exactly or self}


class Constraint(KubeValue, frozen=True):
    requests: tuple[str, ...] = ()  # empty for all
    match_attribute: str = ""
    distinct_attribute: str = ""


class Requests(KubeValue, frozen=True):
    requests: tuple[Request, ...] | None = None
    constraints: tuple[Constraint, ...] | None = None


class ClaimSpec(KubeValue, frozen=True):
    devices: Requests = Requests()


class Result(KubeValue, frozen=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None  # Kubernetes 1.32 and 1.33 write it out as null
    share_id: str = field(default="", name="shareID")
    consumed_capacity: dict[str, Any] = {}

    @property
    def pool_key(self) -> str:
        return f"{self.driver}/{self.pool}"


class Results(KubeValue, frozen=True):
    results: tuple[Result, ...] = ()


class Allocation(KubeValue, frozen=True):
    devices: Results = Results()
    node_selector: NodeSelector | None = None


class Consumer(KubeValue, frozen=True):
    name: str
    uid: str = ""
    resource: str = "pods"


class ClaimStatus(KubeValue, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(KubeValue, frozen=True):
    metadata: Metadata
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def state(self) -> ResourceClaimState:
        if self.status.allocation is None:
            return ResourceClaimState.PENDING
        in_use = self.status.reserved_for
        return ResourceClaimState.IN_USE if in_use else ResourceClaimState.ALLOCATED

    @property
    def results(self) -> tuple[Result, ...]:
        return self.status.allocation.devices.results if self.status.allocation else ()

    @property
    def pods(self) -> list[Consumer]:
        return [each for each in self.status.reserved_for if each.resource == "pods"]

    def request_of(self, result: Result) -> Request:
        for request in self.spec.devices.requests or ():
            if option := request.options().get(result.request):
                return option
        return Request()

    def class_of(self, result: Result) -> str:
        return self.request_of(result).device_class_name or result.driver

    def only_watches(self, result: Result) -> bool:
        """Admin access takes nothing away from a device's users."""
        return result.admin_access or self.request_of(result).admin_access

    def amounts(self) -> dict[str, int]:
        """Devices by class: those that it has or, until it has any, the most that it may get."""
        if self.status.allocation:
            return Counter(self.class_of(r) for r in self.results if not self.only_watches(r))
        total: Counter[str] = Counter()
        for request in self.spec.devices.requests or ():
            most: Counter[str] = Counter()
            for option in request.options().values():
                count = MOST_ALLOCATED if option.allocation_mode == "All" else option.count
                if option.device_class_name and not option.admin_access:
                    most |= Counter({option.device_class_name: count})
            total.update(most)  # `+=` would go through all of `total` each time.
        return total


class TemplateSpec(KubeValue, frozen=True):
    spec: ClaimSpec = ClaimSpec()


class ResourceClaimTemplate(KubeValue, frozen=True):
    metadata: Metadata
    spec: TemplateSpec = TemplateSpec()


class TaintSelector(KubeValue, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""  # this and `selectors` only up to Kubernetes 1.34
    selectors: tuple[Selector, ...] = ()


class TaintRuleSpec(KubeValue, frozen=True):
    taint: Taint
    device_selector: TaintSelector | None = None  # None selects no device


class DeviceTaintRule(KubeValue, frozen=True):
    metadata: Metadata
    spec: TaintRuleSpec
