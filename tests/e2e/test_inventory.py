"""From a real kubelet to a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.slotboard import Agent, Server

from .main_job import GPU, watch_a_pod_come_and_go

pytestmark = pytest.mark.slow(lane="first")


@pytest.fixture(scope="module")
def lab():
    with Lab(machine("gpu-2numa"), machine("edge-1numa")) as running:
        yield running


def test_operator_sees_what_the_kubelet_chose_without_a_reload(lab, page):
    gpu_node, edge_node = lab.nodes
    with (
        Server(kubeconfig=lab.kubeconfig) as server,
        Agent(gpu_node, agent_kubeconfig(lab, gpu_node.name)),
        Agent(edge_node, agent_kubeconfig(lab, edge_node.name)) as edge_agent,
    ):
        server.wait_synced()
        page.goto(server.sign_in_link)

        watch_a_pod_come_and_go(lab, server, page)

        def camera_states():
            return {slot["state"] for slot in server.results("slots/", node=edge_node.name)}

        eventually(lambda: camera_states() == {"free"})
        page.goto(f"{server.url}/nodes/lab/{edge_node.name}/")
        edge_agent.kill()
        expect(page.locator('[data-slot="camera-0"]').first).to_have_attribute(
            "data-state", "unknown", timeout=60_000
        )
        assert camera_states() == {"unknown"}
        assert server.results("nodes/", name=gpu_node.name)[0]["resources"][GPU]["free"] == 4
        page.close()
        assert (server.stop(), server.log) == (0, "")
