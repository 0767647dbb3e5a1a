"""The chart installed by Helm, and its pods' real processes beside a real kubelet."""

import secrets
import shutil
import ssl
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from tests.support.control_plane import ControlPlane
from tests.support.kube import ApiError
from tests.support.lab import Lab, machine
from tests.support.pods import Pod
from tests.support.polling import eventually
from tests.support.processes import free_port
from tests.support.stand_in import StandIn

from .conftest import CHART, NAMESPACE

pytestmark = pytest.mark.slow(lane="second")

GPU = "example.com/gpu"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/slotboard-quota"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodereports.slotboard.dev"
TOKEN = secrets.token_hex(24)


@pytest.fixture(scope="module")
def lab():
    hooks_port = free_port()
    with Lab(machine("gpu-2numa"), expose=[hooks_port]) as running:
        running.hooks_port = hooks_port
        yield running


def gpu_pod(name, gpus):
    container = {"name": "app", "image": "example.com/app", "resources": {"limits": {GPU: gpus}}}
    spec = {"nodeName": "gpu-a", "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def refusal(cluster, pod):
    try:
        cluster.create(pod, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


def api_of(pod):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.Client(
        base_url=f"{pod.url()}/api/v1/", headers=headers, timeout=60, trust_env=False
    )


@contextmanager
def agent_of(lab):
    """The lab's kubelet listens only inside the lab, so a stand-in repeats its /configz."""
    node, configz = lab.node("gpu-a"), lab.get("/api/v1/nodes/gpu-a/proxy/configz")
    (node.kubelet_dir / "pki").mkdir(exist_ok=True)
    host = {"/var/lib/kubelet": node.kubelet_dir, "/sys": node.sysfs}
    daemonset = lab.get("/apis/apps/v1/namespaces/slotboard/daemonsets/slotboard-agent")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    signed = lab.folder / "control-plane"  # The API server's own pair is the cluster's CA.
    tls.load_cert_chain(signed / "tls.crt", signed / "tls.key")
    with StandIn(tls) as kubelet:
        kubelet.script("/configz", lambda request: request.answer(configz), times=100)
        port = f"--kubelet-port={kubelet.server_port}"
        with Pod(lab, daemonset, port, node="gpu-a", host=host):
            yield


def expect_holder(api, pod):
    def holders():
        slots = api.get("slots/", params={"resource": GPU}).json()["results"]
        return {holder["pod"] for slot in slots for holder in slot["holders"]}

    eventually(lambda: pod in holders())


def test_without_values_it_is_the_embedded_mode_on_a_volume(helm, lab, tmp_path):
    helm.install(lab)
    [deployment] = lab.get(DEPLOYMENTS)["items"]
    assert lab.exists(f"/api/v1/namespaces/{NAMESPACE}/persistentvolumeclaims/slotboard")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    container["env"].append({"name": "SLOTBOARD_BOOTSTRAP_TOKEN", "value": TOKEN})
    (volume := tmp_path / "volume").mkdir()

    with Pod(lab, deployment, host={"slotboard": volume}) as server, agent_of(lab):
        lab.create(gpu_pod("first", 1))
        server.wait_ready()
        with api_of(server) as api:
            expect_holder(api, "first")
            eventually(lambda: api.get("clusters/in-cluster/").json()["synced"])
        assert server.log.count("\n") == 3, server.log  # its greeting, and no complaint

    assert {"secret-key", "slotboard.sqlite3"} <= {file.name for file in volume.iterdir()}
    report = lab.get("/apis/slotboard.dev/v1/nodereports/gpu-a")["report"]
    assert (report["settingsSource"], report.get("problems")) == ("configz", None)


def test_scaled_out_with_a_closed_webhook_then_uninstalled(helm, lab, postgres, redis, tmp_path):
    values = {
        "mode": "scaled",
        "hooks": {"enabled": True, "webhook": {"failClosed": True}},
        "secrets": {
            "SLOTBOARD_DATABASE_URL": postgres.create_database(),
            "SLOTBOARD_REDIS_URL": redis.url,
            "SLOTBOARD_SECRET_KEY": secrets.token_urlsafe(64),
            "SLOTBOARD_BOOTSTRAP_TOKEN": TOKEN,
        },
    }
    helm.install(lab, values)
    address = lab.get(WEBHOOK)["webhooks"][0]["clientConfig"]
    helm.install(lab, values)
    assert lab.get(WEBHOOK)["webhooks"][0]["clientConfig"] == address

    # The lab has no cluster addresses. The API server still checks the Service's name.
    outside = {"type": "ExternalName", "externalName": "localhost", "clusterIP": None}
    lab.patch(f"/api/v1/namespaces/{NAMESPACE}/services/slotboard-hooks", {"spec": outside})
    port = {"op": "replace", "path": "/webhooks/0/clientConfig/service/port"}
    lab.patch(WEBHOOK, [port | {"value": lab.hooks_port}], kind="json")

    with ExitStack() as running:
        [job] = lab.get(f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs")["items"]
        pods = {
            each["metadata"]["name"]: running.enter_context(
                Pod(lab, each, ports={8443: lab.hooks_port})
            )
            for each in lab.get(DEPLOYMENTS)["items"]
        }
        migration = running.enter_context(Pod(lab, job, host={"slotboard": tmp_path}))
        running.enter_context(agent_of(lab))
        eventually(lambda: migration.process.returncode is not None, timeout=240)
        assert migration.process.returncode == 0
        assert len(pods) == 4
        for pod in pods.values():
            pod.wait_ready()

        api = running.enter_context(api_of(pods["slotboard"]))
        team = {"name": "ml", "mode": "enforce", "limits": {GPU: 2}}
        team["namespaces"] = [{"cluster": "in-cluster", "name": "default"}]
        assert api.post("teams/", json=team).status_code == 201
        lab.create(gpu_pod("second", 1))
        expect_holder(api, "second")
        eventually(lambda: "denied the request" in refusal(lab, gpu_pod("greedy", 2)))

    assert "failed calling webhook" in refusal(lab, gpu_pod("blocked", 1))
    helm.run("uninstall", "slotboard", cluster=lab)
    eventually(lambda: not refusal(lab, gpu_pod("blocked", 1)))
    eventually(lambda: not lab.exists(CRD))
    assert lab.get("/api/v1/namespaces/slotboard")["status"]["phase"] == "Active"


def test_upgrade_changes_the_crd_and_keeps_its_reports(helm, tmp_path):
    older = shutil.copytree(CHART, tmp_path / "older")
    generated = yaml.safe_load((older / "files/generated.yaml").read_text())
    [version] = generated["agent"][0]["spec"]["versions"]
    columns = version.pop("additionalPrinterColumns")
    del version["schema"]["openAPIV3Schema"]["required"]
    (older / "files/generated.yaml").write_text(yaml.safe_dump(generated))
    report = {"apiVersion": "slotboard.dev/v1", "kind": "NodeReport", "metadata": {"name": "a"}}
    report |= {"digest": "0", "report": {"allocatableCpus": [1], "fromANewerAgent": True}}

    with ControlPlane() as cluster:
        helm.install(cluster, chart=older, namespace="slotboard")
        stored = eventually(lambda: cluster.create(report))
        helm.install(cluster, namespace="slotboard")

        assert cluster.get(CRD)["spec"]["versions"][0]["additionalPrinterColumns"] == columns
        assert cluster.get(report) == stored
        assert stored["report"] == report["report"]
