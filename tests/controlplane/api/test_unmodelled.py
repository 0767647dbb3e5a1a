"""What is not modelled makes a verdict unknown, and never a guess."""

import json

import pytest
import yaml

from devices.inventory.events import Heard, Kind, SourceState
from devices.manifests.workloads import as_object
from tests.support import ROOT
from tests.support.cases import read_manifest
from tests.support.claims import hold
from tests.support.fleet import GPU, pod
from tests.support.simulations import simulate

FAULTS = ROOT / "tests/data/faults"
OWNED = {"owner": ("Job", "batch")}
RULES = {
    "yet to be provisioned": {"volumes": [{"name": "v", "ephemeral": {}}]},
    "the scheduler volcano": {"schedulerName": "volcano"},
}


def verdicts(result):
    return {each["node"]: each["verdict"] for each in result["nodes"]}


def deployment(replicas, **options):
    spec = {"replicas": replicas, "template": {"spec": pod("p", **options)["spec"]}}
    return {"kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize("rule", RULES)
def test_each_simulation_says_that_it_cannot_judge_the_rule(api, fleet, rule):
    fleet.add_node("roomy")
    fleet.add_node("thin", {GPU: {"gpu-0": 0, "gpu-1": 1}})
    fleet.add_node("drained")
    resident = pod("old", gpus=2, **OWNED, **RULES[rule])
    fleet.run(resident, "drained", devices={GPU: ["gpu-0", "gpu-1"]})
    manifest = pod("new", gpus=2, **RULES[rule])

    fit = simulate(api, "fit", pod=manifest)
    drain = simulate(api, "drain", node="drained")
    room = simulate(api, "defragment", pod=manifest)

    assert verdicts(fit) == {"roomy": "unknown", "drained": "unknown", "thin": "refused"}
    assert fit["replicas"] is None
    assert fit["summary"].startswith("It is not known whether Pod/new fits.")
    assert [(each["verdict"], each["node"]) for each in drain["pods"]] == [("unknown", "")]
    assert (room["nodes"], room["pods"]) == ([], [])
    assert rule in fit["nodes"][0]["summary"]
    assert rule in drain["pods"][0]["summary"]


def test_preferences_and_ordinary_volumes_leave_a_verdict_sure(api, fleet):
    fleet.add_node("a")
    preferred = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{}]}}
    manifest = pod(
        "new",
        gpus=1,
        affinity=preferred,
        topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}],
        volumes=[{"name": "scratch", "emptyDir": {}}],
    )

    assert simulate(api, "fit", pod=manifest)["replicas"] == 4


@pytest.mark.parametrize(
    ("kind", "rules", "schedulable"),
    [
        (Kind.QUOTAS, {}, True),
        (Kind.LIMIT_RANGES, {}, None),
        (Kind.RUNTIME_CLASSES, {"runtimeClassName": "kata"}, None),
        (Kind.VOLUME_CLAIMS, {"volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}, None),
    ],
)
def test_without_a_right_only_the_verdicts_that_need_it_are_unknown(
    api, fleet, kind, rules, schedulable
):
    fleet.add_node("a")
    fleet.apply(Heard(kind, SourceState.FORBIDDEN, "Not allowed."))
    fleet.cluster.sources.filter(kind=kind).update(listed_at=None)

    result = simulate(api, "fit", pod=deployment(1, gpus=1, **rules))

    (node,) = result["nodes"]
    assert (node["verdict"], node["schedulable"], result["fits"]) == ("unknown", schedulable, None)
    assert f"cannot read {kind}" in node["summary"]
    assert simulate(api, "fit", pod=deployment(1))["fits"] is (True if rules else None)
    assert api.get("clusters/lab/").json()["synced"]


def judged(api, manifest, **more):
    return api.post("admissions/", {"node": "a", "pod": manifest, **more})


def test_no_workload_in_a_manifest_is_passed_over(api, fleet):
    fleet.add_node("a")
    both = (FAULTS / "helm-router-and-ray.yaml").read_text()
    *templated, service, machine = yaml.safe_load_all(
        (FAULTS / "operator-workloads.yaml").read_text()
    )

    assert judged(api, both).json()["candidates"] == ["Deployment/router", "RayCluster/rl"]
    assert judged(api, both, workload="rl").json()["verdict"] == "refused"
    assert [judged(api, each).json()["verdict"] for each in templated] == ["refused"] * 4
    for operated in (service, machine):
        assert "its operator builds the pods" in json.dumps(judged(api, operated).json())
        beside = judged(api, [deployment(1), operated]).json()
        assert beside["verdict"] == "unknown"
        assert operated["kind"] in beside["summary"]
        assert simulate(api, "fit", pod=[deployment(1), operated])["replicas"] is None


def test_a_kubelets_verdict_on_a_claim_is_unknown_and_an_admission_has_no_advice(api, fleet):
    fleet.add_node("a")

    claiming = judged(api, (FAULTS / "dra-pod-admitted.yaml").read_text()).json()
    plain = judged(api, pod("p", gpus=1)).json()

    assert claiming["verdict"] == "unknown"
    assert (plain["verdict"], plain["advice"]) == ("admitted", "")


def test_an_odd_number_of_cpus_blames_no_pod(api, fleet):
    fleet.add_node("a", cpuManagerPolicyOptions={"full-pcpus-only": "true"})
    for cpu in fleet.reports["a"]["cpus"]:
        cpu["core"] = cpu["id"] // 2
    fleet.run(pod("near", limits={"cpu": 2, "memory": "1Gi"}), "a", cpus=[2, 3])

    verdict = judged(api, pod("odd", limits={"cpu": 3, "memory": "1Gi"})).json()

    assert (verdict["reason"], verdict["in_the_way"]) == ("SMTAlignmentError", [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reservedSystemCPUs": "0-99"}, "CPUs that the machine lacks (16-99)"),
        ({"kubeReserved": {"memory": "9000Gi"}}, "more memory is reserved"),
        ({"reservedSystemCPUs": ""}, "needs reserved CPUs"),
        ({"memoryManagerPolicy": "Static"}, "needs reservedMemory"),
        ({"cpuManagerPolicyOptions": {"align-by-socket": "true"}}, "exclude each other"),
        ({"topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "2"}}, "at least 8"),
    ],
)
def test_settings_that_stop_the_kubelet_affect_every_pod(api, fleet, settings, cause):
    fleet.add_node("a")
    hold(fleet, "a", 0)

    result = simulate(api, "policy", settings=settings)

    assert result["summary"].startswith("These settings stop the kubelet on 1 of 1 node.")
    assert cause in result["summary"]
    assert [each["verdict"] for each in result["pods"]] == ["unknown"]


def test_an_option_stops_a_kubelet_that_is_too_old_for_it(api, fleet):
    for name, version in ("old", "v1.31.4"), ("new", "v1.32.3"):
        node = fleet.add_node(name)
        node["status"]["nodeInfo"]["kubeletVersion"] = version
        fleet.put(node)

    settings = {"cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
    summary = simulate(api, "policy", settings=settings)["summary"]

    assert "on 1 of 2 nodes" in summary and "needs kubelet 1.32" in summary


def test_room_is_made_for_every_replica(api, fleet):
    fleet.add_node("a")
    fleet.add_node("b", {GPU: {"gpu-0": 0, "gpu-1": 0}})
    hold(fleet, "a", 0, **OWNED)
    hold(fleet, "a", 2, **OWNED)

    one, two, three = (simulate(api, "defragment", pod=deployment(n, gpus=2)) for n in (1, 2, 3))

    assert one["summary"] == "Nothing needs to move: Deployment/web fits on b."
    assert two["summary"].startswith("Moving 1 pod makes room for all 2 replicas")
    assert sorted(each["node"] for each in two["nodes"]) == ["a", "b"]
    assert three["summary"].startswith("No moves can make room for all 3 replicas")


def test_a_job_wants_no_more_pods_than_completions(api, fleet):
    fleet.add_node("a", {GPU: {"gpu-0": 0}})
    job = deployment(None, gpus=1) | {"kind": "Job"}
    job["spec"] |= {"parallelism": 20, "completions": 3}

    assert "1 replica of the 3 wanted" in simulate(api, "fit", pod=job)["summary"]


def test_a_policy_is_not_blamed_for_what_todays_settings_lack(api, fleet):
    fleet.add_node("a", reservedSystemCPUs="")

    assert "stop" not in simulate(api, "policy", policy="restricted")["summary"]
    assert (
        "may not exist"
        in simulate(api, "policy", settings={"featureGates": {"No": True}})["summary"]
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
        {"securityContext": {"appArmorProfile": {"type": "Localhost"}}},
        {"volumes": [{"name": "v", "csi": {"driver": "x", "volumeAttributes": {"key": "s3cr3t"}}}]},
    ],
)
def test_what_was_asked_is_as_doubtful_when_it_is_run_again(fields):
    first = read_manifest(deployment(1, **fields))

    assert read_manifest(as_object(first)).unmodelled == first.unmodelled != ()
    assert "s3cr3t" not in str(first)


def test_a_misspelt_node_selector_is_refused(api, fleet):
    fleet.add_node("a")

    assert "did you mean `nodeSelector`" in judged(api, pod("p", nodeSelecter={"a": "b"})).text
