from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from controlplane import demo
from devices.claims.services import waits
from devices.core import leases
from devices.models import Claim, Finding, Job, Role
from devices.observe import Observer
from tests.support.browser import screenshot
from tests.support.claims import assume, filtered, hold
from tests.support.fleet import GPU, pod
from tests.support.simulations import finish
from tests.support.site import make_user

from .reading import read, states, words

NODE = "/nodes/lab/gpu-a/"


def test_an_assumed_pod_is_reserved_on_the_map_and_named_only_to_its_team(fleet, admin, client_as):
    fleet.add_node("gpu-a")
    claim = assume(fleet, pod("train", gpus=1, limits={"cpu": 2, "memory": "1Gi"}), "gpu-a")

    page = read(admin, NODE)
    assert words(page.select_one("[data-slot=gpu-0][data-state=reserved]")) == "gpu-0 train"
    assert [states(page, "data-cpu")[cpu] for cpu in "123"] == ["reserved", "reserved", "free"]

    stranger = client_as(Role.VIEWER, cluster=fleet.cluster, namespace="shop")
    assert words(read(stranger, NODE).select_one("[data-slot=gpu-0]")) == "gpu-0 another team"
    assert "train" not in words(read(stranger, "/claims/"))
    read(stranger, f"/claims/{claim.pk}/", 404)


def test_the_claims_page_follows_a_claims_life(site, fleet, page):
    fleet.add_node("gpu-a")
    hold(fleet, "gpu-a", 3)
    site.sign_in(page, make_user("ada", Role.VIEWER))
    page.goto(f"{site.url}/claims/")
    train, row = pod("train", gpus=2), page.get_by_role("row").filter(has_text="train")

    assume(fleet, train, "gpu-a")
    expect(row).to_contain_text("assumed")
    running = fleet.run(train, "gpu-a", devices={GPU: ["gpu-0", "gpu-1"]})
    expect(row).to_contain_text("confirmed")
    screenshot(page, "claims")
    row.get_by_role("link", name="train").click()
    fleet.end(running)
    steps = page.get_by_role("table", name="Life").get_by_role("rowheader")
    expect(steps).to_have_text(["assumed", "bound", "confirmed", "released: stopped"])


def test_a_waiting_pods_finding_leads_to_a_plan(site, fleet, page):
    fleet.add_node("gpu-a")
    for number in (0, 2):
        hold(fleet, "gpu-a", number, owner=("Job", "batch"))
    filtered(fleet, fleet.put(pod("pair", gpus=2)), "gpu-a")
    waits.prompts_due(fleet.cluster.pk, timezone.now() + timedelta(minutes=1))
    site.sign_in(page, make_user("ada", Role.VIEWER))

    page.goto(f"{site.url}/findings/{Finding.objects.get(kind='waiting_pod').pk}/")
    page.get_by_role("link", name="Plan which pods to move").click()
    page.get_by_role("button", name="Simulate").click()
    expect(page.get_by_role("heading", name="Make room for Pod/pair")).to_be_visible()
    finish(Job.objects.get().pk)

    expect(page.get_by_role("table", name="Moves")).to_contain_text("gpu-a-holder-0")
    expect(page.locator("[data-slot=gpu-0]")).to_contain_text("this pod")


def test_the_demo_shows_every_state_and_a_waiting_pod(db):
    cluster = demo.register_demo()[0]
    play = demo.Play(cluster, Observer(leases.take(cluster.pk)))
    play.step()
    waits.prompts_due(cluster.pk, timezone.now() + timedelta(minutes=1))

    assert {claim.state for claim in Claim.objects.all()} == {"assumed", "confirmed", "released"}
    assert Finding.objects.filter(kind="waiting_pod").exists()
