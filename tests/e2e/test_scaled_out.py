"""Two web processes, two workers, beat and the hooks, on PostgreSQL and Redis."""

import ssl

import httpx
import pytest

from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig, manifests
from tests.support.polling import eventually
from tests.support.slotboard import Agent
from tests.support.stack import Stack
from tests.support.stand_in import NODES, StandIn

from .main_job import GPU, watch_a_pod_come_and_go

pytestmark = pytest.mark.slow(lane="second")


class AcrossWebs:
    """As behind a load balancer: the page comes from one process, the API from the other."""

    def __init__(self, first, second):
        self.url, self.results, self.watch = first.url, second.results, second.watch
        self.api = second.api


@pytest.fixture
def lab():
    with Lab(machine("gpu-2numa")) as running:
        yield running


def test_main_job_scaled_out(lab, postgres, redis, page):
    lab.apply(manifests("access"))
    access = lab.kubeconfig_for("slotboard", "slotboard-access")
    with (
        Agent(lab.node("gpu-a"), agent_kubeconfig(lab, "gpu-a")),
        Stack(postgres.create_database(), redis.url, "--kubeconfig", access) as stack,
    ):
        first, second = stack.webs
        first.wait_synced()
        page.goto(stack.sign_in_link())

        watch_a_pod_come_and_go(lab, AcrossWebs(first, second), page)

        team = {"name": "ml", "mode": "enforce", "limits": {GPU: 1}}
        team["namespaces"] = [{"cluster": "lab", "name": "default"}]
        assert first.api.post("teams/", json=team).status_code == 201
        eventually(lambda: not admits(stack, gpus=2))
        assert admits(stack, gpus=1)

        page.close()
        for each in [*stack.webs, *stack.workers, stack.beat, stack.hooks]:
            assert (each.stop(), each.log) == (0, "")


def admits(stack, gpus):
    amount = {GPU: str(gpus)}
    container = {"name": "app", "resources": {"limits": amount, "requests": amount}}
    metadata = {"name": "asker", "namespace": "default", "uid": f"uid-{gpus}"}
    request = {
        "uid": "call",
        "operation": "CREATE",
        "dryRun": True,
        "namespace": "default",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "object": {"metadata": metadata, "spec": {"containers": [container]}},
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    trusting = ssl.create_default_context(cadata=stack.certificate.pem.decode())
    url = f"{stack.hooks_url}/hooks/lab/validate"
    answer = httpx.post(url, json=review, verify=trusting, trust_env=False, timeout=60)
    return answer.json()["response"]["allowed"]


def test_clusters_spread_over_workers_and_outlive_one(postgres, redis, tmp_path):
    with StandIn() as east, StandIn() as west:
        sites = {"east": east, "west": west}
        files = [site.kubeconfig(tmp_path, name=name) for name, site in sites.items()]
        env = {"KUBECONFIG": ":".join(map(str, files))}
        flags = ["--context=east", "--context=west"]
        database = postgres.create_database()
        with Stack(database, redis.url, *flags, webs=1, workers=0, hooks=False, env=env) as stack:
            [web] = stack.webs
            one_each = ["worker", "--queue=sync", "--max-clusters=1"]

            def synced():
                return sum(cluster["synced"] for cluster in web.results("clusters/"))

            stack.add("worker", "--queue=work")
            leaving = stack.add(*one_each)
            eventually(synced)
            assert [bool(site.asked(NODES)) for site in sites.values()].count(True) == 1
            stack.add(*one_each)
            eventually(lambda: synced() == 2)
            assert "process_cpu_seconds_total" in leaving.status("/metrics").text

            redis.stop()  # A worker must be able to leave without it, and the rest to return.
            assert leaving.stop() == 0
            redis.start()
            stack.add(*one_each)
            for site in sites.values():
                site.put(NODES, {"metadata": {"name": "late", "uid": site.uid}})
            eventually(lambda: len(web.results("nodes/", name="late")) == 2, timeout=120)
