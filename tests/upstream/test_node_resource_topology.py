"""Other projects' NodeResourceTopology objects, through a real API server to the node's page."""

import os
from pathlib import Path

import yaml
from playwright.sync_api import expect

from tests.support import fleet
from tests.support.browser import screenshot
from tests.support.control_plane import ControlPlane
from tests.support.slotboard import Server

UPSTREAM = Path(os.environ["SLOTBOARD_UPSTREAM_DIR"])
KIND = "NodeResourceTopology"


def examples():
    for file in sorted(UPSTREAM.rglob("*.yaml")):
        if f"kind: {KIND}\n" in (text := file.read_text()):
            for document in yaml.safe_load_all(text):
                listed = document if isinstance(document, list) else [document]
                yield from (each for each in listed if each and each["kind"] == KIND)


def load(cluster, example):
    name = example["metadata"]["name"]
    version = example["apiVersion"].removesuffix("/v1")  # which no release serves
    version += "" if "/" in version else "/v1alpha2"
    cluster.create(example | {"apiVersion": version, "metadata": {"name": name}})
    cluster.create(fleet.node(name, cpus=128))


def test_every_example_is_drawn_with_its_own_counts(page):
    found = list(examples())
    assert len(found) >= 4
    with ControlPlane() as cluster:
        cluster.apply((UPSTREAM / "noderesourcetopology-api/crd.yaml").read_text())
        for example in found:
            load(cluster, example)
        with Server(kubeconfig=cluster.kubeconfig) as server:
            server.wait_synced()
            assert server.results("problems/") == []
            page.goto(server.sign_in_link)
            for example in found:
                check(server, page, example)
            page.close()


def check(server, page, example):
    name = example["metadata"]["name"]
    (node,) = server.results("nodes/", name=name)
    page.goto(f"{server.url}/nodes/test/{name}/")
    screenshot(page, f"zones-{name}")
    for zone, numa in zip(example["zones"], node["numa_nodes"], strict=True):
        card = page.get_by_role("region", name=zone["name"].replace("node-", "NUMA "))
        for given in zone["resources"]:
            resource = "pinned-cpus" if given["name"] == "cpu" else given["name"]
            wanted = [int(given[field]) for field in ("capacity", "allocatable", "available")]
            counts = numa["resources"][resource]
            assert [counts["total"], counts["healthy"], counts["free"]] == wanted
            text = "iB free of" if wanted[0] > 2**20 else f"{wanted[2]} free of {wanted[1]}"
            expect(card.locator(f'[data-key="{resource}"]')).to_contain_text(text)

    def judged(cpus):
        pod = fleet.pod("p", limits={"cpu": cpus, "memory": "1Gi"})
        verdict = server.api.post("admissions/", json={"node": name, "pod": pod}).json()
        return verdict["verdict"], verdict["estimate"]

    most = max(numa["resources"]["pinned-cpus"]["free"] for numa in node["numa_nodes"])
    assert (judged(most), judged(most + 1)) == (("admitted", True), ("refused", True))
