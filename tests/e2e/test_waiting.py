"""Each stage and cause beside real kubelets, scheduler and controllers; and following remedies.

Every case has a resource of its own, so all are set up at once.
"""

import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support import akri, dra, fleet, waiting
from tests.support.certificates import Certificate
from tests.support.fleet import fresh
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig, manifests
from tests.support.polling import eventually
from tests.support.processes import free_port
from tests.support.scheduling import gpu_pod
from tests.support.slotboard import Agent, Server

pytestmark = [pytest.mark.slow(lane="second"), pytest.mark.timeout(600)]

HELD, SICK, PLENTY, TAINTED = (f"example.com/{n}" for n in ("held", "sick", "plenty", "tainted"))


def devices(*numa_nodes, sick=0):
    return [
        {"id": f"d-{n}", "numa_nodes": [home], "healthy": n >= sick}
        for n, home in enumerate(numa_nodes)
    ]


def pod(name, resource, count=1, **options):
    made = gpu_pod(name, count, resource=resource, **options)
    made["spec"]["containers"][0]["resources"] = {"limits": {resource: count}}
    return made


def controller(kind, name, template, **spec):
    labels = {"app": name}
    spec["template"] = {"metadata": {"labels": labels}, "spec": template["spec"]}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    metadata = template["metadata"] | {"name": name}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "few", "namespace": "limited"},
    "spec": {"hard": {f"requests.{PLENTY}": 1}},
}
WAITERS = {
    each["metadata"]["name"]: each
    for each in (
        pod("no-plugin", "gpu.intel.com/i915"),
        pod("shared", "amd.com/gpu"),
        pod("mig", "nvidia.com/gpu"),
        pod("unhealthy", SICK, 2),
        pod("too-large", PLENTY, 17),
        pod("held", HELD),
        pod("tainted", TAINTED),
        pod("picky", PLENTY, nodeSelector={"rack": "9"}),
        pod("camera", "akri.sh/cam"),
        pod("gated", PLENTY, schedulingGates=[{"name": "example.com/data"}]),
        pod("foreign", PLENTY, schedulerName="volcano"),
        controller("Job", "misaligned", pod("", "example.com/nic", 2)),
        controller("Deployment", "over-quota", pod("", PLENTY, namespace="limited"), replicas=2),
        controller("Deployment", "over-limit", pod("", PLENTY, namespace="vision"), replicas=2),
        fresh(dra.user("second", "second")),
        fresh(dra.user("classless", "classless")),
    )
}


class Stage:
    def __init__(self, lab, server):
        self.lab, self.server = lab, server

    def why(self, name, cause):
        def explained():
            found = self.server.results("waiting/", name=name)
            assert [each["cause"] for each in found] == [cause], found
            return found[0]

        return eventually(explained, timeout=120)

    def remedy(self, name, cause, kind):
        def offered():
            return next((r for r in self.why(name, cause)["remedies"] if r["kind"] == kind), None)

        return eventually(offered)

    def runs(self, name, namespace="default", count=1):
        def running():
            pods = self.lab.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
            own = [each for each in pods if each["metadata"]["name"].startswith(name)]
            return sum(each["status"]["phase"] == "Running" for each in own) == count

        eventually(running, timeout=180, what=f"{name} to run")

    def recreate(self, name, changed):
        self.lab.delete(WAITERS[name])
        self.lab.create(changed)
        self.runs(name)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    offered = {
        HELD: devices(0),
        SICK: devices(0, 0, sick=1),
        PLENTY: devices(*[0] * 16),
        "example.com/nic": devices(0, 1),
        "amd.com/gpu.shared": devices(0, 0),
        "nvidia.com/mig-1g.10gb": devices(0),
    }
    labels = {"intel.feature.node.kubernetes.io/gpu": "true"}
    machines = (
        machine("gpu-2numa", devices=offered),
        machine("gpu-2numa", name="gpu-b", labels=labels, devices={TAINTED: devices(0, 0)}),
    )
    port, certificate = free_port(), Certificate("localhost")
    pem = tmp_path_factory.mktemp("hooks") / "hooks.pem"
    pem.write_bytes(certificate.pem + certificate.key)
    with ExitStack() as stack:
        lab = stack.enter_context(
            Lab(*machines, scheduler=True, controller_manager=True, expose=[port])
        )
        for node in lab.nodes:
            stack.enter_context(Agent(node, agent_kubeconfig(lab, node.name)))
        lab.apply([*manifests("access"), *akri.crds(), *waiting.crds()])
        flags = ["--hooks-bind", f"127.0.0.1:{port}", "--hooks-cert", pem, "--hooks-key", pem]
        account = lab.kubeconfig_for("slotboard", "slotboard-access")
        server = stack.enter_context(Server(*flags, kubeconfig=account))
        server.wait_synced()
        _add_team(lab, server, f"https://localhost:{port}", pem)
        _add_obstacles(lab)
        eventually(lambda: len(server.results("nodes/", agent="fresh")) == 2, timeout=120)
        for waiter in WAITERS.values():
            lab.create(waiter)
        yield Stage(lab, server)


def _add_team(lab, server, url, authority):
    places = [{"cluster": "lab", "name": lab.namespace("vision")}]
    team = {"name": "vision", "namespaces": places, "limits": {PLENTY: 1}, "mode": "enforce"}
    server.api.post("teams/", json=team).raise_for_status()
    flags = ["--cluster", "lab", "--url", url, "--ca-file", authority, "--fail-closed"]
    (hook,) = manifests("webhook", *flags)
    hook["webhooks"][0]["timeoutSeconds"] = 30  # for a loaded machine
    lab.apply(hook)


def _add_obstacles(lab):
    lab.namespace("limited")
    lab.create(QUOTA)
    taint = {"key": "team", "value": "speech", "effect": "NoSchedule"}
    lab.patch("/api/v1/nodes/gpu-b", {"spec": {"taints": [taint]}})
    lab.create(fresh(fleet.instance("cam-1", ["gpu-a"], namespace="default")))
    classless = dra.claim("classless", of="missing.example.com")
    offered = dra.resource_slice("gpu-a", dra.gpus("gpu-a", 1))
    for each in (dra.device_class(), offered, dra.claim("first"), dra.claim("second"), classless):
        lab.create(fresh(each))
    first = lab.create(fresh(dra.user("first", "first")))
    for each in waiting.queues(4, 4):
        lab.create(each)
    lab.create(waiting.queued("job-queued", owner=None))
    lab.wait_for_phase(lab.create(pod("holder", HELD)))
    eventually(lambda: lab.get(first)["spec"].get("nodeName") and lab.get(QUOTA)["status"])


@pytest.mark.parametrize(
    ("name", "at", "cause", "sentence", "theirs"),
    [
        (
            "job-queued",
            "queue",
            "queue_full",
            "ClusterQueue gpus is using 4 of its 4",
            "unused quota",
        ),
        ("gated", "gate", "gated", "until its gate example.com/data is removed", "gate"),
        (
            "no-plugin",
            "scheduler",
            "no_plugin",
            "1 GPU node has no device plugin: gpu-b",
            "Insufficient",
        ),
        ("shared", "scheduler", "renamed", "it is offered as amd.com/gpu.shared", "Insufficient"),
        (
            "mig",
            "scheduler",
            "renamed",
            "as the MIG profiles nvidia.com/mig-1g.10gb",
            "Insufficient",
        ),
        ("unhealthy", "scheduler", "unhealthy", "1 of the 2 on gpu-a is unhealthy", "Insufficient"),
        ("too-large", "scheduler", "too_large", "has more than 16", "Insufficient"),
        ("held", "scheduler", "held", "The holder is default/holder.", "Insufficient"),
        ("tainted", "scheduler", "ruled_out", "behind the taint team=speech:NoSchedule", "taint"),
        (
            "camera",
            "scheduler",
            "not_registered",
            "Akri agent on gpu-a does not offer",
            "Insufficient",
        ),
        (
            "second",
            "scheduler",
            "held",
            "it is held. The holder is default/first.",
            "cannot allocate",
        ),
        (
            "classless",
            "scheduler",
            "missing",
            "DeviceClass missing.example.com does not exist",
            "does not exist",
        ),
        ("foreign", "scheduler", "other_scheduler", "It is for the scheduler volcano", ""),
        ("misaligned", "numa", "misaligned", "node 0 has 1 free, node 1 has 1", "Topology"),
        ("over-quota", "quota", "resource_quota", "ResourceQuota few allows 1", "exceeded quota"),
        ("over-limit", "quota", "team_limit", "team vision allows 1", "Quota exceeded"),
        (
            "first",
            "starting",
            "not_prepared",
            f"{dra.DRIVER} has not prepared its claim first",
            "regist",
        ),
    ],
)
def test_the_sentence(stage, name, at, cause, sentence, theirs):
    def said():
        wait = stage.why(name, cause)
        assert (wait["stage"], wait["agrees"] is False) == (at, False)
        assert sentence in wait["summary"]
        assert theirs in wait["message"]
        return True

    eventually(said)


def test_the_terminal_needs_no_server_to_say_the_same(stage, cli):
    def explanations(items):
        fields = ("kind", "stage", "cause", "summary", "outlook", "remedies", "nodes", "queue")
        return {each["name"]: [each[field] for field in fields] for each in items}

    def same():
        ours = explanations(cli("why", "-o", "json", "--kubeconfig", reader).json)
        theirs = explanations(stage.server.results("waiting/"))
        # Only a server knows a team's limits.
        assert ours.keys() == theirs.keys() >= WAITERS.keys()
        assert ours.pop("over-limit")[:2] == theirs.pop("over-limit")[:2]
        assert ours == theirs
        return True

    reader = stage.lab.kubeconfig_for("slotboard", "slotboard-access")  # It may write nothing.
    eventually(same)


def test_the_terminal_with_rights_to_one_namespace(stage, cli, tmp_path):
    rbac, metadata = "rbac.authorization.k8s.io", {"name": "member", "namespace": "default"}
    stage.lab.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    stage.lab.create(
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
    )
    member = "--kubeconfig", stage.lab.kubeconfig_for("default", "member")
    ran = eventually(lambda: (ran := cli("why", "-o", "json", *member)).code == 0 and ran)
    waits = {each["name"]: each for each in ran.json}
    assert (waits["gated"]["cause"], waits["first"]["cause"]) == ("gated", "not_prepared")
    assert waits["held"]["summary"].endswith("you may not list the cluster's nodes.")
    assert waits["held"]["outlook"] == "unknown" and "Insufficient" in waits["held"]["message"]
    assert "in namespace default, but not in all" in ran.err and "nodes" in ran.err

    (manifest := tmp_path / "pod.json").write_text(json.dumps(pod("new", PLENTY)))
    assert cli("fit", "-f", manifest, *member).code == 3
    admin = "--kubeconfig", stage.lab.kubeconfig
    assert cli("fit", "-f", manifest, *admin).code == 0
    drained = cli("drain", "gpu-a", *admin)
    assert drained.code == 1 and "default/holder" in drained.out


def test_raising_a_quota_or_a_limit(stage):
    raised = stage.remedy("over-quota", "resource_quota", "quota")
    stage.lab.patch(QUOTA, {"spec": {"hard": {raised["resource"]: raised["value"]}}})
    raised = stage.remedy("over-limit", "team_limit", "quota")
    limits = {"limits": {raised["resource"]: int(raised["value"])}}
    stage.server.api.patch("teams/vision/", json=limits).raise_for_status()
    for name in ("over-quota", "over-limit"):  # Any change cuts a ReplicaSet's backoff short.
        namespace = WAITERS[name]["metadata"]["namespace"]
        (replica_set,) = stage.lab.get(f"/apis/apps/v1/namespaces/{namespace}/replicasets")["items"]
        path = f"/apis/apps/v1/namespaces/{namespace}/replicasets/{replica_set['metadata']['name']}"
        stage.lab.patch(path, {"metadata": {"annotations": {"again": "now"}}})
        stage.runs(name, namespace, count=2)
    eventually(lambda: not stage.server.results("waiting/", stage="quota"))


@pytest.mark.parametrize("name", ["shared", "mig"])
def test_asking_by_the_other_name(stage, name):
    stage.recreate(name, pod(name, stage.remedy(name, "renamed", "rename")["value"]))


def test_asking_for_less(stage):
    less = stage.remedy("unhealthy", "unhealthy", "shrink")
    stage.recreate("unhealthy", pod("unhealthy", less["resource"], less["value"]))
    less = stage.remedy("misaligned", "misaligned", "shrink")
    stage.lab.create(controller("Job", "aligned", pod("", less["resource"], less["value"])))
    stage.runs("aligned")


def test_removing_a_selector(stage):
    stage.remedy("picky", "ruled_out", "selector")
    stage.recreate("picky", pod("picky", PLENTY))


def test_tolerating_a_taint_and_uncordoning(stage):
    pair, _, effect = stage.remedy("tainted", "ruled_out", "tolerate")["value"].partition(":")
    tolerations = [dict(zip(("key", "value", "effect"), (*pair.split("="), effect), strict=True))]
    stage.recreate("tainted", pod("tainted", TAINTED, tolerations=tolerations))

    stage.lab.patch("/api/v1/nodes/gpu-b", {"spec": {"unschedulable": True}})
    eventually(lambda: len(stage.lab.get("/api/v1/nodes/gpu-b")["spec"]["taints"]) == 2)
    stage.lab.create(pod("cordoned", TAINTED, tolerations=tolerations))
    node = stage.remedy("cordoned", "ruled_out", "uncordon")["value"]
    stage.lab.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": False}})
    stage.runs("cordoned")


def test_ending_the_holder_while_the_page_is_open(stage, page):
    (holder,) = stage.remedy("held", "held", "release")["pods"]
    page.goto(stage.server.sign_in_link)
    page.goto(f"{stage.server.url}/waiting/{stage.why('held', 'held')['id']}/")
    expect(page.locator("[data-remedy=release]")).to_have_text("End default/holder on gpu-a.")

    stage.lab.delete(f"/api/v1/namespaces/{holder['namespace']}/pods/{holder['name']}", grace=None)

    stage.runs("held")
    expect(page.locator("main")).to_contain_text("Why it waited", timeout=60_000)
