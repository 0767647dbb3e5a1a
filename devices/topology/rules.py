"""A kubelet's settings and release, reduced to the rules that admission follows."""

import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.objects import Node
from devices.inventory.quantity import amount, format_cpu_list, parse_cpu_list
from devices.inventory.report import KubeletSettings, Report

OLDEST_MINOR, NEWEST_MINOR = 29, 37

NONE, BEST_EFFORT, RESTRICTED, SINGLE = "none", "best-effort", "restricted", "single-numa-node"
POLICIES = (NONE, BEST_EFFORT, RESTRICTED, SINGLE)
SCOPES = ("container", "pod")

CLOSEST = "prefer-closest-numa-nodes"
MAX_NODES = "max-allowable-numa-nodes"
DEFAULT_MAX_NODES = 8

FULL_CORES = "full-pcpus-only"
ACROSS_NUMA = "distribute-cpus-across-numa"
ACROSS_CORES = "distribute-cpus-across-cores"
BY_SOCKET = "align-by-socket"
BY_CACHE = "prefer-align-cpus-by-uncorecache"
CPU_OPTIONS = (FULL_CORES, ACROSS_NUMA, ACROSS_CORES, BY_SOCKET, BY_CACHE, "strict-cpu-reservation")
_OPTIONS_SINCE = {ACROSS_CORES: 31, MAX_NODES: 31, BY_CACHE: 32, "strict-cpu-reservation": 32}
_EXCLUSIVE = (
    (BY_CACHE, ACROSS_NUMA),
    (BY_CACHE, ACROSS_CORES),
    (ACROSS_CORES, ACROSS_NUMA),
    (ACROSS_CORES, FULL_CORES),
    (BY_SOCKET, SINGLE),
)

GATES = {"PodLevelResources", "PodLevelResourceManagers", "DRAExtendedResource"}
# As Go's strconv.ParseBool reads them.
_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")


class Undecidable(Exception):
    """A fact is missing, or lies outside what is modelled. The message is part of a sentence."""


class Rules(Value, frozen=True):
    minor: int
    policy: str
    pod_scope: bool
    closest: bool
    static_cpu: bool
    cpu_options: frozenset[str]
    static_memory: bool
    pod_level_resources: bool
    pod_level_managers: bool
    dra_extended_resources: bool
    hints_only_device_hosts: bool

    @property
    def strict(self) -> bool:
        """Whether it refuses a placement that is not preferred."""
        return self.policy in (RESTRICTED, SINGLE)

    @property
    def single(self) -> bool:
        return self.policy == SINGLE

    @property
    def checks_memory_groups(self) -> bool:
        return self.minor >= 32

    @property
    def skips_pod_level_pinning(self) -> bool:
        return self.minor >= 34

    @property
    def presumed(self) -> bool:
        """Whether the release is newer than any whose source was read."""
        return self.minor > NEWEST_MINOR

    def on_openshift(self) -> "Rules | None":
        """What OpenShift's kubelet of the same version follows, if that is something else."""
        return replace(self, hints_only_device_hosts=True) if self.minor == 35 else None


def read_rules(settings: KubeletSettings, kubelet_version: str) -> Rules:
    """Raises Undecidable."""
    minor = _minor(kubelet_version)
    policy = _choice("topologyManagerPolicy", settings.topology_manager_policy, POLICIES)
    scope = _choice("topologyManagerScope", settings.topology_manager_scope, SCOPES)
    cpu = _choice("cpuManagerPolicy", settings.cpu_manager_policy, ("none", "static"))
    memory = _choice("memoryManagerPolicy", settings.memory_manager_policy, ("None", "Static"))
    switches = {k: v for k, v in settings.topology_manager_policy_options.items() if k != MAX_NODES}
    closest = _enabled("Topology Manager", switches, (CLOSEST,))
    cpu_options = _enabled("CPU manager", settings.cpu_manager_policy_options, CPU_OPTIONS)
    if clash := _clash({policy, *cpu_options}):
        raise Undecidable(f"no kubelet starts with both {clash}")
    return Rules(
        minor=minor,
        policy=policy,
        pod_scope=scope == "pod",
        closest=bool(closest) and policy in (BEST_EFFORT, RESTRICTED),
        static_cpu=cpu == "static",
        cpu_options=cpu_options,
        static_memory=memory == "Static",
        pod_level_resources=settings.feature_gates.get("PodLevelResources", True),
        pod_level_managers=settings.feature_gates.get("PodLevelResourceManagers", False),
        dra_extended_resources=minor >= 37
        or settings.feature_gates.get("DRAExtendedResource", minor >= 36),
        hints_only_device_hosts=minor >= 36,
    )


def _clash(chosen: set[str]) -> str:
    return next((" and ".join(pair) for pair in _EXCLUSIVE if chosen.issuperset(pair)), "")


def startup_error(settings: KubeletSettings, machine: Report) -> str:
    """Why a kubelet would not start with these settings on this machine; or nothing."""
    numa_nodes, policy = {each.id for each in machine.numa_nodes}, settings.topology_manager_policy
    allowed = settings.topology_manager_policy_options.get(MAX_NODES, str(DEFAULT_MAX_NODES))
    if policy != NONE:
        if not re.fullmatch("[0-9]{1,9}", allowed) or int(allowed) < DEFAULT_MAX_NODES:
            return f"{MAX_NODES} must be a number of at least {DEFAULT_MAX_NODES}"
        if len(numa_nodes) > int(allowed):
            return f"{len(numa_nodes)} NUMA nodes need a higher {MAX_NODES}"
    if settings.memory_manager_policy == "Static":
        if not settings.reserved_memory:
            return "the Static memory policy needs reservedMemory"
        if absent := {each.numa_node for each in settings.reserved_memory} - numa_nodes:
            return f"reservedMemory names NUMA node {min(absent)}, which the machine lacks"
    return _cpu_error(settings, machine)


def too_new(settings: KubeletSettings, kubelet_version: str) -> str:
    """Why a kubelet of this release would not start with these options; or nothing."""
    named = settings.cpu_manager_policy_options | settings.topology_manager_policy_options
    for name in sorted(named.keys() & _OPTIONS_SINCE.keys()):
        if _minor(kubelet_version) < _OPTIONS_SINCE[name]:
            return f"{name} needs kubelet 1.{_OPTIONS_SINCE[name]}"
    return ""


def overreserved(settings: KubeletSettings, node: Node) -> str:
    """Why a kubelet would not start with these reservations; or nothing."""
    for resource in ("memory", "ephemeral-storage"):
        texts = (
            each.get(resource, "0") for each in (settings.kube_reserved, settings.system_reserved)
        )
        try:
            reserved = sum(amount(resource, text) for text in texts)
        except ValueError as error:
            return f"its reserved {resource} cannot be read ({error})"
        if resource in node.status.capacity and reserved > amount(
            resource, node.status.capacity[resource]
        ):
            return f"more {resource} is reserved than the machine has"
    return ""


def _cpu_error(settings: KubeletSettings, machine: Report) -> str:
    try:
        reserved = set(parse_cpu_list(settings.reserved_system_cpus))
        reservations = settings.kube_reserved, settings.system_reserved
        millicores = sum(amount("cpu", each.get("cpu", "0")) for each in reservations)
    except ValueError as error:
        return f"its reserved CPUs cannot be read ({error})"
    if absent := reserved - {cpu.id for cpu in machine.cpus}:
        return f"reservedSystemCPUs names CPUs that the machine lacks ({format_cpu_list(absent)})"
    if not reserved and millicores > 1000 * len(machine.cpus):
        return "more CPUs are reserved than the machine has"
    options = settings.cpu_manager_policy_options
    if settings.cpu_manager_policy != "static":
        return "cpuManagerPolicyOptions need the static CPU policy" if options else ""
    if not (reserved or millicores):
        return "the static CPU policy needs reserved CPUs"
    enabled = {name for name, value in options.items() if value in _TRUE}
    if clash := _clash({settings.topology_manager_policy, *enabled}):
        return f"{clash} exclude each other"
    if BY_SOCKET in enabled and len({c.socket for c in machine.cpus}) > len(machine.numa_nodes):
        return f"{BY_SOCKET} needs at least one NUMA node for each socket"
    return ""


def _minor(kubelet_version: str) -> int:
    match = re.match(r"\s*v?1\.(\d{1,3})\b", kubelet_version)
    if match is None or int(match[1]) < OLDEST_MINOR:
        raise Undecidable(
            f"the kubelet's version ({kubelet_version[:40] or 'not reported'}) is not among those "
            f"modelled, 1.{OLDEST_MINOR} and later"
        )
    return int(match[1])


def _choice(field: str, value: str, known: Collection[str]) -> str:
    if value not in known:
        raise Undecidable(f"the kubelet's {field} is {value[:60]!r}, not one of {', '.join(known)}")
    return value


def _enabled(manager: str, options: Mapping[str, str], known: Collection[str]) -> frozenset[str]:
    for name, value in options.items():
        if name not in known:
            raise Undecidable(f"the {manager} option {name[:80]!r} is not modelled")
        if value not in _TRUE + _FALSE:
            raise Undecidable(f"the {manager} option {name} is {value[:40]!r}, not true or false")
    return frozenset(name for name, value in options.items() if value in _TRUE)
