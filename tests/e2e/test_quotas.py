"""Quota against a real API server, through the webhook's printed configuration."""

import json
import sqlite3
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import fleet
from tests.support.control_plane import ControlPlane
from tests.support.fleet import GPU
from tests.support.kube import ApiError, KubeClient
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.processes import free_port, program
from tests.support.slotboard import Server
from tests.support.teams import review_of

pytestmark = pytest.mark.slow(lane="first")


class Stage:
    """Slotboard on its least-privileged account, with the webhook installed."""

    def __init__(self, cluster, server, hooks):
        self.cluster, self.server, self.hooks = cluster, server, hooks

    def install(self):
        flags = ["--cluster", "test", "--url", self.hooks, "--ca-file", self.cluster.cert]
        flags += ["--probe-as", "slotboard-access", "--fail-closed"]
        configuration, *others = manifests("webhook", *flags)
        configuration["webhooks"][0]["timeoutSeconds"] = 30  # for a loaded machine
        return self.cluster.apply([configuration, *others])[0]

    def add_team(self, name, gpus, *namespaces, mode="enforce"):
        places = [
            {"cluster": "test", "name": self.cluster.namespace(n)} for n in namespaces or [name]
        ]
        body = {"name": name, "namespaces": places, "limits": {GPU: gpus}, "mode": mode}
        assert self.server.api.post("teams/", json=body).status_code == 201

    def team(self, name):
        return self.server.api.get(f"teams/{name}/").json()

    def wait_for_usage(self, name, gpus):
        eventually(lambda: self.team(name)["usage"] == {GPU: gpus}, what=f"{gpus} in use")


@pytest.fixture(scope="module")
def stage():
    address = f"127.0.0.1:{free_port()}"
    with ControlPlane() as cluster:
        cluster.apply(manifests("access"))
        kubeconfig = cluster.kubeconfig_for("slotboard", "slotboard-access")
        tls = ["--hooks-bind", address, "--hooks-cert", cluster.cert, "--hooks-key", cluster.key]
        with Server(*tls, kubeconfig=kubeconfig) as server:
            server.wait_synced()
            stage = Stage(cluster, server, f"https://{address}")
            stage.account, stage.configuration = kubeconfig, stage.install()
            stage.add_team("canary", 0)
            eventually(lambda: stage.team("canary")["enforced"])
            yield stage


def pod(namespace, name="train", gpus=1, **spec):
    container = {"name": "app", "image": "app", "resources": {"limits": {GPU: gpus}}}
    metadata = {"name": name, "namespace": namespace}
    spec = {"containers": [container], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def test_a_resize_is_checked_against_the_limit_on_pinned_cpus(stage):
    def cpus(count):
        amounts = {"cpu": count, "memory": "1Gi"}
        resources = {"limits": amounts, "requests": amounts}
        return {"containers": [{"name": "app", "image": "app", "resources": resources}]}

    stage.add_team("dpdk", 0)
    stage.server.api.patch("teams/dpdk/", json={"limits": {"pinned-cpus": 4}}).raise_for_status()
    created = stage.cluster.create(pod("dpdk", **cpus(2)))
    resize = stage.cluster.path(created) + "/resize"

    with pytest.raises(ApiError, match="limit of 4 pinned-cpus, is using 2 and requested 3 more"):
        stage.cluster.patch(resize, {"spec": cpus(5)}, kind="strategic")
    stage.cluster.patch(resize, {"spec": cpus(4)}, kind="strategic")
    eventually(lambda: stage.team("dpdk")["usage"] == {"pinned-cpus": 4})
    stage.cluster.patch(created, {"metadata": {"labels": {"plain": "update"}}})


def test_twenty_simultaneous_pods_get_a_teams_two_gpus(stage, page):
    stage.add_team("ml", 2, "ml-a", "ml-b")
    page.goto(stage.server.sign_in_link)
    page.goto(f"{stage.server.url}/teams/ml/?tab=pods")
    limits = page.get_by_role("table", name="Limits")
    expect(limits).to_contain_text("0 of 2")
    together = threading.Barrier(20)

    def create(number):
        together.wait()
        try:
            return stage.cluster.create(pod("ml-a" if number % 2 else "ml-b", f"p{number}"))
        except ApiError as error:
            return error

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(create, range(20)))

    created = [answer for answer in answers if isinstance(answer, dict)]
    message = f"team ml has a limit of 2 {GPU}, is using 2 and requested 1 more"
    assert len(created) == 2
    assert sum(message in str(answer) for answer in answers) == 18
    expect(limits).to_contain_text("2 of 2")
    expect(
        page.get_by_role("link", name=created[0]["metadata"]["name"], exact=True)
    ).to_be_visible()
    expect(page.locator("#live-heading .badge")).to_have_text("enforced")

    stage.cluster.delete(created[0])
    expect(limits).to_contain_text("1 of 2")
    stage.cluster.create(pod("ml-a", "next"))
    expect(limits).to_contain_text("2 of 2")


def test_kubectl_shows_denials_and_warnings(stage):
    stage.add_team("lenient", 0, mode="warn")

    def run(namespace):
        command = [program("kubectl"), "--kubeconfig", stage.cluster.kubeconfig, "create", "-f-"]
        command += ["--validate=false", "--cache-dir", stage.cluster.folder / "cache"]
        manifest = json.dumps(pod(namespace))
        return subprocess.run(command, input=manifest, text=True, capture_output=True)

    denied, warned = run("canary"), run("lenient")

    assert (denied.returncode, warned.returncode) == (1, 0)
    assert "denied the request: Quota exceeded: team canary has a limit of 0" in denied.stderr
    assert "Warning: Quota exceeded: team lenient" in warned.stderr


def test_a_queue_can_lift_only_the_gates_that_fit(stage):
    stage.add_team("queued", 1)
    gates = [{"name": "kueue.x-k8s.io/admission"}]
    first, second = (stage.cluster.create(pod("queued", n, schedulingGates=gates)) for n in "ab")
    assert stage.team("queued")["usage"] == {GPU: 0}

    stage.cluster.patch(first, {"spec": {"schedulingGates": None}})

    with pytest.raises(ApiError, match="is using 1 and requested 1 more"):
        stage.cluster.patch(second, {"spec": {"schedulingGates": None}})
    stage.cluster.patch(first, {"metadata": {"labels": {"still": "editable"}}})


def test_the_sweep_frees_a_failed_create_and_a_review_that_no_api_server_sent(stage):
    stage.add_team("swept", 3)
    stage.cluster.create(pod("swept"))
    stage.cluster.create(pod("swept", "dry"), dryRun="All")
    with pytest.raises(ApiError, match="already exists"):
        stage.cluster.create(pod("swept"))
    trust = ssl.create_default_context(cafile=stage.cluster.cert)
    made_up = review_of(fleet.pod("ghost", namespace="swept", gpus=1))
    httpx.post(f"{stage.hooks}/hooks/test/validate", json=made_up, verify=trust, trust_env=False)
    assert stage.team("swept")["usage"] == {GPU: 3}

    database = sqlite3.connect(stage.server.data_dir / "slotboard.sqlite3", timeout=60)
    with closing(database), database:  # Spares waiting until a create can no longer be in flight.
        database.execute("UPDATE devices_charge SET opened_at = datetime('now', '-1 minute')")

    stage.wait_for_usage("swept", 1)


def test_the_probes_right_creates_no_real_pod(stage):
    with (
        closing(KubeClient(stage.account)) as account,
        pytest.raises(ApiError, match="only as dry"),
    ):
        account.create(pod("default", gpus=0))


def test_where_the_webhook_is_not_called_pods_count_but_nothing_shows_as_enforced(stage):
    stage.add_team("system", 0, "kube-system")
    stage.cluster.create(pod("kube-system"))
    stage.wait_for_usage("system", 1)
    eventually(lambda: "exempts this namespace" in stage.team("system")["guards"][0]["problem"])
    assert not stage.team("system")["enforced"]
    eventually(lambda: "system" in [f["subject"] for f in stage.server.results("findings/")])

    stage.cluster.delete(stage.configuration)
    try:
        eventually(lambda: not stage.team("canary")["enforced"])
    finally:
        stage.install()
