"""Waiting workloads, explained in the test's own process; and Kueue's objects."""

from devices.errors import Unavailable
from devices.waiting import services as waits
from devices.waiting.rules.creation import controller_of
from tests.support.fleet import GPU, metadata, pod


def check(fleet, *controllers):
    """One round. Without `controllers`, none can be read."""

    def read(namespace, kind, name):
        if not controllers:
            raise Unavailable("It cannot be read.")
        named = (c for c in controllers if c and (c["kind"], c["metadata"]["name"]) == (kind, name))
        return next((controller_of(kind, each) for each in named), None)

    waits.check(fleet.cluster.pk, read)


def why(api, fleet, name, *controllers):
    check(fleet, *controllers)
    (wait,) = api.results("waiting/", name=name)
    return wait


def unschedulable(manifest, message="0/1 nodes are available."):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return manifest | {"status": {"conditions": [condition | {"message": message}]}}


def warning(about, reason, message, at="2026-01-01T00:00:00Z"):
    of = about["metadata"]
    return {
        "kind": "Event",
        "metadata": metadata(f"{of['name']}.{reason}".lower(), of["namespace"]),
        "involvedObject": {"kind": about["kind"], "name": of["name"], "uid": of["uid"]},
        "reason": reason,
        "message": message,
        "lastTimestamp": at,
    }


def _kueue(kind, name, namespace, version, **fields):
    meta = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": meta, **fields}


def queues(quota=4, used=0, borrowed=0, *, cohort="", version="v1beta2", pending=1):
    """A flavor, the ClusterQueue `gpus`, and the LocalQueue `main` in namespace default."""
    flavors = [{"name": "h100", "resources": [{"name": GPU, "nominalQuota": quota}]}]
    spec = {"resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}]}
    spec |= {"cohort" if version == "v1beta1" else "cohortName": cohort} if cohort else {}
    usage = [{"name": GPU, "total": str(used), "borrowed": str(borrowed)}]
    status = {"flavorsReservation": [{"name": "h100", "resources": usage}]}
    return [
        _kueue("ResourceFlavor", "h100", "", version, spec={"nodeLabels": {"gpu": "h100"}}),
        _kueue(
            "ClusterQueue",
            "gpus",
            "",
            version,
            spec=spec,
            status=status | {"pendingWorkloads": pending},
        ),
        _kueue("LocalQueue", "main", "default", version, spec={"clusterQueue": "gpus"}),
    ]


def condition(kind, status, reason, message=""):
    when = "2026-01-01T00:00:00Z"
    return {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": when,
    }


def queued(name, gpus=2, count=1, *, owner=None, queue="main", version="v1beta2", conditions=None):
    container = pod("p", gpus=gpus)["spec"]["containers"][0]
    container |= {"image": "trainer", "env": [{"name": "TOKEN", "value": "hunter2"}]}
    pod_set = {"name": "main", "count": count, "template": {"spec": {"containers": [container]}}}
    said = conditions or [
        condition("QuotaReserved", "False", "Pending", "insufficient unused quota")
    ]
    spec = {"queueName": queue, "podSets": [pod_set]}
    made = _kueue("Workload", name, "default", version, spec=spec, status={"conditions": said})
    if owner:
        reference = {"apiVersion": "batch/v1", "kind": owner[0], "name": owner[1], "uid": "1"}
        made["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return made


def crds():
    """Stand-ins for Kueue's definitions, which take any content, the status too."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.kueue.x-k8s.io"},
            "spec": {
                "group": "kueue.x-k8s.io",
                "scope": "Namespaced" if kind in ("Workload", "LocalQueue") else "Cluster",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [
                    {"name": "v1beta2", "served": True, "storage": True, "schema": schema}
                ],
            },
        }
        for kind in ("Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor")
    ]
