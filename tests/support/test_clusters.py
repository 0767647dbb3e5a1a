"""The promises that other tests rely on, checked on one lab and one control plane."""

import pytest

from tests.support import akri
from tests.support.control_plane import ControlPlane
from tests.support.kube import ApiError, KubeClient
from tests.support.lab import Lab, machine
from tests.support.polling import eventually

pytestmark = pytest.mark.slow(lane="second")


@pytest.fixture(scope="module")
def lab():
    with Lab(machine("gpu-2numa")) as running:
        yield running


def test_eventually_reports_the_last_failure():
    with pytest.raises(AssertionError, match=r"the moon.*returned \[\]"):
        eventually(list, timeout=0, what="the moon")


def test_token_of_a_node_has_its_name_and_no_more_rights_than_its_account(lab):
    lab.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}")
    client = KubeClient(lab.kubeconfig_for("default", "reader", node="gpu-a"))

    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    extra = client.create(review)["status"]["userInfo"]["extra"]

    assert extra["authentication.kubernetes.io/node-name"] == ["gpu-a"]
    with pytest.raises(ApiError, match="403"):
        client.get("/api/v1/nodes")
    client.close()


def test_kubelet_admits_a_pod_to_a_device_added_while_it_runs(lab):
    with lab.edit("gpu-a") as devices:
        devices["example.com/fpga"] = [{"id": "fpga-7", "numa_nodes": [1]}]
    [pod] = lab.apply("""
        apiVersion: v1
        kind: Pod
        metadata: {name: synthesis}
        spec:
          nodeName: gpu-a
          containers: [{name: app, image: app, resources: {limits: {example.com/fpga: 1}}}]
    """)

    lab.wait_for_phase(pod)

    checkpoint = lab.node("gpu-a").kubelet_dir / "device-plugins/kubelet_internal_checkpoint"
    assert pod["metadata"]["uid"] in checkpoint.read_text()


def test_akri_agents_share_an_instance_but_not_a_slot(lab):
    def claim(node, slot):
        spec = {"configurationName": "cam", "capacity": 2, "cdiName": "akri.sh/cam=8120fe"}
        instance = {
            "apiVersion": "akri.sh/v0",
            "kind": "Instance",
            "metadata": {"name": "cam-8120fe"},
            "spec": spec | {"nodes": [node], "deviceUsage": {f"cam-8120fe-{slot}": node}},
        }
        return lab.apply(instance, manager=node)[0]["spec"]

    lab.apply(akri.crds("0.13"))
    claim("a", 0)
    merged = claim("b", 1)

    assert merged["nodes"] == ["a", "b"]
    assert merged["deviceUsage"] == {"cam-8120fe-0": "a", "cam-8120fe-1": "b"}
    with pytest.raises(ApiError, match="409"):
        claim("c", 0)


def test_restart_keeps_objects_and_compaction_expires_their_versions():
    with ControlPlane() as cluster:
        cluster.apply(akri.crds("0.12"))
        path = f"/api/v1/namespaces/{cluster.namespace()}"
        before = cluster.get(path)["metadata"]

        cluster.compact()
        cluster.restart()

        assert cluster.get(path)["metadata"]["uid"] == before["uid"]
        with pytest.raises(ApiError, match="410"):
            cluster.get(
                "/api/v1/namespaces",
                resourceVersion=before["resourceVersion"],
                resourceVersionMatch="Exact",
            )
