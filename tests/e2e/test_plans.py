"""Fit's promises and the plans' commands, beside the real scheduler, controllers and kubelets."""

import json
import os
import subprocess

import pytest

from controlplane.cli import main
from tests.support import dra
from tests.support.clusters import apart
from tests.support.fleet import fresh
from tests.support.lab import Lab
from tests.support.polling import eventually
from tests.support.processes import program
from tests.support.scheduling import gpu_pod
from tests.support.watched_lab import PODS, RUNAWAY, watched

pytestmark = [pytest.mark.slow(lane="first"), pytest.mark.timeout(600)]

NODES = ("gpu-a", "gpu-b", "gpu-c")  # each with two NUMA nodes of four GPUs
KINDS = (
    "nodes,pods,namespaces,nodereports,"
    "deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates"
)


@pytest.fixture(scope="module")
def lab():
    """No NUMA node has four GPUs free, though two nodes have six. Only `small` can move."""
    machine = json.loads((RUNAWAY / "gpu-a.json").read_text())
    machines = (machine | {"name": name} for name in NODES)
    with Lab(*machines, scheduler=True, controller_manager=True) as lab:
        bare = [gpu_pod("holder", 3, nodeName="gpu-a")]
        for node in NODES[1:]:
            lab.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
            for n in range(2):
                bare.append(gpu_pod(f"{node}-{n}", 1, nodeName=node))
                bare[-1]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = 10
        lab.apply([*bare, deployment("small", 2, volumes=[{"name": "shm", "emptyDir": {}}])])
        for pod in bare:
            lab.wait_for_phase(pod)
        eventually(lambda: running(lab, "small") == ["gpu-a"])
        for node in NODES[1:]:
            lab.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": False}})
        yield lab


@pytest.fixture(scope="module")
def server(lab):
    with watched(lab) as server:
        yield server


@pytest.fixture
def shell(lab, tmp_path):
    """Runs lines with `sh`, where kubectl reaches the lab."""
    program("kubectl")
    settings = {"KUBECONFIG": str(lab.kubeconfig), "KUBECACHEDIR": str(lab.folder.parent / "cache")}

    def run(lines, *arguments):
        (script := tmp_path / "plan.sh").write_text("\n".join(lines))
        command, environment = ["sh", script, *arguments], os.environ | settings
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)

    return run


def deployment(name, gpus, replicas=1, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": gpu_pod(name, gpus, **spec)["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def pods(lab, app):
    return lab.get(PODS, labelSelector=f"app={app}")["items"]


def running(lab, app):
    """The nodes of its pods. No kubelet may have refused one."""
    phases = [(pod["status"]["phase"], pod["spec"].get("nodeName")) for pod in pods(lab, app)]
    assert all(phase != "Failed" for phase, _ in phases)
    return [node for phase, node in phases if phase == "Running"]


def remove(lab, workload):
    lab.delete(workload)
    chosen = f"app={workload['metadata']['name']}"
    eventually(lambda: not lab.delete(PODS, labelSelector=chosen)["items"])


def closed(lab):
    """The nodes that are cordoned or tainted. The node controller lifts a cordon's taint later."""
    specs = {n["metadata"]["name"]: n["spec"] for n in lab.get("/api/v1/nodes")["items"]}
    return {
        name
        for name, spec in specs.items()
        if spec.get("unschedulable")
        or any(each["key"] != "node.kubernetes.io/unschedulable" for each in spec.get("taints", ()))
    }


def simulate(lab, server, kind, **question):
    """Once Slotboard has the pods that the cluster has."""

    def caught_up():
        known = server.results("pods/", namespace="default")
        real = {pod["metadata"]["name"]: pod["status"]["phase"] for pod in lab.get(PODS)["items"]}
        assert {each["name"]: each["phase"] for each in known} == real
        for node in server.results("nodes/"):
            tenants = server.api.get(f"nodes/{node['id']}/").json()["tenants"]
            assert {each["pod"] for each in tenants} <= real.keys()
        return True

    eventually(caught_up)
    started = server.api.post("simulations/", json={"kind": kind, "cluster": "lab", **question})
    url = f"simulations/{started.raise_for_status().json()['id']}/"
    done = eventually(lambda: (job := server.api.get(url).json())["finished_at"] and job)
    assert done["error"] == ""
    return done["result"]


def with_claims(lab):
    """Eight devices, of which three pairs are on one node each."""
    lab.create(fresh(dra.device_class()))
    for node, count in zip(NODES, (4, 3, 1), strict=True):
        lab.create(fresh(dra.resource_slice(node, dra.gpus(node, count))))
    claim = fresh(dra.claim("pair", count=2))
    lab.create(claim | {"kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}})
    claims = [{"name": "gpus", "resourceClaimTemplateName": "pair"}]
    return deployment("claiming", 0, 5, resourceClaims=claims), 3


def with_anti_affinity(lab):
    """It avoids its own kind, and the node of `small`."""
    rule = apart("lonely")
    (terms,) = rule["affinity"]["podAntiAffinity"].values()
    terms += next(iter(apart("small")["affinity"]["podAntiAffinity"].values()))
    return deployment("lonely", 1, 4, **rule), 2


@pytest.mark.parametrize("prepare", [with_anti_affinity, with_claims])
def test_the_promised_replicas_get_a_node(lab, server, shell, prepare, tmp_path, capsys):
    workload, expected = prepare(lab)
    (manifest := tmp_path / "manifest.json").write_text(json.dumps(workload))
    saved = tmp_path / "cluster.yaml"

    def answers():
        live = simulate(lab, server, "fit", pod=workload)
        assert shell([f'kubectl get {KINDS} -A -o yaml >"$1"'], saved).returncode == 0
        code = main(["explain", "--cluster", str(saved), "-f", str(manifest), "-o", "json"])
        offline = json.loads(capsys.readouterr().out)
        assert [each | {"cluster": "lab"} for each in offline["nodes"]] == live["nodes"]
        assert (code, offline["summary"], live["fits"]) == (1, live["summary"], False)
        assert live["replicas"] == expected
        return live

    promised = {each["node"]: each["replicas"] for each in eventually(answers)["nodes"]}
    lab.create(workload)

    def tried():
        made = pods(lab, workload["metadata"]["name"])
        assert len(made) == workload["spec"]["replicas"]
        assert all(pod["status"].get("conditions") for pod in made)
        places = [pod["spec"].get("nodeName") for pod in made]
        assert {node: places.count(node) for node in NODES} == promised
        return True

    eventually(tried)
    remove(lab, workload)


def test_a_plan_makes_room_and_one_that_fails_leaves_no_trace(lab, server, shell, tmp_path):
    large = deployment("large", 4)
    (manifest := tmp_path / "large pod.json").write_text(json.dumps(large))
    plan = eventually(lambda: (p := simulate(lab, server, "defragment", pod=large))["pods"] and p)
    (move,), (place,) = plan["pods"], plan["nodes"]
    assert (move["owner"], place["node"]) == ("Deployment/small", "gpu-a")
    assert [(each["role"], each["node"]) for each in plan["placements"]] == [("large", "gpu-a")]
    (spare,) = set(NODES[1:]) - {move["node"]}

    assert "does not exist" in shell(plan["commands"], tmp_path / "missing.yaml").stderr
    assert [pod["metadata"]["name"] for pod in pods(lab, "small")] == [move["pod"]["name"]]

    ran = shell(plan["commands"], manifest)

    assert ran.returncode == 0, ran.stderr
    assert f"{spare} cordoned" in ran.stdout
    places = ["gpu-a"], [move["node"]]
    eventually(lambda: (running(lab, "large"), running(lab, "small")) == places)
    assert closed(lab) == set()

    again = shell(plan["commands"], manifest)  # The pod to evict has gone.

    assert (again.returncode, closed(lab)) == (1, set())
    assert f"{spare} cordoned" in again.stdout
    assert "not found" in again.stderr

    lab.patch(f"/api/v1/nodes/{spare}", {"spec": {"unschedulable": True}})
    assert (shell(plan["commands"], manifest).returncode, closed(lab)) == (1, {spare})
    lab.patch(f"/api/v1/nodes/{spare}", {"spec": {"unschedulable": False}})


def test_a_drain_deletes_bare_pods_and_local_data_only_when_told_to(lab, server, shell):
    (source,) = running(lab, "small")

    def planned():
        plan = simulate(lab, server, "drain", node=source)
        assert [each["verdict"] for each in plan["pods"] if each["owner"]] == ["admitted"]
        return plan

    commands = eventually(planned)["commands"]
    careful = shell(commands)
    assert careful.returncode and "--delete-emptydir-data" in careful.stderr
    assert running(lab, "small") == [source]
    assert not lab.get(f"/api/v1/nodes/{source}")["spec"].get("unschedulable")

    ran = shell(commands, "--delete-emptydir-data", "--force")

    assert ran.returncode == 0, ran.stderr
    assert lab.get(PODS, fieldSelector=f"spec.nodeName={source}")["items"] == []
    eventually(lambda: running(lab, "small"))
