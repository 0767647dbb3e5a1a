"""A stand-in for Akri's agent and controller. It sends the requests that they send.

`cluster` is a KubeClient. It keeps the agent's quirks: it resends its slots from memory, learns
only of keys that are present, and remembers a claim that the API server refused.
"""

from .kube import ApiError


def instance_path(name, namespace="default"):
    return f"/apis/akri.sh/v0/namespaces/{namespace}/instances/{name}"


def node_of(value):
    return value.rpartition(":")[2]


class AkriAgent:
    """One node's agent of Akri 0.13, for one Instance."""

    def __init__(self, cluster, node, name, namespace="default"):
        self.cluster, self.node, self.name = cluster, node, name
        self.path = instance_path(name, namespace)
        self.memory, self._seen = {}, None

    def discover(self, capacity=2, shared=True, properties=None):
        configuration, _, suffix = self.name.rpartition("-")
        spec = {
            "configurationName": configuration,
            "cdiName": f"akri.sh/{configuration}={suffix}",
            "capacity": capacity,
            "shared": shared,
            "nodes": [self.node],
            "brokerProperties": properties or {},
        }
        self._apply(self.node, spec=spec)
        return self

    def add_finalizer(self):
        self._apply(f"{self.node}-fin", metadata={"name": self.name, "finalizers": [self.node]})

    def watch(self):
        """Take note of the Instance, if it has changed."""
        instance = self.cluster.get(self.path)
        if self._seen != (version := instance["metadata"]["resourceVersion"]):
            self._seen = version
            self.memory |= instance["spec"].get("deviceUsage", {})

    def restart(self):
        self.memory, self._seen = {}, None
        self.watch()

    def offers(self, slot):
        """Whether it tells the kubelet that this id of the Instance's resource is healthy."""
        return self.memory.get(slot, "") in ("", self.node)

    def claim(self, slot, virtual_id=None):
        """False if the pod would fail admission."""
        self.watch()
        wanted = f"C:{virtual_id}:{self.node}" if virtual_id else self.node
        if self.memory.get(slot, "") not in ("", wanted):
            return False
        return self._write(slot, wanted)

    def release(self, slot):
        self.watch()
        return self._write(slot, "")

    def _write(self, slot, value):
        self.memory[slot] = value
        own = {key: held for key, held in self.memory.items() if node_of(held) == self.node}
        try:
            self._apply(f"dp-{self.node}", spec={"deviceUsage": own})
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def _apply(self, manager, **fields):
        body = {"apiVersion": "akri.sh/v0", "kind": "Instance", "metadata": {"name": self.name}}
        self.cluster.patch(self.path, body | fields, kind="apply", fieldManager=manager)


class OldAkriAgent(AkriAgent):
    """Up to Akri 0.12: every key is present, and each write is a merge patch of the whole spec."""

    def _write(self, slot, value):
        spec = self.cluster.get(self.path)["spec"]
        if spec["deviceUsage"][slot] != value:
            spec["deviceUsage"][slot] = value
            self.cluster.patch(self.path, {"spec": spec}, fieldManager="unknown")
        return True


def blank_slots_of(cluster, path, node):
    """What Akri's controller does when a node turns NotReady or is deleted."""
    spec = cluster.get(path)["spec"]
    usage = {slot: "" for slot, value in spec["deviceUsage"].items() if node_of(value) == node}
    nodes = [name for name in spec["nodes"] if name != node]
    cluster.patch(path, {"spec": {"nodes": nodes, "deviceUsage": usage}}, fieldManager="unknown")
