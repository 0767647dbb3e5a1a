"""The ledger and the extender, with real kubelets, agents and the stock scheduler."""

import random

import pytest
import yaml

from tests.support.fleet import GPU, node
from tests.support.lab import Lab
from tests.support.polling import eventually
from tests.support.scheduling import Extended, gpu_pod
from tests.support.watched_lab import PODS, RUNAWAY

pytestmark = pytest.mark.slow(lane="second")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        Lab(*sorted(RUNAWAY.glob("*.json")), controller_manager=True) as lab,
        Extended(lab, tmp_path_factory.mktemp("extender")) as stage,
    ):
        yield stage


@pytest.fixture
def stage(running):
    running.wait_until_free(8)
    yield running
    running.cluster.request("DELETE", PODS)


def scenario(name):
    found = list(yaml.safe_load_all((RUNAWAY / name).read_text()))
    return [each | {"metadata": each["metadata"] | {"namespace": "default"}} for each in found]


def pods(stage, phase=None, **query):
    listed = stage.cluster.get(PODS, **query)["items"]
    return [pod for pod in listed if phase in (None, pod["status"]["phase"])]


def claim_in(stage, pod, state):
    def reached():
        (claim,) = stage.server.results("claims/", uid=pod["metadata"]["uid"]) or [{}]
        assert claim.get("state") == state, claim
        return claim

    return eventually(reached)


def unschedulable(stage, pod):
    def said():
        conditions = stage.cluster.get(pod)["status"].get("conditions", ())
        return next((c["message"] for c in conditions if c.get("reason") == "Unschedulable"), None)

    return eventually(said)


def test_the_runaway_ends_with_the_extender(stage):
    lab, trainers = stage.cluster, {"labelSelector": "app=trainer"}
    for pod in scenario("setup.yaml"):
        lab.wait_for_phase(lab.create(pod))
    (deployment,) = scenario("deployment.yaml")

    with stage.scheduler(extender=False):
        lab.create(deployment)
        eventually(lambda: len(pods(stage, "Failed", **trainers)) >= 5)
        assert not pods(stage, "Running", **trainers)
    claim = claim_in(stage, pods(stage, "Failed", **trainers)[0], "released")
    assert (claim["node"], claim["termination_type"]) == ("gpu-a", "refused_by_kubelet")
    eventually(lambda: [p for p in pods(stage, **trainers) if not p["spec"].get("nodeName")])
    failed = len(pods(stage, "Failed", **trainers))

    with stage.scheduler():
        (replica,) = eventually(lambda: pods(stage, "Running", **trainers))
    assert replica["spec"]["nodeName"] == "gpu-b"
    assert len(pods(stage, "Failed", **trainers)) == failed
    claim = claim_in(stage, replica, "confirmed")
    assert claim["by_extender"]
    assert [step["event"] for step in claim["life"]] == ["assumed", "bound", "confirmed"]
    lab.delete(deployment)
    eventually(lambda: not pods(stage, "Running", **trainers))


def test_a_burst_fails_no_pod_and_leaves_no_claim(stage):
    lab, sizes = stage.cluster, random.Random(7).choices([1, 2, 3, 4], k=20)

    with stage.scheduler():
        waiting = {f"burst-{n}" for n in range(len(sizes))}
        for number, gpus in enumerate(sizes):
            lab.create(gpu_pod(f"burst-{number}", gpus))

        def all_have_run():
            if reasons := {p["status"].get("reason") for p in pods(stage, "Failed")} - {None}:
                pytest.fail(f"The kubelet refused pods: {reasons}")
            for pod in pods(stage, "Running"):
                if pod["metadata"]["name"] in waiting:
                    waiting.remove(pod["metadata"]["name"])
                    lab.delete(f"{PODS}/{pod['metadata']['name']}", grace=1)
            return not waiting

        eventually(all_have_run, timeout=180)

    eventually(lambda: not stage.server.results("claims/", open="true"))
    claims = stage.server.results("claims/", q="burst-")
    assert [claim["termination_type"] for claim in claims] == ["stopped"] * 20


def test_a_pod_waits_with_our_reason_and_is_retried_when_room_appears(stage):
    lab, only_a = stage.cluster, {"kubernetes.io/hostname": "gpu-a"}
    for number in (1, 2):
        claim_in(stage, lab.create(gpu_pod(f"holder-{number}", 3, nodeName="gpu-a")), "confirmed")

    with stage.scheduler():
        pod = lab.create(gpu_pod("pair", 2, nodeSelector=only_a))
        assert f"needs 2 {GPU} on one NUMA node" in unschedulable(stage, pod)
        (finding,) = eventually(lambda: stage.server.results("findings/", kind="waiting_pod"))
        assert finding["subject"] == "default/pair"

        # The scheduler's own retry comes with the deletion, before the report that shows room.
        lab.delete(f"{PODS}/holder-1")
        lab.wait_for_phase(pod)
    eventually(lambda: not stage.server.results("findings/", kind="waiting_pod"))


def test_a_preempted_pods_claim_says_so(stage):
    lab, only_a = stage.cluster, {"kubernetes.io/hostname": "gpu-a"}
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    lab.create(urgent | {"metadata": {"name": "urgent"}})
    victims = [lab.create(gpu_pod(f"victim-{n}", 4, nodeName="gpu-a")) for n in (1, 2)]
    for victim in victims:
        claim_in(stage, victim, "confirmed")

    with stage.scheduler():
        pod = gpu_pod("urgent", 4, nodeSelector=only_a, priorityClassName="urgent")
        lab.wait_for_phase(lab.create(pod))

    (claim,) = eventually(lambda: stage.server.results("claims/", q="victim-", state="released"))
    assert claim["termination_type"] == "preempted"


def test_nobody_is_evicted_for_a_pod_that_the_node_would_then_refuse(stage):
    """The scheduler evicts the two least important pods, which lie on different NUMA nodes."""
    lab, only_a = stage.cluster, {"kubernetes.io/hostname": "gpu-a"}
    for name, value in {"least": -10, "pressing": 500}.items():
        rank = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": value}
        lab.create(rank | {"metadata": {"name": name}})

    def run(name, gpus, node="gpu-a", **spec):
        claim_in(stage, lab.create(gpu_pod(name, gpus, nodeName=node, **spec)), "confirmed")

    def names():
        return {
            p["metadata"]["name"] for p in pods(stage) if "deletionTimestamp" not in p["metadata"]
        }

    for side in "01":
        run(f"large-{side}", 3)
    for side in "01":
        run(f"small-{side}", 1, priorityClassName="least")
    victims, pair = {"small-0", "small-1"}, gpu_pod("pair", 2, priorityClassName="pressing")

    with stage.scheduler():
        pod = lab.create(pair | {"spec": pair["spec"] | {"nodeSelector": only_a}})
        assert "no candidate node for preemption" in unschedulable(stage, pod)
        assert victims <= names()

    with stage.scheduler(without="preemptVerb"):
        eventually(lambda: not victims & names())
        eventually(lambda: "on one NUMA node" in unschedulable(stage, pod))
        assert not lab.get(pod)["spec"].get("nodeName")


def test_a_removed_nodes_claims_end_with_it(stage):
    doomed = stage.cluster.create(node("doomed", resources={GPU: 1}))
    pod = stage.cluster.create(gpu_pod("orphan", 1, nodeName="doomed"))
    claim_in(stage, pod, "assumed")

    stage.cluster.delete(doomed)

    assert claim_in(stage, pod, "released")["termination_type"] == "node_removed"
    stage.cluster.delete(pod)


@pytest.mark.parametrize(("flags", "starts"), [([], False), (["--no-bind"], True)])
def test_while_slotboard_is_down(stage, flags, starts):
    lab = stage.cluster
    stage.server.stop()
    with stage.scheduler(*flags):
        pod = lab.create(gpu_pod("meanwhile", 1))
        (condition, *_) = eventually(lambda: lab.get(pod)["status"].get("conditions"))
        assert (condition.get("reason") != "SchedulerError") == starts
        stage.server.start()
        claim_in(stage, pod, "confirmed")
