"""Every right that the server uses in a cluster, for `manifests access` and the Helm chart."""

from controlplane.manifests.objects import Manifest, restriction, rule
from devices.inventory.report import GROUP, PLURAL

FOLLOW = "get list watch"
WORKLOADS = {"apps": "deployments statefulsets daemonsets", "batch": "cronjobs"}

READ = [
    rule("", "namespaces", FOLLOW),  # their labels; and kube-system's UID identifies the cluster
    rule("", "nodes pods", FOLLOW),
    rule("", "limitranges persistentvolumeclaims persistentvolumes resourcequotas", FOLLOW),
    rule("storage.k8s.io", "storageclasses", FOLLOW),
    rule("node.k8s.io", "runtimeclasses", FOLLOW),
    rule("scheduling.k8s.io", "priorityclasses", FOLLOW),
    rule(GROUP, PLURAL, FOLLOW),
    rule("akri.sh", "configurations instances", FOLLOW),
    rule("resource.k8s.io", "deviceclasses resourceclaims resourceslices", FOLLOW),
    rule("resource.k8s.io", "devicetaintrules resourceclaimtemplates", FOLLOW),
    rule("topology.node.k8s.io", "noderesourcetopologies", FOLLOW),
    rule("k8s.cni.cncf.io", "network-attachment-definitions", FOLLOW),
    rule("", "events", FOLLOW),  # why a pod is not created, or does not start
    rule("kueue.x-k8s.io", "clusterqueues localqueues resourceflavors workloads", FOLLOW),
    rule("apps", "replicasets", "get"),  # whether one that a quota holds back still lacks pods
    rule("batch", "jobs", "get"),
    rule("policy", "poddisruptionbudgets", FOLLOW),
    *(rule(group, kinds, "get list") for group, kinds in WORKLOADS.items()),
]

# In the agents' namespace only.
READ_LEASES = [rule("coordination.k8s.io", "leases", FOLLOW)]

WRITE = [
    rule("akri.sh", "instances", "patch"),  # repairs
    rule("akri.sh", "configurations", "create update patch delete"),
    *(rule(group, kinds, "patch") for group, kinds in WORKLOADS.items()),  # bindings
    rule("resource.k8s.io", "resourceclaimtemplates", "create patch delete"),
    rule("", "nodes", "patch"),  # these two keep pods off a device; grant them with `guards_only`
    rule("resource.k8s.io", "devicetaintrules", "create delete"),
    rule("", "pods/binding", "create"),  # the scheduler extender
    rule("", "pods", "patch"),  # an annotation makes the scheduler try a pod again
]

# To see whether the webhook is reached. Grant it only with `dry_runs_only`.
DRY_RUN = [rule("", "pods", "create")]
PODS = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}


def dry_runs_only(name: str, component: str, account: str) -> list[Manifest]:
    """RBAC cannot tell a dry run from a real pod, so a policy goes first and refuses the latter."""
    matched = [PODS | {"operations": ["CREATE"]}]
    message = "Slotboard may create pods only as dry runs."
    return restriction(name, component, account, matched, "request.dryRun", message)
