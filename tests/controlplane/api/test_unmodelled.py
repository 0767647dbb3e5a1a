"""What is not modelled makes a verdict unknown, and never a guess."""

import json

import pytest
import yaml

from controlplane.tasks.simulations import ClusterReader
from devices.manifests.workloads import as_object, read_manifest
from tests.support import ROOT
from tests.support.claims import hold
from tests.support.dra import device_class
from tests.support.fleet import GPU, instance, pod
from tests.support.simulations import simulate

FAULTS = ROOT / "tests/data/faults"
OWNED = {"owner": ("Job", "batch")}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
RULES = {
    "DRA resource claims": {"resourceClaims": [{"name": "g", "resourceClaimName": "g"}]},
    "pod affinity": {"affinity": {"podAffinity": {REQUIRED: [TERM]}}},
    "pod anti-affinity": {"affinity": {"podAntiAffinity": {REQUIRED: [TERM]}}},
    "topology spread constraints": {
        "topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]
    },
    "persistent volumes": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]},
    "a custom scheduler": {"schedulerName": "volcano"},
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
    assert all(rule in result["unmodelled"] for result in (fit, drain, room))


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


def test_a_residents_anti_affinity_puts_only_its_own_domain_in_doubt(api, fleet):
    for name, zone in {"a": "east", "b": "east", "c": "west"}.items():
        fleet.add_node(name, labels={"zone": zone})
    fleet.run(pod("loner", **RULES["pod anti-affinity"]), "a")
    web, other = pod("web", gpus=1), pod("other", gpus=1)
    web["metadata"]["labels"] = {"app": "web"}

    assert verdicts(simulate(api, "fit", pod=web)) == {
        "a": "unknown",
        "b": "unknown",
        "c": "admitted",
    }
    assert simulate(api, "fit", pod=other)["replicas"] == 12


def test_a_resource_that_a_class_serves_is_not_refused_for_want_of_a_plugin(api, fleet):
    fleet.add_node("plugin")
    fleet.add_node("dra", {})
    fleet.put(device_class("gpu.example.com", extendedResourceName=GPU))

    result = simulate(api, "fit", pod=pod("p", gpus=1))

    assert verdicts(result) == {"plugin": "admitted", "dra": "unknown"}


def test_nodes_replicas_on_one_shared_camera_are_not_added_up(api, fleet):
    camera = {"akri.sh/cam-1": {"cam-1-0": None}}
    fleet.add_node("a", camera)
    fleet.add_node("b", camera)
    fleet.put(instance("cam-1", ["a", "b"]))

    assert simulate(api, "fit", pod=pod("p", limits={"akri.sh/cam-1": 1}))["replicas"] is None


def test_a_namespaces_resource_quota_is_read_from_the_cluster(api, fleet, control_plane):
    fleet.add_node("a")
    limited, free = control_plane.namespace(), control_plane.namespace()
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {"pods": "1"}}}
    control_plane.create(quota | {"metadata": {"name": "one", "namespace": limited}})
    fleet.cluster.kubeconfig = str(control_plane.kubeconfig)

    rules = ClusterReader().namespace_rules(fleet.cluster, limited)
    result = simulate(api, "fit", {"rules": rules}, pod=pod("p", namespace=limited))

    assert (verdicts(result), result["replicas"]) == ({"a": "unknown"}, None)
    assert "the namespace's ResourceQuota" in result["unmodelled"]
    assert ClusterReader().namespace_rules(fleet.cluster, free) == ()
    fleet.cluster.paused = True
    assert "could not list" in ClusterReader().namespace_rules(fleet.cluster, free)[0]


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
        {"runtimeClassName": "kata"},
    ],
)
def test_what_was_asked_is_as_doubtful_when_it_is_run_again(fields):
    first = read_manifest(deployment(1, **fields))

    assert read_manifest(as_object(first)).unmodelled == first.unmodelled != ()
    assert "s3cr3t" not in str(first)


def test_a_misspelt_node_selector_is_refused(api, fleet):
    fleet.add_node("a")

    assert "did you mean `nodeSelector`" in judged(api, pod("p", nodeSelecter={"a": "b"})).text
