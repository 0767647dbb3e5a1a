"""The simulation pages, in a browser."""

import pytest
import yaml
from playwright.sync_api import expect

from devices.core.jobs import services as jobs
from devices.models import Job, Role
from tests.support.browser import screenshot
from tests.support.fleet import GPU, Fleet, pod
from tests.support.simulations import finish
from tests.support.site import make_user

PINNED = {"cpu": 2, "memory": "1Gi"}


@pytest.fixture
def signed_in(site, page, monkeypatch):
    """The test is the worker: jobs wait until it runs them."""
    monkeypatch.setattr(jobs, "_send", lambda *_: None)
    fleet = Fleet()
    for name in ("gpu-a", "gpu-b"):
        fleet.add_node(name, topologyManagerPolicy="restricted")
    for name, gpu, cpus in ("left", "gpu-0", [1, 2]), ("right", "gpu-2", [8, 9]):
        fleet.run(pod(name, gpus=1, limits=PINNED), "gpu-a", devices={GPU: [gpu]}, cpus=cpus)
    site.sign_in(page, make_user("ada", Role.VIEWER))
    return fleet


def submit(page):
    page.get_by_role("button", name="Simulate").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("#live-status")).to_have_attribute("data-state", "live")


def work():
    finish(Job.objects.get(state="queued").pk)


def test_a_fit_is_corrected_run_and_drawn(site, page, console, signed_in):
    console.allow("400")
    page.goto(f"{site.url}/simulate/")
    page.get_by_label("Manifest").fill(yaml.safe_dump(pod("new", gpus=1.5)))
    page.get_by_role("button", name="Simulate").click()
    expect(page.locator(".errorlist")).to_contain_text("devices come whole")
    assert "1.5" in page.get_by_label("Manifest").input_value()
    screenshot(page, "simulate-form")

    page.get_by_label("Manifest").fill(yaml.safe_dump(pod("new", gpus=2, limits=PINNED)))
    submit(page)
    work()

    expect(page.locator("main")).to_contain_text("1 of 2 nodes would admit Pod/new")
    expect(page.locator('[data-slot][data-state="simulated"]')).to_have_count(4)
    screenshot(page, "simulate-fit")
    page.get_by_role("link", name="gpu-a").click()
    expect(page.get_by_text("needs 2 example.com/gpu; 1 free")).to_have_count(2)
    expect(page.locator('[data-verdict="refused"]')).to_contain_text("move default/left")
    screenshot(page, "simulate-refused")


def test_a_drain_starts_from_its_node_and_can_be_cancelled(site, page, signed_in):
    for end in (page.get_by_role("button", name="Cancel").click, work):
        page.goto(f"{site.url}/nodes/lab/gpu-a/")
        page.get_by_role("link", name="Simulate a drain").click()
        submit(page)
        end()
        outcome = "2 would find another node" if end is work else "was cancelled"
        expect(page.locator("main")).to_contain_text(outcome)

    expect(page.locator('[data-slot="gpu-0"][data-state="simulated"]')).to_contain_text("left")
    screenshot(page, "simulate-drain")


def test_a_policy_change_is_drawn_on_the_emptied_node(site, page, signed_in):
    everything = {GPU: ["gpu-0", "gpu-1", "gpu-2"]}
    signed_in.run(pod("wide", gpus=3), "gpu-b", devices=everything)
    signed_in.run(pod("narrow", gpus=1), "gpu-b", devices={GPU: ["gpu-3"]})
    page.goto(f"{site.url}/simulate/?tab=policy")
    page.get_by_label("Topology policy").select_option("single-numa-node")
    submit(page)
    work()

    expect(page.get_by_role("row", name="default/wide")).to_contain_text("TopologyAffinityError")
    expect(page.locator('[data-slot][data-state="simulated"]')).to_have_count(1)
    expect(page.locator('[data-slot][data-state="held"]')).to_have_count(0)
    screenshot(page, "simulate-policy")


def test_a_simulation_shows_what_was_asked_and_runs_again_with_an_edit(site, page, signed_in):
    manifest = pod("new", gpus=2, nodeSelector={"kubernetes.io/hostname": "gpu-b"})
    page.goto(f"{site.url}/simulate/")
    page.get_by_label("Manifest", exact=True).fill(yaml.safe_dump(manifest))
    submit(page)
    work()
    page.get_by_text("What was asked, and who can open this").click()
    expect(page.locator("#asked")).to_contain_text("kubernetes.io/hostname: gpu-b")
    expect(page.locator("#asked")).to_contain_text("Anyone with this address and a role in lab")
    screenshot(page, "simulate-asked")

    page.get_by_role("link", name="Edit and run again").click()
    page.get_by_label("Replicas").fill("9")
    submit(page)
    work()

    expect(page.locator("main")).to_contain_text("1 of 2 nodes would admit Pod/new")
    expect(page.locator("main")).to_contain_text("of the 9 wanted")
