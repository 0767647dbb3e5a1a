"""Slots that drift from real kubelets, and their repair from a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support import akri
from tests.support.akri_agent import AkriAgent
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.slotboard import Agent, Server

pytestmark = pytest.mark.slow(lane="first")

CAMERAS = {"cam-abc123": 2, "door-def456": 1}  # with their capacities
DEVICES = {
    f"akri.sh/{name}": [{"id": f"{name}-{index}"} for index in range(capacity)]
    for name, capacity in CAMERAS.items()
}


@pytest.fixture(scope="module")
def lab():
    with Lab(*(machine("edge-1numa", name=name, devices=DEVICES) for name in "ab")) as running:
        running.apply(akri.crds("0.13"))
        yield running


@pytest.fixture(scope="module")
def agents(lab):
    with (
        Agent(lab.node("a"), agent_kubeconfig(lab, "a")) as a,
        Agent(lab.node("b"), agent_kubeconfig(lab, "b")) as b,
    ):
        yield {"a": a, "b": b}


@pytest.fixture(scope="module")
def server(lab, agents):
    grace = {"SLOTBOARD_LEAK_GRACE": "3"}
    with Server("--allow-writes", kubeconfig=lab.kubeconfig, env=grace) as running:
        running.wait_synced()
        yield running


def akri_agents(lab, camera):
    return [AkriAgent(lab, node, camera).discover(CAMERAS[camera]) for node in "ab"]


def start(lab, name, node, camera):
    limits = {f"akri.sh/{camera}": "1"}
    container = {"name": "app", "image": "example.com/app", "resources": {"limits": limits}}
    spec = {"nodeName": node, "containers": [container]}
    pod = lab.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    return lab.wait_for_phase(pod)


def found(server, kind, slot):
    return eventually(lambda: server.results("findings/", kind=kind, subject=slot))[0]


def test_double_use_is_left_to_the_operator_and_an_unrecorded_slot_is_restored(lab, server):
    slot, (a, b) = "door-def456-0", akri_agents(lab, "door-def456")
    start(lab, "first", "a", "door-def456")
    second = start(lab, "second", "b", "door-def456")
    conflict = found(server, "double_use", slot)
    assert "default/first on a and default/second on b" in conflict["message"]
    assert server.api.post(f"findings/{conflict['id']}/repair/").status_code == 409

    lab.delete(second, grace=None)
    unrecorded = found(server, "unrecorded", slot)
    eventually(lambda: server.api.post(f"findings/{unrecorded['id']}/repair/").status_code == 202)

    eventually(lambda: not server.results("findings/", subject=slot))
    assert lab.get(a.path)["spec"]["deviceUsage"] == {slot: "a"}
    assert not b.claim(slot)
    assert a.release(slot) and a.claim(slot)


def test_a_leak_is_repaired_from_the_browser(lab, server, agents, page):
    a, b = akri_agents(lab, "cam-abc123")
    start(lab, "recorder", "a", "cam-abc123")

    def slots_by_use():
        slots = server.results("slots/", device="cam-abc123")
        return [slot["name"] for slot in sorted(slots, key=lambda slot: not slot["holders"])]

    eventually(lambda: server.results("slots/", pod="recorder"))
    used, leaked = slots_by_use()
    page.goto(server.sign_in_link)
    expect(page.locator("#live-status")).to_have_attribute("data-state", "live")
    assert a.claim(used) and a.claim(leaked)

    page.get_by_role("link", name=f"Leaked slot {leaked}").click(timeout=60_000)
    expect(page.locator("#live-repair")).to_contain_text(f"/spec/deviceUsage/{leaked}")
    page.get_by_label("Reason").fill("Its pod is long gone.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Repair", exact=True).click()

    eventually(lambda: a.watch() or a.memory[leaked] == "")
    expect(page.locator("[data-repair=done]")).to_be_visible(timeout=60_000)
    expect(page.locator("#live-heading")).to_contain_text("closed", timeout=60_000)
    assert lab.get(a.path)["spec"]["deviceUsage"] == {used: "a"}
    page.goto(f"{server.url}/audit/?subject={leaked}")
    expect(page.locator("[data-action='slot.remove']")).to_contain_text("Its pod is long gone.")

    assert b.claim(leaked)
    again = found(server, "leak", leaked)
    holdings = server.results("holdings/", slot=leaked)
    assert [(h["holder"]["node"], bool(h["until"])) for h in holdings] == [
        ("b", False),
        ("a", True),
    ]
    page.goto(f"{server.url}/history/?slot={leaked}")
    expect(page.locator("main tbody tr")).to_have_count(2)

    agents["b"].kill()
    page.goto(f"{server.url}/findings/{again['id']}/")
    found(server, "no_evidence", leaked)
    expect(page.get_by_role("button", name="Repair", exact=True)).to_have_count(0)
    assert server.api.post(f"findings/{again['id']}/repair/").status_code == 409
    assert lab.get(a.path)["spec"]["deviceUsage"] == {used: "a", leaked: "b"}
    assert "Traceback" not in server.log
