"""A simulated node, with its kubelet and its agent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controlplane.demo.api_server import ApiServer
from devices import topology
from devices.inventory import objects
from devices.inventory.events import Kind
from devices.inventory.objects import Condition, Lease, LeaseSpec, Metadata, Pod, PodStatus
from devices.inventory.quantity import amounts, format_cpu_list
from devices.inventory.report import (
    DIGEST_ANNOTATION,
    Cpu,
    Device,
    Grant,
    KubeletSettings,
    ListedPod,
    MemoryState,
    MemoryTable,
    NodeReport,
    NumaNode,
    Report,
)

GIB = 2**30
KUBELET = objects.NodeInfo("v1.34.3", "amd64", "linux")
REFUSAL = "Pod was rejected: Resources cannot be allocated with Topology locality"


def hardware(
    numa_nodes: int, cores: int, gib: int, devices: Iterable[Device], settings: KubeletSettings
) -> Report:
    """`cores` and `gib` are per NUMA node. Cores have two threads, and the first is reserved."""
    total, per_socket = numa_nodes * cores, max(numa_nodes // 2, 1)
    cpus = tuple(
        Cpu(number, core, core // cores // per_socket, core // cores)
        for number in range(2 * total)
        for core in [number % total]
    )

    def distance(one: int, other: int) -> int:
        return 10 if one == other else 12 if one // per_socket == other // per_socket else 32

    static = settings.cpu_manager_policy == "static"
    return Report(
        numa_nodes=tuple(
            NumaNode(n, tuple(distance(n, m) for m in range(numa_nodes)), gib * GIB)
            for n in range(numa_nodes)
        ),
        cpus=cpus,
        settings=replace(settings, reserved_system_cpus=format_cpu_list([0, total])),
        settings_source="configz",
        allocatable_cpus=tuple(cpu.id for cpu in cpus if cpu.core and static),
        devices=tuple(devices),
    )


@dataclass
class Machine:
    server: ApiServer
    name: str
    report: Report
    labels: dict[str, str] = field(default_factory=dict)
    has_agent: bool = True
    silent: bool = False  # its agent has stopped
    running: dict[str, tuple[Pod, Grant]] = field(default_factory=dict)  # by uid

    def __post_init__(self) -> None:
        labels = {"kubernetes.io/hostname": self.name} | self.labels
        self._metadata = self.server.metadata(self.name, labels=labels)
        self.offer([])

    def offer(self, devices: Sequence[Device]) -> None:
        """Plug in further devices."""
        self.report = replace(self.report, devices=(*self.report.devices, *devices))
        memory = sum(numa.memory_bytes or 0 for numa in self.report.numa_nodes)
        fixed = {"cpu": len(self.report.cpus), "memory": memory, "pods": 110}
        capacity = fixed | Counter(each.resource for each in self.report.devices)
        healthy = Counter(each.resource for each in self.report.devices if each.healthy)
        allocatable = fixed | healthy | {"cpu": len(self.report.cpus) - 2}
        status = objects.NodeStatus(
            {name: str(count) for name, count in capacity.items()},
            {name: str(count) for name, count in allocatable.items()},
            (Condition("Ready", "True"),),
            KUBELET,
        )
        self.node = objects.Node(self._metadata, status=status)
        self.server.put(Kind.NODES, self.node)
        self._publish()

    def has_room(self, pod: Pod) -> bool:
        """The scheduler's view, which knows only totals."""
        wanted = Counter(pod.spec.requests())
        for other, _ in self.running.values():
            wanted.update(other.spec.requests())
        return wanted <= Counter(amounts(self.node.status.allocatable))

    def allocate(self, pod: Pod) -> Grant | None:
        """What the kubelet would give the pod's one container, or None if it would refuse."""
        pods = [running for running, _ in self.running.values()]
        admission = topology.admit(topology.snapshot_of(self.node, self.report, pods), pod)
        if admission.verdict != topology.ADMITTED:
            return None
        return next(iter(admission.grants), Grant(pod.spec.containers[0].name))

    def start(self, pod: Pod, grant: Grant | None = None) -> Pod:
        """Bind the pod here. It runs with `grant`, or with what it can get, or is refused."""
        grant = grant or self.allocate(pod)
        status = (
            PodStatus("Running") if grant else PodStatus("Failed", "TopologyAffinityError", REFUSAL)
        )
        pod = Pod(pod.metadata, replace(pod.spec, node_name=self.name), status)
        self.server.put(Kind.PODS, pod)
        if grant:
            self.running[pod.metadata.uid] = pod, grant
            self._publish()
        return pod

    def stop(self, pod: Pod) -> None:
        self.server.delete(Kind.PODS, pod)
        if self.running.pop(pod.metadata.uid, None):
            self._publish()

    def renew(self) -> None:
        if self.has_agent and not self.silent:
            metadata = Metadata(self.name, annotations={DIGEST_ANNOTATION: self._digest})
            self.server.put(
                Kind.LEASES, Lease(metadata, LeaseSpec(renew_time=self.server.suffix(12)))
            )

    def _publish(self) -> None:
        held = {uid: (g,) for uid, (_, g) in self.running.items() if g.cpu_ids or g.devices}
        listed = tuple(
            ListedPod(pod.metadata.namespace, pod.metadata.name, held.get(uid, ()))
            for uid, (pod, _) in self.running.items()
        )
        self.report = replace(
            self.report, listed=listed, checkpointed=held, memory=self._memory_state()
        )
        if self.has_agent and not self.silent:
            self._digest = self.report.digest()
            self.server.put(
                Kind.REPORTS, NodeReport(Metadata(self.name), self._digest, self.report)
            )

    def _memory_state(self) -> tuple[MemoryState, ...]:
        """The memory manager's checkpoint. Here no pod's memory spans NUMA nodes."""
        if not self.report.settings or self.report.settings.memory_manager_policy != "Static":
            return ()
        blocks = [block for _, grant in self.running.values() for block in grant.memory]

        def state(numa: NumaNode) -> MemoryState:
            sizes = [block.size for block in blocks if numa.id in block.numa_nodes]
            total = numa.memory_bytes or 0
            table = MemoryTable(total, total - sum(sizes))
            return MemoryState(numa.id, {"memory": table}, (numa.id,), len(sizes))

        return tuple(map(state, self.report.numa_nodes))
