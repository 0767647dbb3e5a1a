"""Other projects' ResourceSlices, through a real API server to their nodes' maps."""

import os
from pathlib import Path

import yaml
from playwright.sync_api import expect

from tests.support import fleet
from tests.support.browser import screenshot
from tests.support.control_plane import ControlPlane
from tests.support.polling import eventually
from tests.support.slotboard import Server

UPSTREAM = Path(os.environ["SLOTBOARD_UPSTREAM_DIR"])


def examples(kind):
    for file in sorted(UPSTREAM.rglob("*.yaml")):
        if f"kind: {kind}\n" in (text := file.read_text()):
            for document in filter(None, yaml.safe_load_all(text)):
                for each in document.get("items", [document]):
                    if each["kind"] == kind:
                        yield each | {"metadata": {"name": each["metadata"]["name"]}}


def test_every_slice_is_listed_without_its_node_and_drawn_with_it(page):
    slices = list(examples("ResourceSlice"))
    assert len(slices) >= 7
    with ControlPlane() as cluster:
        for each in (*slices, *examples("DeviceClass")):
            cluster.create(each)
        with Server(kubeconfig=cluster.kubeconfig) as server:
            server.wait_synced()
            assert server.results("problems/") == server.results("nodes/") == []
            for each in slices:
                check_listed(server, each["spec"])
            efa = server.results("devices/", resource="efa.networking.k8s.aws")
            assert {each["model"] for each in efa} == {"Elastic Fabric Adapter (EFA)"}

            nodes = {each["spec"]["nodeName"] for each in slices}
            for name in nodes:
                cluster.create(fleet.node(name))
            eventually(lambda: len(server.results("nodes/")) == len(nodes))
            page.goto(server.sign_in_link)
            for each in slices:
                check_drawn(server, page, each["spec"])
            page.close()


def numa_of(device):
    return list(device["attributes"].get("dra.net/numaNode", {}).values())


def check_listed(server, spec):
    listed = server.results("devices/", node=spec["nodeName"], resource=spec["driver"])
    assert {d["name"]: (d["numa_nodes"], set(d["properties"]), d["free"]) for d in listed} == {
        d["name"]: (numa_of(d), set(d["attributes"]), 1) for d in spec["devices"]
    }


def check_drawn(server, page, spec):
    page.goto(f"{server.url}/nodes/test/{spec['nodeName']}/")
    screenshot(page, f"dra-{spec['nodeName']}")
    for device in spec["devices"]:
        home = "".join(f'[data-numa="{n}"]' for n in numa_of(device)) or ".elsewhere"
        cell = page.locator(f'{home} [data-slot="{device["name"]}"]')
        expect(cell).to_have_attribute("data-state", "free")
