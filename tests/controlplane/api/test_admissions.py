"""Verdicts on live state, and refusals that really happened."""

from datetime import timedelta

import pytest
import yaml
from django.db.models import F
from django.utils import timezone

from devices.admissions import services as admission_failures
from devices.models import Explanation, Rejection, Role
from tests.support.fleet import GPU, Fleet, event, pod

TRAINER = ("Deployment", "trainer")
LOCALITY = "Pod was rejected: Resources cannot be allocated with Topology locality"


@pytest.fixture
def holders(fleet):
    """Each of gpu-a's two NUMA nodes has one GPU held and one free."""
    fleet.add_node("gpu-a")
    return [
        fleet.run(pod(name, namespace=namespace, gpus=1), "gpu-a", devices={GPU: [gpu]})
        for namespace, name, gpu in (("rivals", "a-secret", "gpu-0"), ("default", "ours", "gpu-2"))
    ]


def ask(api, manifest, **more):
    response = api.post("admissions/", {"cluster": "lab", "node": "gpu-a", "pod": manifest} | more)
    assert response.status_code == 200, response.content
    return response.json()


def refused(name, gpus=2, *, ago=0, reason="TopologyAffinityError", owner=TRAINER):
    manifest = pod(name, gpus=gpus, node="gpu-a", owner=owner)
    moment = (timezone.now() - timedelta(seconds=ago)).replace(microsecond=0).isoformat()
    manifest["metadata"]["creationTimestamp"] = moment
    status = {"phase": "Failed", "reason": reason, "message": LOCALITY, "startTime": moment}
    return manifest | {"status": status}


def failures(api):
    return api.results("findings/", kind="admission_failures")


def test_a_verdict_follows_the_node_as_pods_come_and_go(api, fleet, holders):
    verdict = ask(api, yaml.safe_dump(pod("new", gpus=2)))
    assert (verdict["verdict"], verdict["reason"]) == ("refused", "TopologyAffinityError")
    assert verdict["containers"] == [
        {"name": "app", "affinity": None, "preferred": False, "cpu_ids": []}
    ]
    counts = api.results("nodes/")[0]["resources"][GPU]
    assert (counts["free"], counts["largest_request"]) == (2, 1)

    fleet.end(holders[1])
    assert ask(api, pod("new", gpus=2))["containers"][0]["affinity"] == [1]

    fleet.put(pod("bound-but-not-reported", gpus=2, node="gpu-a"))
    assert ask(api, pod("new", gpus=2))["verdict"] == "refused"


def test_a_tenant_is_not_told_of_other_namespaces(api_as, fleet, holders):
    verdict = ask(api_as(Role.VIEWER, fleet.cluster, "default"), pod("new", gpus=2))
    assert "ours" in str(verdict)
    assert "a-secret" not in str(verdict)
    assert "rivals" not in str(verdict)


@pytest.mark.parametrize(
    ("lapse", "named"),
    [
        (lambda fleet: fleet.silence("gpu-a"), "not reported recently"),
        (Fleet.disconnect, "unreachable"),
    ],
)
def test_stale_facts_give_unknown(api, fleet, holders, lapse, named):
    lapse(fleet)
    verdict = ask(api, pod("new", gpus=1))
    assert verdict["verdict"] == "unknown"
    assert named in verdict["summary"]


def test_a_bad_question_is_a_400_that_names_the_field(api, api_as, holders):
    other = Fleet("other")
    other.add_node("gpu-a", agent=False)

    def refusal(client=api, **body):
        response = client.post("admissions/", {"node": "gpu-a", "pod": pod("new")} | body)
        assert response.status_code == 400
        return response.json()

    assert len(refusal()["candidates"]) == 2
    assert "node" in refusal(node="gpu-z")["fields"]
    assert "node" in refusal(api_as(Role.VIEWER, other.cluster), cluster="lab")["fields"]
    assert "devices come whole" in refusal(pod=pod("new", gpus=0.5))["fields"]["pod"][0]
    assert ask(api, pod("new"), cluster="other")["verdict"] == "unknown"


def test_a_split_pod_is_flagged(api, fleet):
    fleet.add_node("gpu-a", topologyManagerPolicy="best-effort")
    fleet.run(pod("split", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]}, cpus=[8])
    fleet.run(pod("whole", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]}, cpus=[9])
    assert [each["name"] for each in api.results("pods/", misaligned="true")] == ["split"]


def test_repeated_refusals_make_one_finding_with_a_rate(api, fleet, holders):
    fleet.put(*(refused(f"trainer-{n}") for n in range(11)))
    fleet.put(refused("trainer-11"), refused("lone", owner=None))
    fleet.add_node("spare")
    admission_failures.update_open_findings()

    runaway, lone = failures(api)

    assert (runaway["subject"], runaway["severity"]) == ("default/trainer", "critical")
    assert runaway["message"] == (
        "gpu-a refused 12 pods of Deployment trainer (12 a minute) with TopologyAffinityError. "
        "app needs 2 example.com/gpu on one NUMA node; node 0 has 1 free, node 1 has 1. "
        "Not now. To have it admitted, move a pod in another namespace to spare."
    )
    assert "a-secret" not in str(runaway)
    assert (lone["subject"], lone["severity"]) == ("default/lone", "warning")
    assert (Rejection.objects.count(), Explanation.objects.count()) == (13, 1)


def test_the_explanation_stays_as_it_was_and_is_masked_for_each_reader(api, api_as, fleet, holders):
    fleet.add_node("spare")
    first = fleet.put(refused("trainer-0"))
    admission_failures.update_open_findings()
    fleet.delete(first)
    for holder in holders:
        fleet.end(holder)

    (rejection,) = api.results("rejections/")

    assert (rejection["witnessed"], rejection["agrees"]) == (True, True)
    assert rejection["explanation"]["remedies"][0]["summary"] == "move rivals/a-secret to spare"
    (masked,) = api_as(Role.VIEWER, fleet.cluster, "default").results("rejections/")
    assert "a-secret" not in str(masked)
    assert api_as(Role.VIEWER, fleet.cluster, "rivals").results("rejections/") == []


def test_a_move_is_offered_only_while_its_pod_has_somewhere_to_go(api, fleet, holders):
    def moves():
        admission_failures.update_open_findings()
        stored = api.results("rejections/")[0]["explanation"]
        return [
            [remedy["destinations"] for remedy in verdict["remedies"] if remedy["kind"] == "move"]
            for verdict in (ask(api, pod("new", gpus=2)), stored)
        ]

    fleet.put(refused("trainer-0"))
    fleet.add_node("without-gpus", {})
    assert moves() == [[], []]
    assert "move" not in failures(api)[0]["next_step"].lower()

    fleet.add_node("spare")
    assert moves() == [[["spare"]], [["spare"]]]

    every_gpu = {GPU: [f"gpu-{n}" for n in range(4)]}
    fleet.run(pod("filler", gpus=4), "spare", devices=every_gpu)
    assert moves() == [[], []]


def test_a_holder_that_left_in_the_same_moment_is_still_blamed(api, fleet, holders):
    content = fleet.reports["gpu-a"]
    content["listed"].pop()
    del content["checkpointed"][holders[1]["metadata"]["uid"]]
    fleet.publish("gpu-a")
    holders[1]["metadata"]["deletionTimestamp"] = timezone.now().isoformat()
    holders[1]["spec"]["containers"][0]["resources"]["limits"][GPU] = "2"

    fleet.apply(event(refused("trainer-0"), deleted=False), event(holders[1], deleted=True))

    (rejection,) = api.results("rejections/")
    assert rejection["agrees"] is True
    assert "ours" in str(rejection["explanation"]["in_the_way"])


def test_a_disagreement_is_said_and_counted(api, fleet, holders):
    fleet.put(refused("trainer-0", gpus=1))

    (finding,) = failures(api)

    assert "Slotboard disagrees: it expected admission" in finding["message"]
    assert (
        finding["evidence"]["disagreements"] == len(api.results("rejections/", agrees="false")) == 1
    )
    metric = 'reason="TopologyAffinityError",verdict="disagrees"} 1.0'
    assert metric in api.get("/metrics").content.decode()


@pytest.mark.parametrize("pod_status", [{"ago": 600}, {"reason": "SysctlForbidden"}])
def test_an_old_or_unmodelled_refusal_is_no_disagreement(api, fleet, holders, pod_status):
    fleet.put(refused("trainer-0", gpus=1, **pod_status))
    (finding,) = failures(api)
    assert finding["evidence"]["disagreements"] == 0
    assert "The kubelet said: Pod was rejected" in finding["message"]


def test_a_refusal_is_explained_once_the_agent_reports(api, fleet, holders):
    fleet.silence("gpu-a")
    fleet.put(refused("trainer-0"))
    assert "cannot be judged" in failures(api)[0]["message"]

    fleet.publish("gpu-a")

    assert "node 0 has 1 free" in failures(api)[0]["message"]


def test_the_finding_closes_once_a_replica_runs_and_old_rows_are_pruned(api, fleet, holders):
    fleet.put(refused("trainer-0", ago=40))
    admission_failures.update_open_findings()
    assert len(failures(api)) == 1

    replica = refused("trainer-1") | {"status": {}}
    fleet.run(replica, "gpu-b")
    admission_failures.update_open_findings()
    assert failures(api) == []

    admission_failures.prune()
    assert Explanation.objects.count() == 1
    Rejection.objects.update(at=F("at") - timedelta(days=100))
    Explanation.objects.update(used_at=F("used_at") - timedelta(days=100))
    admission_failures.prune()
    assert (Rejection.objects.count(), Explanation.objects.count()) == (0, 0)
