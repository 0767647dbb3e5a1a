"""Waits before the scheduler's turn, and after it."""

import pytest
from django.utils import timezone

from devices import models
from devices.inventory.events import Heard, Kind, SourceState
from tests.support import dra
from tests.support.clusters import deployment, thing
from tests.support.fleet import GPU, metadata, node, pod
from tests.support.simulations import simulate
from tests.support.teams import add_team, admit
from tests.support.waiting import check, condition, queued, queues, warning, why

JOBSET = "jobset.sigs.k8s.io/jobset-name"
EXCEEDED = (
    'Error creating: pods "web-1" is forbidden: exceeded quota: gpus, requested: example.com/gpu=2'
)


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_a_suspended_job_shows_with_its_queue(api, fleet, version):
    fleet.put(*queues(4, 6, 2, cohort="all", version=version, pending=3))
    fleet.put(queued("job-train-1", 2, count=3, owner=("Job", "train"), version=version))

    wait = why(api, fleet, "train")

    assert (wait["kind"], wait["stage"], wait["pods"], wait["outlook"]) == (
        "Job",
        "queue",
        3,
        "not_now",
    )
    assert wait["summary"] == (
        "It needs 6 example.com/gpu, and ClusterQueue gpus is using 6 of its 4 (2 borrowed), "
        "with 3 workloads pending."
    )
    assert (wait["message"], wait["queue"]["cohort"]) == ("insufficient unused quota", "all")
    assert wait["queue"]["quotas"][0]["node_labels"] == {"gpu": "h100"}
    assert not models.SchedulingObject.objects.filter(body__contains="hunter2").exists()


@pytest.mark.parametrize(
    ("workload", "outlook", "summary"),
    [
        (
            queued("w", 8),
            "never",
            "It needs 8 example.com/gpu, but ClusterQueue gpus can never give more than 4.",
        ),
        (queued("w", queue="mian"), "never", "Its LocalQueue mian does not exist."),
        (queued("w"), "not_now", "It is queued in ClusterQueue gpus, with 1 workload pending."),
        (
            queued("w", conditions=[condition("QuotaReserved", "True", "QuotaReserved")]),
            "not_now",
            "It has quota in ClusterQueue gpus, and waits for Kueue to admit it.",
        ),
    ],
)
def test_a_workload_with_no_owner_is_listed_under_its_own_name(
    api, fleet, workload, outlook, summary
):
    fleet.put(*queues(), workload)
    wait = why(api, fleet, "w")
    assert (wait["kind"], wait["outlook"], wait["summary"]) == ("Workload", outlook, summary)


def test_a_workload_on_hold_does_not_wait(api, fleet):
    fleet.put(*queues(), queued("w", conditions=[condition("QuotaReserved", "False", "OnHold")]))
    check(fleet)
    assert api.results("waiting/") == []


def test_a_queue_on_hold_is_not_called_hopeless(api, fleet):
    flavor, whole, local = queues()
    whole["spec"]["stopPolicy"] = "Hold"
    fleet.put(flavor, whole, local, queued("w"))
    wait = why(api, fleet, "w")
    assert (wait["cause"], wait["outlook"]) == ("queue_stopped", "unknown")


def test_queues_that_cannot_be_read_are_not_called_missing(api, fleet):
    fleet.put(queued("w"))
    fleet.apply(Heard(Kind.LOCAL_QUEUES, SourceState.FORBIDDEN))
    assert why(api, fleet, "w")["outlook"] == "unknown"


def test_a_queued_job_is_not_taken_for_started_when_kueue_cannot_be_read(api, fleet):
    fleet.put(*queues(), queued("w"))
    check(fleet)
    fleet.apply(Heard(Kind.QUEUED, SourceState.FAILING))
    wait = why(api, fleet, "w")
    assert (wait["until"], wait["stale"]) == (None, True)


def test_a_queued_job_can_be_simulated_and_leaves_the_list_when_admitted(api, fleet):
    fleet.add_node("gpu-a")
    fleet.put(*queues(), queued("w", 2, count=3, owner=("Job", "train")))
    check(fleet)
    result = simulate(api, "fit", workload="default/Job/train")
    assert (result["replicas"], result["fits"]) == (2, False)

    fleet.put(queued("w", conditions=[condition("Admitted", "True", "Admitted")]))
    check(fleet)
    assert api.results("waiting/") == []
    assert not models.SchedulingObject.objects.filter(kind=Kind.QUEUED).exists()


def test_a_gated_pod_is_in_the_queue_if_kueue_has_it(api, fleet):
    gates = [{"name": "kueue.x-k8s.io/admission"}]
    fleet.put(pod("web-1", gpus=2, owner=("StatefulSet", "web"), schedulingGates=gates))
    wait = why(api, fleet, "web")
    assert (wait["stage"], wait["pod"]) == ("gate", "web-1")
    assert "until its gate kueue.x-k8s.io/admission is removed" in wait["summary"]

    fleet.put(*queues(), queued("pod-web-1", owner=("Pod", "web-1")))
    assert why(api, fleet, "web-1")["stage"] == "queue"


def replica_set(wanted, made):
    whole = deployment(wanted, gpus=2) | {"kind": "ReplicaSet", "status": {"replicas": made}}
    whole["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = "abc"
    return whole | {"metadata": metadata("web-abc", "default")}


def quota(hard, used):
    key = f"requests.{GPU}"
    return thing("ResourceQuota", "gpus", spec={"hard": {key: hard}}, status={"used": {key: used}})


def test_a_resource_quota_that_keeps_pods_from_being_created(api, fleet):
    controller = replica_set(3, 1)
    fleet.put(quota(3, 2), warning(controller, "FailedCreate", EXCEEDED))

    wait = why(api, fleet, "web", controller)

    assert (wait["kind"], wait["stage"], wait["pods"]) == ("Deployment", "quota", 2)
    assert wait["summary"] == (
        "2 pods cannot be created: ResourceQuota gpus allows 3 requests.example.com/gpu, "
        "2 are in use, and a pod needs 2."
    )
    assert (wait["remedies"][0]["value"], wait["outlook"]) == ("6", "not_now")
    fleet.put(quota(1, 0))
    assert why(api, fleet, "web", controller)["outlook"] == "never"
    # The Event stays for an hour after the controller is content, or gone.
    for since_then in (replica_set(1, 1), None):
        check(fleet, since_then)
        assert api.results("waiting/") == []


def test_without_the_right_to_read_a_controller_a_recent_refusal_counts(api, fleet):
    recent = timezone.now().isoformat()
    old = replica_set(3, 1) | {"metadata": metadata("old-abc", "default")}
    fleet.put(
        warning(replica_set(3, 1), "FailedCreate", EXCEEDED, recent),
        warning(old, "FailedCreate", EXCEEDED),
    )
    check(fleet)
    (wait,) = api.results("waiting/")
    assert (wait["name"], wait["pods"], wait["outlook"]) == ("web-abc", None, "unknown")


def test_other_refusals_are_not_stored_since_they_may_quote_secrets(fleet):
    fleet.put(warning(replica_set(1, 0), "FailedCreate", 'env[0].value: Invalid value: "hunter2"'))
    assert not models.SchedulingObject.objects.exists()


def test_a_teams_limit_that_keeps_pods_from_being_created(api, fleet):
    add_team("vision", {GPU: 3}, "default")
    fleet.add_node("gpu-a")
    fleet.run(pod("first", gpus=2), "gpu-a", devices={GPU: ["gpu-0", "gpu-1"]})
    assert not admit(fleet, pod("web-1", gpus=2, owner=("Deployment", "web")))["allowed"]

    wait = why(api, fleet, "web", deployment(1, gpus=2))

    assert (wait["stage"], wait["cause"], wait["team"]) == ("quota", "team_limit", "vision")
    assert wait["remedies"][0]["summary"] == "raise example.com/gpu in team vision to 4"


def refuse_one(fleet, owner, **labels):
    """On gpu-a, whose two free GPUs are on different NUMA nodes."""
    fleet.add_node("gpu-a")
    for n in (0, 2):
        fleet.run(pod(f"holder-{n}", gpus=1), "gpu-a", devices={GPU: [f"gpu-{n}"]})
    refused = pod("web-1", gpus=2, node="gpu-a", owner=owner)
    refused["metadata"]["labels"] = labels
    status = {"phase": "Failed", "reason": "TopologyAffinityError"}
    fleet.put(refused | {"status": status | {"message": "Pod was rejected: no"}})


def test_a_controller_whose_pods_a_kubelet_keeps_refusing_starts_with_the_selector(api, fleet):
    other = fleet.add_node("gpu-b")
    other["metadata"]["labels"]["kubernetes.io/hostname"] = "ip-10-0-0-2"
    fleet.put(other)
    refuse_one(fleet, ("Deployment", "web"))

    wait = why(api, fleet, "web")

    assert (wait["stage"], wait["message"]) == ("numa", "Pod was rejected: no")
    assert wait["summary"].startswith(
        "The scheduler keeps choosing a node whose kubelet refuses it"
    )
    (remedy,) = wait["remedies"]
    label, _, value = remedy["summary"].removeprefix("give it the node selector ").partition("=")
    fleet.put(pod("alone", gpus=2, nodeSelector={label: value}))
    alone = why(api, fleet, "alone")
    assert (alone["cause"], alone["nodes"], alone["funnel"]) == (
        "room",
        ["gpu-b"],
        {"constraints": 1},
    )

    pinned = pod("web-2", gpus=2, owner=("Deployment", "web"), nodeSelector={label: value})
    fleet.run(pinned, "gpu-b", devices={GPU: ["gpu-0", "gpu-1"]})
    check(fleet)
    assert api.results("waiting/", name="web") == []


def job(name, **status):
    whole = deployment(1, gpus=2) | {"kind": "Job", "status": status}
    whole["spec"]["template"]["metadata"]["labels"] = {JOBSET: "train"}
    return whole | {"metadata": metadata(name, "default")}


def test_a_jobset_whose_job_has_given_up_no_longer_waits(api, fleet):
    refuse_one(fleet, ("Job", "train-workers-0"), **{JOBSET: "train"})
    assert why(api, fleet, "train", job("train-workers-0"))["stage"] == "numa"
    check(fleet, job("train-workers-0", conditions=[condition("Failed", "True", "Backoff")]))
    assert api.results("waiting/") == []


def test_a_jobset_over_its_teams_limit_is_explained_from_its_job(api, fleet):
    add_team("vision", {GPU: 1}, "default")
    worker = pod("train-workers-0-0", gpus=2, owner=("Job", "train-workers-0"))
    worker["metadata"]["labels"] = {JOBSET: "train"}
    assert not admit(fleet, worker)["allowed"]

    wait = why(api, fleet, "train", job("train-workers-0"))

    assert (wait["kind"], wait["cause"]) == ("JobSet", "team_limit")
    check(fleet, None)
    assert api.results("waiting/") == []


def test_a_pod_is_not_blamed_for_its_namesakes_refusal(api, fleet):
    gated = pod("p", schedulingGates=[{"name": "g"}])
    fleet.put(
        gated, warning(pod("p"), "FailedResourceClaimCreation", EXCEEDED, "2025-01-01T00:00:00Z")
    )
    assert why(api, fleet, "p")["stage"] == "gate"


def test_a_claim_that_its_driver_has_not_prepared(api, fleet):
    bound = dra.user("p", "c", node="n1")
    bound["status"] = {"phase": "Pending", "startTime": "2026-01-01T00:00:00Z"}
    fleet.put(
        node("n1"), bound, dra.allocated(dra.claim("c"), dra.result("n1", "gpu-0"), to=[bound])
    )
    assert why(api, fleet, "p")["summary"].endswith("its containers are still being created.")

    fleet.put(warning(bound, "FailedPrepareDynamicResources", "driver is not registered"))
    wait = why(api, fleet, "p")
    assert (wait["stage"], wait["message"]) == ("starting", "driver is not registered")
    assert wait["summary"] == (
        f"It is bound to n1, but the driver {dra.DRIVER} has not prepared its claim c."
    )

    pulling = {"reason": "ErrImagePull", "message": "https://me:hunter2@images.example/v2 said no"}
    bound["status"]["containerStatuses"] = [{"state": {"waiting": pulling}}]
    fleet.put(bound)
    assert why(api, fleet, "p")["cause"] == "image"
    assert not models.Pod.objects.filter(body__contains="hunter2").exists()
