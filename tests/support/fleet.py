"""A cluster in the test's own process, whose objects enter through the real Observer.

def test_...(fleet):
    fleet.add_node("gpu-a")                       # 2 NUMA nodes, 16 CPUs, gpu-0 to gpu-3, an agent
    train = fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]}, cpus=[8, 9])
    fleet.end(train)
"""

import copy
import itertools
import uuid
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from django.utils import timezone

from devices.clusters.services import registry as clusters
from devices.core import feed, leases
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from devices.inventory.report import DIGEST_ANNOTATION, LEASE_NAMESPACE, Report
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models import AgentLease, NodeReport
from devices.observe import Observer

GPU = "example.com/gpu"
GIB = 2**30
KINDS = {
    "Node": Kind.NODES,
    "Pod": Kind.PODS,
    "NodeReport": Kind.REPORTS,
    "Lease": Kind.LEASES,
    "Configuration": Kind.CONFIGURATIONS,
    "Instance": Kind.INSTANCES,
    "NodeResourceTopology": Kind.TOPOLOGIES,
    "DeviceClass": Kind.CLASSES,
    "ResourceSlice": Kind.SLICES,
    "ResourceClaim": Kind.RESOURCE_CLAIMS,
    **{shape.__name__: kind for kind, shape in OPTIONAL_KINDS.items()},
}
_ticks = itertools.count()


def metadata(name, namespace=None, **more):
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_ticks))
    fields = {"name": name, "uid": str(uuid.uuid4()), "creationTimestamp": created.isoformat()}
    return fields | ({"namespace": namespace} if namespace else {}) | more


def fresh(whole):
    """Without what only the API server may set."""
    named = {k: v for k, v in whole["metadata"].items() if k in ("name", "namespace", "labels")}
    return whole | {"metadata": named}


def node(name, *, labels=None, resources=None, cpus=16):
    capacity = {"cpu": cpus, "memory": "128Gi", "pods": 110} | (resources or {})
    capacity = {resource: str(count) for resource, count in capacity.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(name, labels={"kubernetes.io/hostname": name} | (labels or {})),
        "spec": {},
        "status": {
            "capacity": capacity,
            "allocatable": dict(capacity),
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": "v1.34.3"},
        },
    }


def pod(name, *, namespace="default", gpus=0, limits=None, node="", owner=None, **spec):
    """`owner` is a kind and a name. Further arguments go into its spec."""
    limits = ({GPU: gpus} if gpus else {}) | (limits or {})
    resources = {"limits": {resource: str(count) for resource, count in limits.items()}}
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name, namespace, ownerReferences=owners),
        "spec": {"nodeName": node, "containers": [{"name": "app", "resources": resources}]} | spec,
        "status": {"phase": "Pending"},
    }


def instance(name, nodes, usage=None, *, capacity=1, properties=None, old=False, namespace="akri"):
    """An Akri Instance of the Configuration named before its last hyphen; `old` is up to 0.12."""
    configuration, _, suffix = name.rpartition("-")
    spec = {
        "configurationName": configuration,
        "shared": len(nodes) > 1,
        "nodes": nodes,
        "brokerProperties": properties or {},
        "deviceUsage": usage or {},
    }
    if old:
        spec["deviceUsage"] = {f"{name}-{n}": "" for n in range(capacity)} | spec["deviceUsage"]
    else:
        spec |= {"capacity": capacity, "cdiName": f"akri.sh/{configuration}={suffix}"}
    meta = metadata(name, namespace)
    return {"apiVersion": "akri.sh/v0", "kind": "Instance", "metadata": meta, "spec": spec}


def configuration(name, *, capacity=1, handler="udev", details="", namespace="akri", **spec):
    discovery = {"name": handler, "discoveryDetails": details}
    return {
        "apiVersion": "akri.sh/v0",
        "kind": "Configuration",
        "metadata": metadata(name, namespace),
        "spec": {"capacity": capacity, "discoveryHandler": discovery} | spec,
    }


def report(devices, *, numa_nodes=2, cpus=16, **settings):
    """`devices` maps a resource to {id: NUMA node or None}. CPU 0 is reserved."""
    per_numa = cpus // numa_nodes
    defaults = {"topologyManagerPolicy": "single-numa-node", "cpuManagerPolicy": "static"}
    return {
        "numaNodes": [
            {
                "id": n,
                "distances": [10 if n == m else 21 for m in range(numa_nodes)],
                "memoryBytes": 128 * GIB // numa_nodes,
            }
            for n in range(numa_nodes)
        ],
        "cpus": [
            {"id": i, "core": i, "socket": i // per_numa, "numaNode": i // per_numa}
            for i in range(cpus)
        ],
        "settings": defaults | {"reservedSystemCPUs": "0"} | settings,
        "settingsSource": "configz",
        "allocatableCpus": list(range(1, cpus)),
        "devices": [
            {"resource": resource, "id": name, "numaNodes": [] if home is None else [home]}
            for resource, homes in devices.items()
            for name, home in homes.items()
        ],
        "listed": [],
        "checkpointed": {},
    }


class Fleet:
    """A synced, empty cluster. `reports` holds each agent's report, to edit and `publish`."""

    def __init__(self, name="lab", **fields):
        self.cluster = clusters.register(name, **fields)
        self.lease = leases.take(self.cluster.pk)
        # What an empty list of each kind would leave, for less. test_fleet.py compares the two.
        now = timezone.now()
        synced = {"state": SourceState.WATCHING, "cursor": "0", "listed_at": now, "heard_at": now}
        self.cluster.sources.update(**synced)
        feed.publish(self.cluster.pk, [feed.EVERYTHING])
        self.observer = Observer(self.lease)
        self.reports = {}

    def apply(self, *events):
        self.observer.apply(events)
        while self.observer.busy:
            self.observer.apply([])

    def put(self, *objects):
        """Add or replace objects in one batch, and return the first."""
        self.apply(*(event(each, deleted=False) for each in objects))
        return objects[0]

    def delete(self, *objects):
        self.apply(*(event(each, deleted=True) for each in objects))

    def relist(self, kind, objects):
        self.apply(Listed(kind, [raw(each) for each in objects], True, True, cursor="0"))

    def add_node(self, name, devices=None, *, agent=True, labels=None, cpus=16, **options):
        """Further arguments are `report`'s. Returns the Node."""
        if devices is None:
            devices = {GPU: {f"gpu-{n}": n // 2 for n in range(4)}}
        counts = {resource: len(homes) for resource, homes in devices.items()}
        added = node(name, labels=labels, resources=counts, cpus=cpus)
        if not agent:
            return self.put(added)
        self.reports[name] = report(devices, cpus=cpus, **options)
        return self.publish(name, added)

    def publish(self, name, *others):
        """The node's agent writes its report, and renews its Lease. `others` share the batch."""
        content = self.reports[name]
        digest = msgspec.convert(content, Report).digest()
        return self.put(
            *others,
            {"kind": "NodeReport", "metadata": {"name": name}, "digest": digest, "report": content},
            lease(name, digest),
        )

    def silence(self, name):
        """Let the agent's Lease run out."""
        its = {"cluster": self.cluster, "name": name}
        AgentLease.objects.filter(**its).update(expires_at=timezone.now())
        NodeReport.objects.filter(**its).update(heartbeat_until=timezone.now())
        self.apply()

    def disconnect(self):
        self.apply(*(Heard(kind, SourceState.FAILING, "Cannot reach it.") for kind in Kind))

    def run(self, manifest, on, *, devices=None, cpus=()):
        """Bind a pod, and have the kubelet give its last container these ids. Returns the pod."""
        running = copy.deepcopy(manifest)
        running["spec"]["nodeName"], running["status"] = on, {"phase": "Running"}
        self.put(running)
        if on in self.reports:
            container = running["spec"]["containers"][-1]["name"]
            grant = {"container": container, "cpuIds": list(cpus), "devices": devices or {}}
            grants, meta = [grant] if devices or cpus else [], running["metadata"]
            self.reports[on]["listed"].append(_name_of(running) | {"grants": grants})
            if grants:
                self.reports[on]["checkpointed"][meta["uid"]] = grants
            self.publish(on)
        return running

    def end(self, running):
        """Delete a pod, and have the kubelet forget it."""
        self.delete(running)
        if content := self.reports.get(on := running["spec"]["nodeName"]):
            gone = _name_of(running).items()
            content["listed"] = [entry for entry in content["listed"] if not gone <= entry.items()]
            content["checkpointed"].pop(running["metadata"]["uid"], None)
            self.publish(on)


def lease(name, digest, seconds=600):
    meta = {"name": name, "namespace": LEASE_NAMESPACE, "annotations": {DIGEST_ANNOTATION: digest}}
    spec = {"renewTime": str(next(_ticks)), "leaseDurationSeconds": seconds}
    return {"kind": "Lease", "metadata": meta, "spec": spec}


def raw(manifest):
    return msgspec.Raw(msgspec.json.encode(manifest))


def event(manifest, deleted):
    return Changed(KINDS[manifest["kind"]], raw(manifest), deleted, cursor=str(next(_ticks)))


def _name_of(manifest):
    return {key: manifest["metadata"][key] for key in ("namespace", "name")}


@pytest.fixture
def fleet(db):
    return Fleet()
