"""DRA with the real scheduler and controllers, and Slotboard on its least-privileged account."""

import pytest
from playwright.sync_api import expect

from devices.health.rules import guards
from tests.support import dra, fleet
from tests.support.bindings import body, workload
from tests.support.browser import screenshot
from tests.support.control_plane import ControlPlane
from tests.support.dra import DRIVER
from tests.support.fleet import fresh
from tests.support.kube import ApiError, KubeClient
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.processes import free_port
from tests.support.slotboard import Server

pytestmark = pytest.mark.slow(lane="first")

TAINTS = "--feature-gates=DRADeviceTaints=true"
RULES = "/apis/resource.k8s.io/v1alpha3/devicetaintrules"
TEMPLATES = "/apis/resource.k8s.io/v1/namespaces/lab/resourceclaimtemplates"


@pytest.fixture(scope="module")
def cluster():
    flags = [TAINTS, "--runtime-config=resource.k8s.io/v1alpha3=true"]
    with ControlPlane(controller_manager=True, flags=flags) as cluster:
        cluster.start_scheduler(TAINTS)
        cluster.create(fresh(dra.device_class()))
        for name in ("n1", "n2"):
            cluster.create(fresh(fleet.node(name)))
            cluster.create(fresh(dra.resource_slice(name, dra.gpus(name))))
        yield cluster


@pytest.fixture(scope="module")
def server(cluster):
    cluster.apply(manifests("access", "--allow-writes"))
    account, address = cluster.kubeconfig_for("slotboard", "slotboard-access"), free_port()
    flags = ["--hooks-cert", cluster.cert, "--hooks-key", cluster.key, "--allow-writes"]
    with Server("--hooks-bind", f"127.0.0.1:{address}", *flags, kubeconfig=account) as server:
        server.wait_synced()
        flags = ["--url", f"https://127.0.0.1:{address}", "--ca-file", cluster.cert]
        (hook,) = manifests("webhook", "--cluster", "test", "--fail-closed", *flags)
        hook["webhooks"][0]["timeoutSeconds"] = 30  # for a loaded machine
        cluster.apply(hook)
        yield server


def test_a_scheduled_claims_holder_appears_live_and_counts_against_quota(cluster, server, page):
    places = [{"cluster": "test", "name": cluster.namespace("ml")}]
    team = {"name": "ml", "namespaces": places, "limits": {DRIVER: 2}, "mode": "enforce"}
    assert server.api.post("teams/", json=team).status_code == 201
    page.goto(server.sign_in_link)
    page.goto(f"{server.url}/nodes/test/n1/")
    expect(page.locator("[data-slot][data-state=free]")).to_have_count(4)

    cluster.create(fresh(dra.claim("pair", namespace="ml", count=2)))
    pod = fresh(dra.user("train", "pair", namespace="ml"))
    pod["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "n1"}
    cluster.create(pod)
    held = page.locator("[data-slot][data-state=held]")
    expect(held).to_contain_text(["train", "train"], timeout=60_000)
    screenshot(page, "dra-node-without-agent")
    (tally,) = server.api.get("teams/ml/").json()["tallies"]
    assert (tally["resource"], tally["used"], tally["held"]) == (DRIVER, 2, 2)
    with pytest.raises(ApiError, match="Quota exceeded"):
        cluster.create(fresh(dra.claim("more", namespace="ml")))

    cluster.delete(pod)
    expect(held).to_have_count(0, timeout=60_000)


def test_a_binding_gets_the_exact_device_and_leaves_nothing_behind(cluster, server):
    deployment = workload(namespace=cluster.namespace("lab"))
    before = cluster.create(deployment)["spec"]["template"]

    def bound(device):
        return body({"main_gpu": {"device": device, "node": "n2"}}, cluster="test", namespace="lab")

    def held():
        slots = server.results("slots/", namespace="lab")
        return [(s["name"], h["node"], h["container"]) for s in slots for h in s["holders"]]

    url = f"bindings/{server.api.post('bindings/', json=bound('gpu-3')).json()['id']}/"
    for device in ("gpu-3", "gpu-1"):
        assert server.api.put(url, json=bound(device)).status_code == 200
        assert server.api.post(f"{url}apply/").status_code == 202

        eventually(lambda device=device: (device, "n2", "app") in held(), timeout=90)
    eventually(lambda: len(cluster.get(TEMPLATES)["items"]) == 1)

    assert server.api.delete(url).status_code == 202
    eventually(lambda: not cluster.get(TEMPLATES)["items"])
    assert cluster.get(deployment)["spec"]["template"] == before


def mark(server, device, state):
    response = server.api.post(
        "service-records/", json={"device": device, "state": state, "node": "n3"}
    )
    assert response.status_code == 201 and not response.json()["warnings"], response.text
    return f"service-records/{response.json()['id']}/"


def test_the_scheduler_avoids_a_device_that_is_out_of_service_until_it_is_back(cluster, server):
    cluster.create(fresh(fleet.node("n3")))
    cluster.create(fresh(dra.resource_slice("n3", dra.gpus("n3", 2))))
    eventually(lambda: server.results("devices/", node="n3"))
    record = mark(server, "gpu-0", "out_of_service")
    assert server.api.get(record).json()["allocatable"]
    assert server.api.post(f"{record}keep-off/").status_code == 201
    eventually(lambda: not server.api.get(record).json()["allocatable"])

    def start(name):
        claim = cluster.create(fresh(dra.claim(name)))
        pod = fresh(dra.user(name, name))
        pod["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "n3"}
        return claim, cluster.create(pod)

    def given(claim):
        allocation = cluster.get(claim)["status"].get("allocation")
        return allocation and allocation["devices"]["results"][0]["device"]

    first, _ = start("first")
    assert eventually(lambda: given(first)) == "gpu-1"
    second, pod = start("second")
    eventually(lambda: "Unschedulable" in str(cluster.get(pod)["status"]))

    mark(server, "gpu-0", "back")
    assert cluster.get(RULES)["items"] == []
    cluster.patch(
        pod, {"metadata": {"labels": {"try": "again"}}}
    )  # Spares the scheduler's back-off.
    assert eventually(lambda: given(second)) == "gpu-0"


def test_the_account_can_neither_relabel_a_node_nor_evict_by_a_taint(cluster, server):
    account = KubeClient(cluster.kubeconfig_for("slotboard", "slotboard-access"))
    evicting = guards.taint_rule("x", f"{DRIVER}/n1/gpu-0", "v1alpha3")
    evicting["spec"]["taint"]["effect"] = "NoExecute"
    with pytest.raises(ApiError, match="evicts nothing"):
        account.request("POST", RULES, evicting)
    for patch in (
        {"metadata": {"labels": {"pool": "mine"}}},
        {"metadata": {"annotations": {"example.com/a": "b"}}},
        {"spec": {"taints": [{"key": "out", "effect": "NoExecute"}]}},
    ):
        with pytest.raises(ApiError, match="only cordon"):
            account.patch("/api/v1/nodes/n1", patch)
    account.close()


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_a_cluster_that_serves_only_a_beta_version(version):
    served = f"--runtime-config=resource.k8s.io/v1=false,resource.k8s.io/{version}=true"
    offered = fresh(dra.resource_slice("n1", dra.gpus("n1")))
    pending = fresh(dra.claim("one", of="big"))
    if version == "v1beta1":
        offered["spec"]["devices"] = [{"name": d.pop("name"), "basic": d} for d in dra.gpus("n1")]
        pending["spec"]["devices"]["requests"] = [{"name": "gpu", "deviceClassName": "big"}]
    with ControlPlane(flags=[served]) as cluster:
        cluster.create(offered | {"apiVersion": f"resource.k8s.io/{version}"})
        made = cluster.create(pending | {"apiVersion": f"resource.k8s.io/{version}"})
        cluster.set_status(made, dra.allocated(made, dra.result("n1", "gpu-2"))["status"])
        with Server(kubeconfig=cluster.kubeconfig) as server:
            server.wait_synced()
            (slot,) = server.results("slots/", state="reserved")
    assert (slot["name"], slot["numa_nodes"]) == ("gpu-2", [1])
    assert slot["holders"][0]["resource"] == "big"
