"""Where an API server keeps each Kind."""

from typing import NamedTuple

from devices.inventory import dra, kueue, networks, report, warnings
from devices.inventory.events import Kind

UNIDENTIFIED = (
    "The cluster's identity is not checked, as namespace kube-system cannot be read. Add to a "
    'ClusterRole: {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], '
    "verbs: [get]}"
)


class Resource(NamedTuple):
    group: str  # empty for the core group
    plural: str
    versions: tuple[str, ...] = ("v1",)  # the first that the server has is used
    namespace: str = ""
    label_selector: str | None = None
    field_selector: str | None = None
    optional: bool = True  # whether a cluster may lack it
    resumable: bool = True  # whether to go on from a cursor after a break

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def selectors(self) -> dict[str, str | None]:
        return {"labelSelector": self.label_selector, "fieldSelector": self.field_selector}

    def paths(self) -> list[str]:
        root = f"/apis/{self.group}" if self.group else "/api"
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return [f"{root}/{version}{scope}/{self.plural}" for version in self.versions]

    def absence(self) -> str:
        return f"The cluster does not serve {self.name}."

    def missing_rule(self) -> str:
        role = f"a Role in namespace {self.namespace}" if self.namespace else "a ClusterRole"
        rule = f'apiGroups: ["{self.group}"], resources: ["{self.plural}"], verbs: [list, watch]'
        return f"Not allowed to list and watch {self.name}. Add to {role}: {{{rule}}}"


RESOURCES = {
    Kind.NODES: Resource("", "nodes", optional=False),
    Kind.PODS: Resource("", "pods", optional=False),
    Kind.REPORTS: Resource(report.GROUP, report.PLURAL, (report.VERSION,)),
    # A renewal counts from when we see it, so replaying old ones would revive a dead agent.
    Kind.LEASES: Resource(
        "coordination.k8s.io",
        "leases",
        namespace=report.LEASE_NAMESPACE,
        label_selector=report.LEASE_LABEL,
        resumable=False,
    ),
    Kind.CONFIGURATIONS: Resource("akri.sh", "configurations", ("v0",)),
    Kind.INSTANCES: Resource("akri.sh", "instances", ("v0",)),
    Kind.TOPOLOGIES: Resource(
        "topology.node.k8s.io", "noderesourcetopologies", ("v1alpha2", "v1alpha1")
    ),
    Kind.CLASSES: Resource(dra.GROUP, "deviceclasses", dra.VERSIONS),
    Kind.SLICES: Resource(dra.GROUP, "resourceslices", dra.VERSIONS),
    Kind.RESOURCE_CLAIMS: Resource(dra.GROUP, "resourceclaims", dra.VERSIONS),
    Kind.TAINT_RULES: Resource(dra.GROUP, "devicetaintrules", dra.TAINT_RULE_VERSIONS),
    Kind.CLAIM_TEMPLATES: Resource(dra.GROUP, "resourceclaimtemplates", dra.VERSIONS),
    Kind.NAMESPACES: Resource("", "namespaces"),
    Kind.VOLUME_CLAIMS: Resource("", "persistentvolumeclaims"),
    Kind.VOLUMES: Resource("", "persistentvolumes"),
    Kind.STORAGE_CLASSES: Resource("storage.k8s.io", "storageclasses"),
    Kind.LIMIT_RANGES: Resource("", "limitranges"),
    Kind.QUOTAS: Resource("", "resourcequotas"),
    Kind.RUNTIME_CLASSES: Resource("node.k8s.io", "runtimeclasses"),
    Kind.PRIORITY_CLASSES: Resource("scheduling.k8s.io", "priorityclasses"),
    Kind.NETWORKS: Resource(networks.GROUP, "network-attachment-definitions"),
    Kind.WARNINGS: Resource("", "events", field_selector=warnings.SELECTOR),
    Kind.QUEUED: Resource(kueue.GROUP, "workloads", kueue.VERSIONS),
    Kind.LOCAL_QUEUES: Resource(kueue.GROUP, "localqueues", kueue.VERSIONS),
    Kind.CLUSTER_QUEUES: Resource(kueue.GROUP, "clusterqueues", kueue.VERSIONS),
    Kind.FLAVORS: Resource(kueue.GROUP, "resourceflavors", kueue.VERSIONS),
}
