"""What device plugins add to the kubelet's rules, in verdicts, Fit, the extender and findings."""

import json
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from devices import topology
from devices.admissions.rules import judge
from devices.manifests.workloads import read_workload
from tests.support import DATA, cases
from tests.support.claims import filtered
from tests.support.fleet import GPU, event, instance, metadata, pod
from tests.support.simulations import simulate

FAULTS = DATA / "faults"
NVIDIA, CAM, LEFT = "nvidia.com/gpu", "akri.sh/cam", "akri.sh/cam-aaa111"
UNEXPECTED = "UnexpectedAdmissionError"
GKE = "cloud.google.com/gke-gpu-sharing-strategy"
UUID = "GPU-5f3c9a1e-07b2-4d6f-8a90-123456789012"


def add_node(fleet, name="a", labels=None, **offered):
    devices = {resource: dict.fromkeys(ids) for resource, ids in offered.items()}
    return fleet.add_node(name, devices, labels=labels)


def ask(api, manifest, node="a"):
    return api.post("admissions/", {"node": node, "pod": manifest}).json()


def fit(api, manifest):
    result = simulate(api, "fit", pod=manifest)
    return result["nodes"][0] | {"all": result}


def asking(resource, count=1, **more):
    return pod("new", limits={resource: count} | more)


def refused(name, limits, error, *, ago=0, reason=UNEXPECTED):
    manifest = pod(name, limits=limits, node="a")
    moment = (timezone.now() - timedelta(seconds=ago)).replace(microsecond=0).isoformat()
    manifest["metadata"]["creationTimestamp"] = moment
    message = f"Pod was rejected: Allocate failed due to {error}, which is unexpected"
    status = {"phase": "Failed", "reason": reason, "message": message, "startTime": moment}
    return manifest | {"status": status}


def test_mps_gives_a_container_one_share_and_the_remedy_works():
    node = json.loads((FAULTS / "mps-node.json").read_text())
    verdict = topology.explain(cases.admission(node, asking(f"{NVIDIA}.shared", 2)))
    assert (verdict.verdict, verdict.reason, verdict.outlook) == ("refused", UNEXPECTED, "never")
    assert "only one share under MPS" in verdict.summary
    assert [remedy.value for remedy in verdict.remedies] == ["1"]
    each_one = cases.pod({f"{NVIDIA}.shared": 1}, {f"{NVIDIA}.shared": 1})
    assert cases.admission(node, each_one).verdict == "admitted"


@pytest.mark.parametrize(
    ("gpus", "strategy", "verdict"),
    [
        (2, "", "refused"),
        (2, "mps", "refused"),
        (1, "time-sharing", "refused"),
        (1, "mps", "admitted"),
        (1, "", "unknown"),
    ],
)
def test_two_of_gkes_shares(api, fleet, gpus, strategy, verdict):
    ids = [f"nvidia{gpu}/vgpu{n}" for gpu in range(gpus) for n in range(2)]
    add_node(fleet, labels={GKE: strategy} if strategy else {}, **{NVIDIA: ids})
    two = asking(NVIDIA, 2)

    assert ask(api, two)["verdict"] == fit(api, two)["verdict"] == verdict
    assert bool(filtered(fleet, two, "a")["FailedNodes"]) == (verdict == "refused")
    assert fit(api, asking(NVIDIA))["replicas"] == len(ids)
    (node,) = api.results("nodes/")
    assert node["resources"][NVIDIA]["largest_request"] == (2 if verdict == "admitted" else 1)


def test_other_pods_show_whether_time_slicing_allows_two_shares(api, fleet):
    labels = {f"{NVIDIA}.sharing-strategy": "time-slicing"}
    add_node(fleet, labels=labels, **{NVIDIA: [f"GPU-a::{n}" for n in range(8)]})
    two = asking(NVIDIA, 2)
    assert "failRequestsGreaterThanOne" in ask(api, two)["summary"]

    holder = fleet.run(asking(NVIDIA, 2), "a", devices={NVIDIA: ["GPU-a::0", "GPU-a::1"]})
    assert ask(api, two)["verdict"] == "admitted"

    fleet.end(holder)
    error = "rpc error: code = Unknown desc = maximum request size for shared resources is 1"
    fleet.put(*(refused(f"greedy-{n}", {NVIDIA: 2}, error) for n in range(3)))
    assert [ask(api, asking(NVIDIA, n))["verdict"] for n in (1, 2)] == ["admitted", "refused"]


def test_hamis_shares_are_one_device_and_its_memory_is_not_ours_to_refuse(api, fleet):
    add_node(fleet, "plain", **{NVIDIA: [UUID]})
    manifest = asking(NVIDIA, **{"nvidia.com/gpumem": 3000})
    assert fit(api, manifest)["outlook"] == "never"
    add_node(fleet, **{NVIDIA: [f"{UUID}-{n}" for n in range(10)]})

    assert [each["name"] for each in api.results("devices/")] == [UUID, UUID]
    assert len(api.results("slots/", node="a", device=UUID)) == 10
    result = fit(api, manifest)["all"]
    verdicts = {each["node"]: each["verdict"] for each in result["nodes"]}
    assert (verdicts, result["fits"]) == ({"a": "unknown", "plain": "refused"}, None)
    assert "HAMi" in ask(api, manifest)["summary"]


@pytest.mark.parametrize(
    ("offered", "verdict"),
    [
        ({CAM: ["cam-0"]}, "refused"),
        ({CAM: ["cam-0"], LEFT: ["cam-aaa111-0"]}, "refused"),
        ({CAM: ["0"]}, "admitted"),  # Akri 0.12
    ],
)
def test_a_configurations_resource_cannot_pass_from_an_init_container(api, fleet, offered, verdict):
    add_node(fleet, **offered)
    text = (FAULTS / "akri-init-and-app.yaml").read_text()

    answer = ask(api, text)

    assert answer["verdict"] == fit(api, text)["verdict"] == verdict
    assert any("Ask in only one container" in w for w in answer["warnings"]) == (
        verdict == "refused"
    )
    assert ask(api, asking(CAM))["verdict"] == "admitted"
    if LEFT in offered:
        assert ask(api, text.replace(CAM, LEFT))["verdict"] == "admitted"


def with_camera(fleet, usage, capacity):
    add_node(fleet, **{CAM: ["cam-0"], LEFT: [f"cam-aaa111-{n}" for n in range(capacity)]})
    fleet.put(instance("cam-aaa111", ["a"], usage, capacity=capacity))


@pytest.mark.parametrize("value", ["C:cam-0:a", ""])
def test_a_slot_that_is_still_booked_or_blank_is_refused(api, fleet, value):
    with_camera(fleet, {"cam-aaa111-0": value}, 1)
    wanted = asking(CAM)

    verdict = ask(api, wanted)
    assert (verdict["reason"], verdict["outlook"]) == (UNEXPECTED, "not_now")
    assert (fit(api, wanted)["check"], filtered(fleet, wanted, "a")["NodeNames"]) == ("slots", [])

    fleet.put(instance("cam-aaa111", ["a"]))
    assert ask(api, wanted)["verdict"] == fit(api, wanted)["verdict"] == "admitted"
    assert filtered(fleet, wanted, "a")["NodeNames"] == ["a"]


@pytest.mark.parametrize(
    ("usage", "by_configuration", "by_name"),
    [({}, 4, 4), ({"cam-aaa111-3": ""}, 3, 3), ({"cam-aaa111-0": "a"}, 3, 4)],
)
def test_there_is_room_for_as_many_replicas_as_free_slots(
    api, fleet, usage, by_configuration, by_name
):
    with_camera(fleet, usage, 4)
    assert [fit(api, asking(name))["replicas"] for name in (CAM, LEFT)] == [
        by_configuration,
        by_name,
    ]
    for count, fits in (by_configuration, True), (by_configuration + 1, False):
        assert simulate(api, "fit", pod=asking(CAM), replicas=count)["fits"] is fits


def test_an_instance_that_no_node_offers_is_not_free(api, fleet):
    add_node(fleet, **{"akri.sh/mic": ["mic-0"]})
    fleet.put(instance("cam-aaa111", ["a"]))
    (device,) = api.results("devices/", source="akri")
    assert "No Akri agent offers it" in api.get(f"devices/{device['id']}/").json()["notes"][0]
    assert [slot["state"] for slot in api.results("slots/", resource=LEFT)] == ["unknown"]

    add_node(fleet, **{LEFT: ["cam-aaa111-0"]})
    assert [slot["state"] for slot in api.results("slots/", resource=LEFT)] == ["free"]


@pytest.mark.parametrize(
    ("networks", "count", "warning"),
    [
        ("fast,fast", 0, "Its 2 networks need 2 example.com/vf, and it asks for none."),
        (" default/fast@eth1", 2, "Its network needs 1 example.com/vf, and it asks for 2."),
        ('[{"name": "fast"}, {"name": "fast", "namespace": "default"}]', 1, "asks for 1."),
        ("other/fast", 0, "No NetworkAttachmentDefinition was found for 1 network"),
        ("fast, fast", 2, ""),
        ("[not json", 0, ""),
    ],
)
def test_a_pod_asks_for_what_its_networks_need(api, fleet, networks, count, warning):
    add_node(fleet, **{"example.com/vf": ["vf-0", "vf-1"]})
    definition, manifest = yaml.safe_load_all(
        (FAULTS / "multus-network-no-request.yaml").read_text()
    )
    manifest["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] = networks
    manifest["spec"]["containers"][0]["resources"] = {"limits": {"example.com/vf": count}}

    offline = judge(cases.snapshot(cases.idle_node()), read_workload([definition, manifest]))
    definition["metadata"] |= metadata("fast", "default")
    fleet.put(definition)
    live = ask(api, manifest)["warnings"]

    assert [warning in each for each in live] == ([True] if warning else [])
    assert [each for each in offline.warnings if "network" in each] == live
    assert fit(api, manifest)["all"]["summary"].endswith(live[0] if live else ("replica.", "s."))


def test_a_plugin_that_keeps_failing_leaves_no_sure_count(api, fleet):
    fleet.add_node("a")
    error = "rpc error: code = Unknown desc = failed to initialize NVML"
    fleet.put(*(refused(f"try-{n}", {GPU: 1}, error, ago=9 - n) for n in range(2)))
    assert fit(api, asking(GPU))["replicas"] == 4

    fleet.put(refused("try-2", {GPU: 1}, error, ago=5))
    result = fit(api, asking(GPU))
    assert (result["verdict"], result["all"]["replicas"]) == ("unknown", None)
    assert "fails every allocation" in ask(api, asking(GPU))["warnings"][0]
    assert ask(api, asking("cpu"))["verdict"] == "admitted"
    assert not api.results("rejections/", agrees="false")
    steps = {each["next_step"] for each in api.results("findings/", kind="admission_failures")}
    assert steps == {"Read the plugin's log on a."}

    served = fleet.run(pod("served", gpus=1), "a", devices={GPU: ["gpu-0"]})
    served["status"]["startTime"] = timezone.now().isoformat()
    fleet.put(served)
    assert fit(api, asking(GPU))["replicas"] == 3


AWAY = f"no healthy devices present; cannot allocate unhealthy devices {GPU}"


def set_health(fleet, node, healthy):
    """The first so many GPUs are healthy."""
    for number, device in enumerate(fleet.reports["a"]["devices"]):
        device["healthy"] = number < healthy
    node["status"]["allocatable"][GPU] = str(healthy)
    fleet.put(node)
    fleet.publish("a")


def explanation(api):
    (rejection,) = api.results("rejections/")
    assert rejection["agrees"] is not False
    return rejection["explanation"]


@pytest.mark.parametrize("error", [AWAY, "rpc error: code = Unavailable desc = connection refused"])
@pytest.mark.parametrize("seen_away", [True, False])
def test_a_pod_that_met_a_restarting_plugin_only_needs_recreating(api, fleet, error, seen_away):
    node = fleet.add_node("a")
    set_health(fleet, node, 0 if seen_away else 4)
    fleet.put(refused("unlucky", {GPU: 1}, error))
    if seen_away:
        assert "its plugin has stopped, or every device has failed" in explanation(api)["summary"]
        outlooks = explanation(api), ask(api, asking(GPU)), fit(api, asking(GPU))
        assert {each["outlook"] for each in outlooks} == {"not_now"}
        set_health(fleet, node, 4)

    told = explanation(api)
    assert (told["outlook"], "was away" in told["summary"]) == ("not_now", True)
    (finding,) = api.results("findings/", kind="admission_failures")
    assert "It is back" in finding["message"] and "create it again" in finding["next_step"]
    assert ask(api, asking(GPU))["verdict"] == "admitted"


def test_a_pod_that_only_needs_recreating_is_not_offered_room(api, fleet, client):
    fleet.add_node("a")
    fleet.put(refused("unlucky", {GPU: 1}, AWAY))
    client.force_login(api.user)
    page = client.get("/workloads/lab/default/unlucky/").text
    assert "create it again" in page and "Make room for it" not in page


def test_failed_devices_are_not_taken_for_a_restart(api, fleet):
    set_health(fleet, fleet.add_node("a"), 1)
    verdict = ask(api, asking(GPU, 2))
    assert (verdict["outlook"], f"3 {GPU} are unhealthy" in verdict["summary"]) == ("never", True)


@pytest.mark.parametrize("healthy", [0, 4])
def test_a_pod_that_could_never_fit_is_not_told_to_try_again(api, fleet, healthy):
    set_health(fleet, fleet.add_node("a"), healthy)
    fleet.put(refused("too-wide", {GPU: 3}, AWAY))
    told = explanation(api)
    assert (told["outlook"], "on one NUMA node" in told["summary"]) == ("never", True)
    (finding,) = api.results("findings/", kind="admission_failures")
    assert "Never on this machine" in finding["message"]


def test_a_refusal_of_long_ago_is_explained_only_if_the_pod_could_never_fit(api, fleet):
    old = {"ago": 86_400, "reason": "TopologyAffinityError"}
    fleet.apply(*(event(refused(f"of-{n}", {GPU: n}, "", **old), False) for n in (2, 3)))
    fleet.add_node("a")

    told = {each["pod"]: each["explanation"] for each in api.results("rejections/")}
    assert (told["of-2"], told["of-3"]["outlook"]) == (None, "never")
