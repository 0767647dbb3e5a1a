"""The real agent beside a real kubelet, with only the rights that its manifests grant."""

import json
import subprocess
import sys

import msgspec
import pytest

from controlplane.cli import main
from devices.inventory.report import DIGEST_ANNOTATION, NodeReport
from devices.sources.kubelet import build_report, decode_settings
from tests.support import ROOT
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.slotboard import Agent, agent_flags

pytestmark = pytest.mark.slow(lane="first")

GPU, CAMERA = "example.com/gpu", "akri.sh/cam-1a2b3c"
REPORT = "/apis/slotboard.dev/v1/nodereports/gpu-a"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/slotboard/leases/gpu-a"
SECRET = "hunter2-in-an-environment"


@pytest.fixture(scope="module")
def lab():
    described = machine("gpu-2numa")
    annotations = {"akri.agent.slot-cam-1a2b3c-0": "gpu-a"}
    described["devices"][CAMERA] = [{"id": "cam-1a2b3c-0", "annotations": annotations}]
    with Lab(described) as started:
        started.agent_kubeconfig = agent_kubeconfig(started, "gpu-a")
        yield started


@pytest.fixture(scope="module")
def agent(lab):
    runtime = lab.folder / "nodes/gpu-a/cri.sock"
    with Agent(lab.node("gpu-a"), lab.agent_kubeconfig, "--cri-socket", runtime) as running:
        yield running


@pytest.fixture(scope="module")
def trainer(lab):
    def container(name, **limits):
        return {"name": name, "image": "example.com/app", "resources": {"limits": limits}}

    app = container("app", cpu="2", memory="1Gi", **{GPU: "1", CAMERA: "1"})
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "trainer", "annotations": {"last-applied": SECRET}},
        "spec": {
            "nodeName": "gpu-a",
            "initContainers": [container("warm-up", cpu="4", memory="1Gi")],
            "containers": [app | {"env": [{"name": "PASSWORD", "value": SECRET}]}],
        },
    }
    return lab.wait_for_phase(lab.create(pod))


def report_when(lab, agent, condition):
    def probe():
        report = msgspec.convert(lab.get(REPORT), NodeReport).report
        assert condition(report), report
        return report

    return agent.process.wait_for("the report", probe, timeout=60)


def dump_of(lab):
    command = [sys.executable, "-m", "controlplane.agent", "dump"]
    command += agent_flags(lab.node("gpu-a"), lab.agent_kubeconfig)
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_report_has_the_machine_and_the_settings_that_the_kubelet_runs_with(lab, agent):
    report = report_when(lab, agent, lambda report: report.devices)

    assert report.problems == ()
    assert [(n.id, n.distances, n.memory_bytes) for n in report.numa_nodes] == [
        (0, (10, 21), 64 << 30),
        (1, (21, 10), 64 << 30),
    ]
    assert set(report.allocatable_cpus) == {cpu.id for cpu in report.cpus} - {0, 16}
    gpus = {device.id: device.numa_nodes for device in report.devices if device.resource == GPU}
    assert gpus == {"gpu-0": (0,), "gpu-1": (0,), "gpu-2": (1,), "gpu-3": (1,)}
    running = lab.get("/api/v1/nodes/gpu-a/proxy/configz")["kubeletconfig"]
    assert report.settings == decode_settings(running)
    assert report.settings_source == str(lab.node("gpu-a").kubelet_config)
    owner = lab.get(REPORT)["metadata"]["ownerReferences"][0]
    assert owner["uid"] == lab.get("/api/v1/nodes/gpu-a")["metadata"]["uid"]


def test_report_names_holders_init_containers_and_akris_annotations(lab, agent, trainer):
    report = report_when(lab, agent, lambda report: report.slot_annotations)

    uid = trainer["metadata"]["uid"]
    [listed] = next(pod.grants for pod in report.listed if pod.name == "trainer")
    assert (len(listed.cpu_ids), len(listed.devices[GPU])) == (2, 1)
    assert [block.size for block in listed.memory] == [1 << 30]
    kept = {grant.container: grant for grant in report.checkpointed[uid]}
    assert len(kept["warm-up"].cpu_ids) == 4
    assert kept["app"].devices == listed.devices
    [slot] = report.slot_annotations
    assert (slot.slot, slot.value, slot.pod_uid) == ("cam-1a2b3c-0", "gpu-a", uid)
    assert (slot.namespace, slot.pod, slot.container) == ("default", "trainer", "app")
    assert SECRET not in json.dumps(lab.get(REPORT))


def test_unhealthy_device_keeps_its_place_across_a_restart_and_in_a_dump(lab, agent, trainer):
    with lab.edit("gpu-a") as devices:
        devices[GPU][3]["healthy"] = False
    before = report_when(lab, agent, lambda report: not all(d.healthy for d in report.devices))
    assert [(d.id, d.numa_nodes) for d in before.devices if not d.healthy] == [("gpu-3", (1,))]

    assert agent.stop() == 0
    stored, renewed = lab.get(REPORT), lab.get(LEASE)["spec"]["renewTime"]
    agent.start()
    eventually(lambda: lab.get(LEASE)["spec"]["renewTime"] != renewed)

    assert lab.get(REPORT) == stored
    assert lab.get(LEASE)["metadata"]["annotations"][DIGEST_ANNOTATION] == stored["digest"]

    printed = dump_of(lab)
    dump = json.loads(printed)
    assert SECRET not in printed
    assert "AllocResp" not in printed
    assert dump["kubelet_version"].startswith("v1.")
    assert dump["unhealthy_devices"] == {GPU: [{"id": "gpu-3", "numa_nodes": [1]}]}
    assert trainer["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in dump["pods"]]
    assert build_report(dump) == msgspec.structs.replace(before, slot_annotations=None)


def test_explain_predicts_the_kubelet_from_a_dump(lab, trainer, tmp_path):
    limits = {GPU: "3", "cpu": "1", "memory": "1Gi"}
    container = {"name": "app", "image": "example.com/app", "resources": {"limits": limits}}
    spec = {"nodeName": "gpu-a", "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "wide"}, "spec": spec}
    (tmp_path / "node.json").write_text(dump_of(lab))
    (tmp_path / "pod.json").write_text(json.dumps(pod))

    assert main(["explain", f"--node={tmp_path}/node.json", "-f", f"{tmp_path}/pod.json"]) == 1
    assert lab.wait_for_phase(lab.create(pod), "Failed")
