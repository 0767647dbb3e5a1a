from functools import partial

from controlplane.sync.resources import RESOURCES
from tests.support.kube import ApiError, KubeClient
from tests.support.manifests import allowed, manifests
from tests.support.polling import eventually

WRITES = [
    ("patch", "instances.akri.sh"),
    ("create", "configurations.akri.sh"),
    ("patch", "deployments.apps"),
    ("create", "pods/binding"),
    ("patch", "pods"),
    ("create", "resourceclaimtemplates.resource.k8s.io"),
]


POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "by-slotboard"},
    "spec": {"containers": [{"name": "app", "image": "example.com/app"}]},
}


def refusal_of_pod(cluster, account):
    try:
        cluster.delete(account.create(POD))
    except ApiError as error:
        return str(error)
    return ""


def test_account_may_follow_every_source_and_read_no_secret(control_plane):
    control_plane.apply(manifests("access", "--token-secret"))
    may = partial(allowed, control_plane, "slotboard-access")

    eventually(lambda: may("list", "leases.coordination.k8s.io", namespace="slotboard"))
    for source in RESOURCES.values():
        for verb in ("list", "watch"):
            assert may(verb, f"{source.plural}.{source.group}", namespace=source.namespace), source
    assert may("get", "namespaces", namespace="kube-system", name="kube-system")
    assert not any(may("get", resource) for resource in ("secrets", "configmaps", "nodes/proxy"))


def test_write_rights_come_on_request_and_go_without_it(control_plane):
    may = partial(allowed, control_plane, "slotboard-access")
    control_plane.apply(manifests("access", "--allow-writes"))
    eventually(lambda: all(may(*write) for write in WRITES))
    assert not may("delete", "pods")

    account = KubeClient(control_plane.kubeconfig_for("slotboard", "slotboard-access"))
    eventually(lambda: "only as dry runs" in refusal_of_pod(control_plane, account))
    assert account.create(POD, dryRun="All")
    account.close()

    control_plane.apply(manifests("access"))
    eventually(lambda: not any(may(*write) for write in WRITES))
