"""One node of a fleet, with its pods, and the report and Lease that its agent would write."""

import random
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from devices.inventory import report
from devices.inventory.report import Cpu, Device, Grant, KubeletSettings, ListedPod, NumaNode

from . import fleet_objects as objects

GPU = "nvidia.com/gpu"
VF = "example.com/sriov"
TEAMS = 40
CORES_PER_NUMA_NODE = 16  # of two threads each
GIB_PER_NUMA_NODE = 256


class Model(NamedTuple):
    pool: str
    numa_nodes: int
    devices: dict[str, int]  # spread evenly over the NUMA nodes
    policy: str


# Eight devices a node on average, so 5,000 nodes have 40,000.
MODELS = (
    Model("training", 2, {GPU: 8}, "single-numa-node"),
    Model("fabric", 4, {GPU: 8, VF: 4}, "restricted"),
    Model("inference", 2, {GPU: 4}, "best-effort"),
    Model("network", 2, {VF: 8}, "single-numa-node"),
)


class Tenant(NamedTuple):
    """The outline of a pod. A whole one is dear to make, and only the list of pods needs it."""

    name: str
    namespace: str
    app: str
    resources: dict[str, str]
    grants: tuple[Grant, ...]


class Machine:
    """Made from its index and the seed alone. Occupancy varies from empty to full."""

    def __init__(self, index, pods, seed, holders=None):
        self.name = f"node-{index:05}"
        self.model = MODELS[index % len(MODELS)]
        self._index = index
        self._random = random.Random(f"{seed}/{index}")
        self._cpus = self._make_cpus()
        self._devices = self._make_devices()
        self._reserved = (0, len(self._cpus) // 2)
        self._free_cores = list(range(1, len(self._cpus) // 2))
        self._free_devices = self._random.sample(self._devices, len(self._devices))
        holders = holders or self._random.randint(0, len(self._devices) * 3 // 4)
        self._tenants = [self._make_tenant(number, number < holders) for number in range(pods)]
        self._report = self._make_report()

    def node(self):
        gib = GIB_PER_NUMA_NODE * self.model.numa_nodes
        capacity = {"cpu": len(self._cpus), "memory": f"{gib}Gi", "pods": 110} | self.model.devices
        allocatable = capacity | {"cpu": len(self._cpus) - 2, "memory": f"{gib - 4}Gi"}
        labels = {"pool": self.model.pool, "topology.kubernetes.io/zone": f"zone-{self._index % 3}"}
        labels["rack"] = f"rack-{self._index // 40}"
        if GPU in self.model.devices:
            labels |= {f"{GPU}.product": "NVIDIA-H100-80GB-HBM3", f"{GPU}.memory": "81559"}
        return objects.node(self.name, labels, _texts(capacity), _texts(allocatable))

    def pods(self):
        return [
            objects.pod(t.name, t.namespace, t.app, self.name, t.resources) for t in self._tenants
        ]

    def report(self):
        return {
            "apiVersion": f"{report.GROUP}/{report.VERSION}",
            "kind": "NodeReport",
            "metadata": objects.metadata("NodeReport", self.name),
            "digest": self._report.digest(),
            "report": msgspec.to_builtins(self._report),
        }

    def lease(self):
        """Renewed just now, so each call gives a change."""
        now = datetime.now(UTC)
        meta = objects.metadata(
            "Lease",
            self.name,
            report.LEASE_NAMESPACE,
            labels={report.LEASE_LABEL: "true"},
            annotations={report.DIGEST_ANNOTATION: self._report.digest()},
            resourceVersion=f"{now:%s%f}",
        )
        # Long, so that a fleet stays fresh for a whole benchmark.
        spec = {"renewTime": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}", "leaseDurationSeconds": 3600}
        kind = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
        return kind | {"metadata": meta, "spec": spec}

    def _make_cpus(self):
        cores = CORES_PER_NUMA_NODE * self.model.numa_nodes
        places = [divmod(cpu % cores, CORES_PER_NUMA_NODE) for cpu in range(2 * cores)]
        return [Cpu(cpu, core, numa, numa) for cpu, (numa, core) in enumerate(places)]

    def _make_devices(self):
        return [
            Device(resource, self._device_id(resource, n), (n * self.model.numa_nodes // count,))
            for resource, count in self.model.devices.items()
            for n in range(count)
        ]

    def _device_id(self, resource, number):
        if resource == GPU:
            return f"GPU-{objects.uid_of(self.name, str(number))}"
        return f"0000:3b:02.{number}"

    def _make_tenant(self, number, wants_devices):
        grant = self._grant() if wants_devices and self._free_devices else None
        resources = {"cpu": "250m", "memory": "512Mi"}
        if grant:
            resources = {"cpu": len(grant.cpu_ids), "memory": "16Gi"}
            resources |= {resource: len(ids) for resource, ids in grant.devices.items()}
        namespace = f"team-{self._random.randrange(TEAMS):02}"
        app = f"{self.model.pool if grant else 'web'}-{self._random.randrange(8)}"
        name = objects.pod_name(f"{self._index:x}x{number}", app)
        return Tenant(name, namespace, app, _texts(resources), (grant,) if grant else ())

    def _grant(self):
        """One or two devices and as many cores, all on one NUMA node."""
        first = self._free_devices[0]
        alike = [
            device
            for device in self._free_devices
            if (device.resource, device.numa_nodes) == (first.resource, first.numa_nodes)
        ]
        devices = alike[: self._random.choice((1, 1, 2))]
        near = [core for core in self._free_cores if self._cpus[core].numa_node in first.numa_nodes]
        cores = near[: len(devices) * self._random.randint(1, 3)]
        self._free_devices = [device for device in self._free_devices if device not in devices]
        self._free_cores = [core for core in self._free_cores if core not in cores]
        cpus = (*cores, *(core + len(self._cpus) // 2 for core in cores))
        return Grant("main", cpus, {first.resource: tuple(device.id for device in devices)})

    def _make_report(self):
        ids = range(self.model.numa_nodes)
        memory = GIB_PER_NUMA_NODE * 2**30
        return report.Report(
            numa_nodes=tuple(
                NumaNode(one, tuple(10 if one == other else 21 for other in ids), memory)
                for one in ids
            ),
            cpus=tuple(self._cpus),
            settings=KubeletSettings(
                topology_manager_policy=self.model.policy,
                cpu_manager_policy="static",
                reserved_system_cpus=",".join(map(str, self._reserved)),
            ),
            settings_source="configz",
            allocatable_cpus=tuple(cpu.id for cpu in self._cpus if cpu.id not in self._reserved),
            devices=tuple(self._devices),
            listed=tuple(ListedPod(t.namespace, t.name, t.grants) for t in self._tenants),
            checkpointed={
                objects.uid_of("Pod", t.namespace, t.name): t.grants
                for t in self._tenants
                if t.grants
            },
        )


def _texts(amounts):
    return {name: str(amount) for name, amount in amounts.items()}
