"""Predictions on live state against real kubelets, and a runaway Deployment in the browser."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from playwright.sync_api import expect

from devices.inventory.quantity import amounts, parse_cpu_list
from tests.lab import scenario
from tests.lab.machine import Shape
from tests.support.browser import screenshot
from tests.support.lab import Lab
from tests.support.polling import eventually
from tests.support.watched_lab import PODS, RUNAWAY, watched

pytestmark = pytest.mark.slow(lane="first")

PODS_EACH = 25
MACHINES = {
    "single-numa-node": Shape(hugepages={"1Gi": 4}),
    "restricted": Shape(numa_per_socket=2, cores_per_numa=4),
    "best-effort": Shape(cores_per_cache=4, numbering="interleaved"),
    "none": Shape(cpuless_nodes=1),
}


class Trial:
    """Sends one node random pods: first to Slotboard, then to the kubelet."""

    def __init__(self, lab, server, machine):
        self.lab, self.server, self.name = lab, server, machine.name
        self.rng = random.Random(machine.name)
        self.workload = scenario.Workload(self.rng, machine)
        self.held, self.phases = {}, {}
        (self.node,) = server.results("nodes/", name=self.name)

    def run(self):
        status = self.lab.get(f"/api/v1/nodes/{self.name}")["status"]
        totals, outcomes = Counter(amounts(status["allocatable"])), []
        for number in range(PODS_EACH):
            eventually(self.caught_up)
            if len(self.held) > 3:
                self.lab.delete(f"{PODS}/{(leaving := self.rng.choice(sorted(self.held)))}")
                del self.held[leaving], self.phases[leaving]
                eventually(self.caught_up)
            free = totals - sum((asked for _, asked in self.held.values()), Counter())
            outcomes.append(self.compare(*self.workload.draw(f"{self.name}-{number}", free, 0.6)))
        return outcomes

    def compare(self, manifest, asked):
        question = {"cluster": "lab", "node": self.name, "pod": manifest}

        def known():  # On a starved machine an agent may miss a renewal, and rightly be doubted.
            answer = self.server.api.post("admissions/", json=question).raise_for_status().json()
            assert answer["verdict"] != "unknown", answer["summary"]
            return answer

        verdict = eventually(known)
        pod = self.lab.create(manifest)
        uid = pod["metadata"]["uid"]
        status = eventually(lambda: (s := self.lab.get(pod)["status"])["phase"] != "Pending" and s)
        self.phases[pod["metadata"]["name"]] = status["phase"]
        if status["phase"] == "Running":
            self.held[pod["metadata"]["name"]] = uid, asked
        if verdict["verdict"] != "uncertain":
            expected = "admitted" if status["phase"] == "Running" else "refused"
            assert (verdict["verdict"], verdict["reason"]) == (expected, status.get("reason", ""))
        if verdict["verdict"] == "admitted":
            pinned = self.checkpoint("cpu_manager_state").get(uid, {})
            predicted = {
                c["name"]: tuple(c["cpu_ids"]) for c in verdict["containers"] if c["cpu_ids"]
            }
            assert predicted == {name: parse_cpu_list(cpus) for name, cpus in pinned.items()}
        return verdict["verdict"]

    def checkpoint(self, name):
        file = self.lab.node(self.name).kubelet_dir / name
        return json.loads(file.read_text()).get("entries", {})

    def caught_up(self):
        """Whether Slotboard has the pods, and the memory, that the kubelet has now."""
        known = self.server.results("pods/", node=self.name, namespace="default")
        assert {each["name"]: each["phase"] for each in known} == self.phases
        report = self.lab.get(f"/apis/slotboard.dev/v1/nodereports/{self.name}")["report"]
        listed = [each for each in report.get("listed", ()) if each["namespace"] == "default"]
        assert {each["name"] for each in listed} == self.held.keys()
        detail = self.server.api.get(f"nodes/{self.node['id']}/").json()
        shown = {
            (tenant["pod"], grant["container"]): sum(block["size"] for block in grant["memory"])
            for tenant in detail["tenants"]
            for grant in tenant["containers"]
            if grant["memory"]
        }
        booked = self.checkpoint("memory_manager_state")
        assert shown == {
            (name, container): sum(block["size"] for block in blocks)
            for name, (uid, _) in self.held.items()
            for container, blocks in booked.get(uid, {}).items()
        }
        granted = {each["name"] for each in listed if each.get("grants")}
        assert granted <= {tenant["pod"] for tenant in detail["tenants"]} <= self.held.keys()
        return detail["agent"] == "fresh"


@pytest.mark.timeout(600)
def test_a_hundred_random_pods_fare_as_the_live_api_predicts():
    rng = random.Random(3)
    machines = [scenario.draw_machine(rng, name, shape, name) for name, shape in MACHINES.items()]
    with Lab(*map(asdict, machines)) as lab, watched(lab) as server:
        with ThreadPoolExecutor(len(machines)) as pool:
            trials = pool.map(lambda machine: Trial(lab, server, machine).run(), machines)
            verdicts = Counter(verdict for trial in trials for verdict in trial)
        eventually(lambda: len(server.results("rejections/")) >= verdicts["refused"])
        assert server.results("rejections/", agrees="false") == []

    print(verdicts)
    assert verdicts.total() == 100
    assert min(verdicts["admitted"], verdicts["refused"]) >= 10
    assert verdicts["uncertain"] <= 5


@pytest.mark.timeout(600)
def test_a_runaway_deployment_is_one_finding_and_its_remedy_works(page):
    nodes = RUNAWAY.glob("*.json")
    with Lab(*nodes, scheduler=True, controller_manager=True) as lab, watched(lab) as server:
        for pod in lab.apply((RUNAWAY / "setup.yaml").read_text()):
            lab.wait_for_phase(pod)
        page.goto(server.sign_in_link)
        page.goto(f"{server.url}/findings/")
        expect(page.locator("#live-status")).to_have_attribute("data-state", "live")
        deployment = (RUNAWAY / "deployment.yaml").read_text()

        lab.apply(deployment)

        shown = page.locator("main").get_by_text("pods of Deployment trainer")
        expect(shown).to_have_count(1)
        expect(shown).to_contain_text(
            "The pod needs 2 example.com/gpu on one NUMA node; node 0 has 1 free, node 1 has 1. "
            "Not now. To have it admitted, ask for 1 example.com/gpu in "
        )
        (finding,) = server.results("findings/", kind="admission_failures")
        assert (finding["node"], finding["evidence"]["disagreements"]) == ("gpu-a", 0)
        page.goto(f"{server.url}/findings/{finding['id']}/")
        expect(page.get_by_role("link", name="default/holder-1")).to_be_visible()
        screenshot(page, "admission-finding")

        lab.delete(f"{PODS}/holder-1")

        running = {"labelSelector": "app=trainer", "fieldSelector": "status.phase=Running"}
        (replica,) = eventually(lambda: lab.get(PODS, **running)["items"])
        assert replica["spec"]["nodeName"] == "gpu-a"

        page.goto(f"{server.url}/simulate/")
        page.get_by_label("Manifest").fill(deployment)
        page.get_by_role("button", name="Simulate").click()
        expect(page.locator("main")).to_contain_text("would admit Deployment/trainer")
        expect(page.locator('[data-key="lab/gpu-b"]')).to_contain_text("admitted")
