import pytest

from controlplane.agent.cli import parser
from controlplane.manifests.distributions import DISTRIBUTIONS
from tests.support.kube import ApiError, KubeClient
from tests.support.manifests import agent_kubeconfig, allowed, manifests
from tests.support.polling import eventually

EVERY_PATH = [
    *("--kubelet-config=/etc/kubelet.conf", "--kubelet-config-dir=/etc/kubelet.d"),
    *("--kubelet-flags=/etc/default/kubelet", "--cri-socket=/run/containerd/containerd.sock"),
]


def written(kind, name):
    if kind == "Lease":
        metadata = {"name": name, "namespace": "slotboard"}
        return {"apiVersion": "coordination.k8s.io/v1", "kind": kind, "metadata": metadata}
    body = {"metadata": {"name": name}, "digest": "0", "report": {}}
    return {"apiVersion": "slotboard.dev/v1", "kind": kind, **body}


def pod_of(*flags):
    return manifests("agent", *flags)[-1]["spec"]["template"]["spec"]


@pytest.mark.parametrize("kind", ["NodeReport", "Lease"])
def test_policy_holds_an_agent_to_its_node_and_nobody_else(control_plane, kind):
    agent = KubeClient(agent_kubeconfig(control_plane, "policy-a"))
    theirs = control_plane.create(written(kind, "policy-b"))

    def refused(write, manifest):
        try:
            write(manifest, dryRun="All")
        except ApiError as error:
            return error.status == 403 and "only its own node" in str(error)
        return False

    eventually(lambda: refused(agent.create, written(kind, "policy-c")))
    assert refused(lambda manifest, **dry: agent.patch(manifest, {}, **dry), theirs)
    assert agent.create(written(kind, "policy-a"), dryRun="All")
    assert control_plane.patch(theirs, {"metadata": {"labels": {"edited": "yes"}}})
    control_plane.delete(theirs)
    agent.close()


def test_agent_has_no_further_rights(control_plane):
    control_plane.apply(manifests("agent"))
    eventually(lambda: allowed(control_plane, "slotboard-agent", "get", "nodes/configz"))
    for verb, resource, namespace in [
        ("get", "nodes/proxy", ""),
        ("patch", "nodes", ""),
        ("get", "secrets", "slotboard"),
        ("create", "pods", "slotboard"),
        ("create", "serviceaccounts/token", "slotboard"),
        ("delete", "nodereports.slotboard.dev", ""),
        ("patch", "leases.coordination.k8s.io", "kube-node-lease"),
    ]:
        assert not allowed(control_plane, "slotboard-agent", verb, resource, namespace=namespace)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_pod_is_admitted_and_its_arguments_name_its_mounts(control_plane, distribution):
    control_plane.apply(manifests("agent"))
    spec = pod_of(f"--distribution={distribution}", "--image=example.com/agent:1", *EVERY_PATH)
    metadata = {"name": "agent", "namespace": "slotboard"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    assert control_plane.create(pod, dryRun="All", fieldValidation="Strict")

    [container] = spec["containers"]
    assert container["image"] == "example.com/agent:1"
    assert spec["tolerations"] == [{"operator": "Exists"}]
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    options = parser().parse_args(a.replace("$(NODE_IP)", "127.0.0.1") for a in container["args"])
    volumes = {volume["name"]: volume.get("hostPath", {}) for volume in spec["volumes"]}
    host = {m["mountPath"]: volumes[m["name"]].get("path") for m in container["volumeMounts"]}
    assert host[str(options.kubelet_dir)] == DISTRIBUTIONS[distribution].kubelet_dir
    assert host[f"{options.kubelet_dir}/pods"] is None
    assert host[str(options.sysfs)] == "/sys"
    assert host[str(options.kubelet_config)] == "/etc/kubelet.conf"
    assert host[str(options.cri_socket.parent)] == "/run/containerd"
    assert host[str(options.device_plugins_dir or options.kubelet_dir)].startswith(
        "/var/lib/kubelet"
    )


def test_runtime_socket_is_mounted_only_on_request():
    paths = [volume["hostPath"]["path"] for volume in pod_of()["volumes"] if "hostPath" in volume]
    assert paths == ["/var/lib/kubelet", "/sys"]


@pytest.mark.parametrize(
    "flag", ["--image=", "--image=a b", "--kubelet-dir=var", "--kubelet-dir=/"]
)
def test_bad_flag_is_refused(flag):
    with pytest.raises(SystemExit, match="2"):
        manifests("agent", flag)
