"""A kubelet's settings and release, reduced to the rules that admission follows."""

import re
from collections.abc import Collection, Mapping

from devices.inventory.base import Value
from devices.inventory.report import KubeletSettings

OLDEST_MINOR, NEWEST_MINOR = 29, 36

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
_EXCLUSIVE = (
    (BY_CACHE, ACROSS_NUMA),
    (BY_CACHE, ACROSS_CORES),
    (ACROSS_CORES, ACROSS_NUMA),
    (ACROSS_CORES, FULL_CORES),
    (BY_SOCKET, SINGLE),
)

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
    def hints_only_device_hosts(self) -> bool:
        return self.minor >= 36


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
    for first, second in _EXCLUSIVE:
        if {first, second} <= {policy, *cpu_options}:
            raise Undecidable(f"no kubelet starts with both {first} and {second}")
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
        dra_extended_resources=settings.feature_gates.get("DRAExtendedResource", minor >= 36),
    )


def startup_error(settings: KubeletSettings, numa_nodes: int) -> str:
    """Why a kubelet would not start with these settings on such a machine; or nothing."""
    allowed = settings.topology_manager_policy_options.get(MAX_NODES, "")
    most = int(allowed) if re.fullmatch("[0-9]{1,4}", allowed) else DEFAULT_MAX_NODES
    if settings.topology_manager_policy != NONE and numa_nodes > most:
        return f"the kubelet would not start on {numa_nodes} NUMA nodes without {MAX_NODES}"
    if settings.memory_manager_policy == "Static" and not settings.reserved_memory:
        return "the kubelet would not start the Static memory policy without reservedMemory"
    return ""


def _minor(kubelet_version: str) -> int:
    match = re.match(r"\s*v?1\.(\d{1,3})\b", kubelet_version)
    if match is None or not OLDEST_MINOR <= int(match[1]) <= NEWEST_MINOR:
        raise Undecidable(
            f"the kubelet's version ({kubelet_version[:40] or 'not reported'}) is not among those "
            f"modelled, 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}"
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
