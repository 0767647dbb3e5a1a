"""Why a pod has no node."""

import pytest
from django.utils import timezone

from devices import models
from devices.models import Role
from tests.support import dra
from tests.support.clusters import apart, thing
from tests.support.fleet import GPU, instance, node, pod
from tests.support.teams import add_team
from tests.support.waiting import check, why

NVIDIA = "nvidia.com/gpu"


def remedies(wait):
    return [each["summary"] for each in wait["remedies"]]


def hold(fleet, name, namespace, *gpus, on="gpu-a"):
    made = pod(name, namespace=namespace, gpus=len(gpus))
    return fleet.run(made, on, devices={GPU: [f"gpu-{n}" for n in gpus]})


@pytest.mark.parametrize(
    ("labels", "offered", "cause", "summary"),
    [
        ({}, {}, "not_offered", "No node offers nvidia.com/gpu."),
        (
            {"nvidia.com/gpu.present": "true"},
            {},
            "no_plugin",
            "No node offers nvidia.com/gpu, and 1 GPU node has no device plugin: n1.",
        ),
        (
            {"nvidia.com/gpu.present": "true"},
            {NVIDIA: 0, "nvidia.com/gpu.shared": 4},
            "renamed",
            "No node offers nvidia.com/gpu; it is offered as nvidia.com/gpu.shared.",
        ),
        (
            {},
            {"nvidia.com/mig-1g.10gb": 4, "nvidia.com/mig-3g.40gb": 1, "nvidia.com/nic": 1},
            "renamed",
            "No node offers nvidia.com/gpu; it is offered as the MIG profiles "
            "nvidia.com/mig-1g.10gb and nvidia.com/mig-3g.40gb.",
        ),
    ],
)
def test_a_resource_that_no_node_offers(api, fleet, labels, offered, cause, summary):
    fleet.put(node("n1", labels=labels, resources=offered), pod("p", limits={NVIDIA: 1}))
    wait = why(api, fleet, "p")
    assert (wait["stage"], wait["cause"], wait["outlook"]) == ("scheduler", cause, "never")
    assert wait["summary"] == summary


def test_only_a_name_under_which_it_would_start_is_offered(api, fleet):
    profiles = {"nvidia.com/mig-1g.10gb": {"a": 0, "b": 0}, "nvidia.com/mig-3g.40gb": {"c": 0}}
    fleet.add_node("n1", profiles)
    fleet.put(pod("p", limits={NVIDIA: 2}))
    assert remedies(why(api, fleet, "p")) == ["ask for nvidia.com/mig-1g.10gb instead"]


def test_an_unhealthy_device_is_told_from_a_node_that_is_too_small(api, fleet):
    sick = node("n1", resources={GPU: 8})
    sick["status"]["allocatable"][GPU] = "7"
    fleet.put(sick, pod("eight", gpus=8), pod("nine", gpus=9))
    assert why(api, fleet, "eight")["summary"] == (
        "It asks for 8 example.com/gpu, but 1 of the 8 on n1 is unhealthy."
    )
    nine = why(api, fleet, "nine")
    assert (nine["cause"], nine["outlook"]) == ("too_large", "never")


def test_holders_are_named_by_team_and_idle_ones_are_released_first(api, api_as, fleet):
    fleet.add_node("gpu-a")
    add_team("vision", None, "cv")
    holders = [hold(fleet, f"train-{n}", "cv", n) for n in range(3)]
    hold(fleet, "a-secret", "rivals", 3)
    now = timezone.now()
    models.Prometheus.objects.create(cluster=fleet.cluster, labels={}, read_at=now)
    models.IdleHold.objects.create(
        id="1",
        cluster=fleet.cluster,
        device_id=models.Device.objects.get(name="gpu-2").pk,
        namespace="cv",
        pod="train-2",
        pod_uid=holders[2]["metadata"]["uid"],
        since=now.replace(year=now.year - 1, day=1),
    )
    fleet.put(pod("p", gpus=1))

    wait = why(api, fleet, "p")

    assert wait["summary"] == (
        "It asks for 1 example.com/gpu, but all 4 are held on the only node that it may use. The "
        "holders are 3 pods of team vision and 1 pod in namespace rivals; 1 of them is idle."
    )
    assert (wait["outlook"], wait["funnel"]) == ("not_now", {"totals": 1})
    assert remedies(wait) == ["end cv/train-2 on gpu-a"]
    (masked,) = api_as(Role.VIEWER, fleet.cluster, "default").results("waiting/")
    assert masked["summary"].endswith("The holders are 4 pods in other namespaces.")
    assert not any(name in str(masked) for name in ("vision", "cv", "train", "rivals", "secret"))
    assert api_as(Role.VIEWER, fleet.cluster, "rivals").results("waiting/") == []

    fleet.end(holders[2])
    assert why(api, fleet, "p")["summary"] == "1 node would admit it now, such as gpu-a."


@pytest.mark.parametrize(
    ("spec", "clause", "remedy"),
    [
        (
            {"taints": [{"key": "team", "value": "a", "effect": "NoSchedule"}]},
            "behind the taint team=a:NoSchedule.",
            "tolerate team=a:NoSchedule",
        ),
        ({"unschedulable": True}, "behind a cordon.", "uncordon gpu-a"),
        ({"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}, "", ""),
    ],
)
def test_devices_that_are_free_behind_a_taint(api, fleet, spec, clause, remedy):
    fleet.put(fleet.add_node("gpu-a") | {"spec": spec}, node("cpu-only"), pod("p", gpus=1))
    wait = why(api, fleet, "p")
    assert wait["summary"].startswith("The only node with example.com/gpu is ruled out. On gpu-a,")
    assert wait["summary"].endswith(f". There is room on gpu-a, {clause}") == bool(clause)
    assert (wait["outlook"], remedies(wait)) == (("never", [remedy]) if remedy else ("unknown", []))


@pytest.mark.parametrize(
    ("labels", "outlook"), [({"nvidia.com/gpu.present": "true"}, "unknown"), ({}, "never")]
)
def test_a_gpu_node_that_is_still_starting_may_yet_take_it(api, fleet, labels, outlook):
    starting = {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}
    fleet.put(node("new", labels=labels) | {"spec": starting}, pod("p", limits={NVIDIA: 1}))
    wait = why(api, fleet, "p")
    assert wait["outlook"] == outlook
    assert wait["summary"].endswith("That may change when new is ready.") == bool(labels)


def test_a_pod_that_could_preempt_is_not_told_never(api, fleet):
    fleet.add_node("gpu-a")
    hold(fleet, "holder", "default", 0, 1, 2, 3)
    fleet.put(pod("urgent", gpus=2, priority=1000))
    assert why(api, fleet, "urgent")["outlook"] == "not_now"


def test_the_holders_come_before_the_nodes_that_it_may_not_use(api, fleet):
    fleet.add_node("gpu-a"), fleet.add_node("gpu-b")
    add_team("vision", None, "cv")
    hold(fleet, "a", "cv", 0, 1), hold(fleet, "b", "cv", 2)
    fleet.put(pod("p", gpus=2, nodeSelector={"kubernetes.io/hostname": "gpu-a"}))
    assert why(api, fleet, "p")["summary"] == (
        "It asks for 2 example.com/gpu, but 3 of 4 are held on the only node that it may use. "
        "The holders are cv/a and cv/b (team vision). "
        "Its node selector or affinity leaves out 1 node with room."
    )


def test_a_selector_that_leaves_out_the_nodes_with_room(api, fleet):
    fleet.add_node("gpu-a")
    fleet.put(pod("p", gpus=1, nodeSelector={"gpu": "h200"}))
    assert remedies(why(api, fleet, "p")) == ["remove its node selector gpu=h200"]


def test_an_akri_instance_that_its_node_does_not_offer(api, fleet):
    fleet.add_node("edge", {})
    fleet.put(instance("cam-1", ["edge"]))
    fleet.put(*(pod(name, limits={f"akri.sh/{name}": 1}) for name in ("cam-1", "cam", "lidar")))
    for name in ("cam-1", "cam"):
        assert why(api, fleet, name)["summary"] == (
            f"The Akri Instance cam-1 exists, but the Akri agent on edge does not offer "
            f"akri.sh/{name} to the kubelet."
        )
    assert "has discovered no such device" in why(api, fleet, "lidar")["summary"]


def test_a_held_dra_device_and_a_missing_class(api, fleet):
    fleet.put(node("cpu-only"), node("n1"), dra.device_class())
    fleet.put(dra.resource_slice("n1", dra.gpus("n1", 1)))
    first = dra.user("first", "first", node="n1")
    given = dra.allocated(dra.claim("first"), dra.result("n1", "gpu-0"), to=[first])
    fleet.put(first | {"status": {"phase": "Running"}}, given)
    fleet.put(dra.claim("second"), dra.user("second", "second"))
    fleet.put(dra.claim("third", of="missing.example.com"), dra.user("third", "third"))

    second, third = (why(api, fleet, name) for name in ("second", "third"))

    assert second["summary"].endswith("the node has 1; it is held. The holder is default/first.")
    assert remedies(second) == ["end default/first on n1"]
    assert third["summary"] == "The DeviceClass missing.example.com does not exist."
    assert (second["outlook"], third["outlook"]) == ("not_now", "never")


def test_a_missing_class_is_the_cause_even_where_the_nodes_are_full(api, fleet):
    fleet.put(
        node("n1", cpus=2),
        pod("filler", limits={"cpu": 2}, node="n1") | {"status": {"phase": "Running"}},
    )
    user = dra.user("p", "c")
    user["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1"}}
    fleet.put(dra.claim("c", of="missing.example.com"), user)
    wait = why(api, fleet, "p")
    assert (wait["cause"], wait["outlook"]) == ("missing", "never")


def test_numa_alignment_with_what_would_help(api, fleet):
    fleet.add_node("gpu-a")
    hold(fleet, "left", "default", 0), hold(fleet, "right", "default", 2)
    fleet.put(pod("p", gpus=2))
    wait = why(api, fleet, "p")
    assert (wait["stage"], wait["outlook"]) == ("numa", "not_now")
    assert wait["summary"].startswith(
        "1 node has enough in total, but would refuse it. On gpu-a: app needs 2 example.com/gpu "
        "on one NUMA node; node 0 has 1 free, node 1 has 1."
    )
    assert {each["kind"] for each in wait["remedies"]} == {"shrink", "policy", "release"}
    assert [each["amount"] for each in wait["in_the_way"]] == [1, 1]


@pytest.mark.parametrize(
    ("limits", "stage", "summary"),
    [
        ({GPU: 3}, "numa", "Even with no other pod on it, gpu-a would refuse it: app needs 3"),
        ({GPU: 1, "cpu": 99}, "scheduler", "It asks for 99 CPUs, but no node"),
    ],
)
def test_holders_are_not_blamed_where_their_leaving_would_not_help(
    api, fleet, limits, stage, summary
):
    fleet.add_node("gpu-a")
    hold(fleet, "holder", "default", 0, 1, 2, 3)
    fleet.put(pod("p", limits=limits))
    wait = why(api, fleet, "p")
    assert (wait["stage"], wait["outlook"], wait["in_the_way"]) == (stage, "never", [])
    assert wait["summary"].startswith(summary)


def test_another_schedulers_pod_is_judged_only_by_the_usual_rules(api, fleet):
    fleet.add_node("gpu-a")
    fleet.put(pod("p", gpus=8, schedulerName="volcano"))
    wait = why(api, fleet, "p")
    assert "no node that it may use has more than 4" in wait["summary"]
    assert "cannot judge that scheduler's queues" in wait["summary"]
    assert (wait["outlook"], wait["agrees"]) == ("unknown", None)


def test_without_an_agent_room_in_total_is_not_called_admission(api, fleet):
    fleet.add_node("gpu-a", agent=False)
    fleet.put(pod("p", gpus=1))
    wait = why(api, fleet, "p")
    assert (wait["cause"], wait["outlook"]) == ("unknown", "unknown")


def test_a_shape_is_explained_once_unless_a_rule_tells_its_pods_apart(api, fleet):
    def labelled(name, app, **spec):
        made = pod(name, namespace=f"team-{name[-1]}" * (app == "job") or "default", **spec)
        made["metadata"]["labels"] = {"job-name": name, "app": app}
        return made

    fleet.add_node("gpu-a")
    fleet.put(*(labelled(f"job-{n}", "job", gpus=8) for n in range(9)))
    check(fleet)
    assert (len(api.results("waiting/")), models.Diagnosis.objects.count()) == (9, 1)

    fleet.run(labelled("loner", "db", **apart("web")), "gpu-a")
    fleet.put(labelled("web", "web"), labelled("cache", "cache"))
    assert [why(api, fleet, name)["cause"] for name in ("web", "cache")] == ["affinity", "room"]


def test_pods_whose_claims_come_from_one_template_share_a_diagnosis(api, fleet):
    fleet.put(node("n1"), dra.device_class())
    fleet.put(thing("ResourceClaimTemplate", "t", spec={"spec": dra.claim("c")["spec"]}))
    for name in "ab":
        user = pod(name, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])
        user["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": name}]
        fleet.put(user, dra.claim(name))
    assert why(api, fleet, "a")["summary"].endswith("and the node has none.")
    assert models.Diagnosis.objects.count() == 1
