"""The Waiting pages, a pod's page before and after its run, and the researcher's home."""

from playwright.sync_api import expect

from controlplane import demo
from devices.core import leases
from devices.errors import Unavailable
from devices.models import Role
from devices.observe import Observer
from devices.waiting import services as waits
from devices.waiting.rules.diagnosis import Stage
from tests.support import dra
from tests.support.browser import screenshot
from tests.support.fleet import GPU, node, pod
from tests.support.site import make_user
from tests.support.teams import add_team
from tests.support.waiting import check, unschedulable

from .reading import read, words


def fill(fleet, namespace="rivals"):
    fleet.add_node("gpu-a")
    every = {GPU: [f"gpu-{n}" for n in range(4)]}
    return fleet.run(pod("a-secret", namespace=namespace, gpus=4), "gpu-a", devices=every)


def test_an_open_page_changes_when_the_cause_does(site, fleet, page):
    holder = fill(fleet)
    waiting = fleet.put(unschedulable(pod("train", gpus=2), "1 Insufficient example.com/gpu."))
    check(fleet)
    site.sign_in(page, make_user("ada", Role.VIEWER))
    page.goto(f"{site.url}/waiting/")
    page.get_by_role("link", name="train", exact=True).click()
    main = page.locator("main")
    expect(main).to_contain_text("all 4 are held on the only node that it may use")
    expect(main).to_contain_text("Kubernetes says: 1 Insufficient example.com/gpu.")
    screenshot(page, "wait")

    fleet.end(holder), check(fleet)
    expect(main).to_contain_text("1 node would admit it now")
    fleet.run(waiting, "gpu-a", devices={GPU: ["gpu-0", "gpu-1"]}), check(fleet)
    expect(main).to_contain_text("Why it waited")


def test_the_links_to_fit_and_make_room_have_the_workload_filled_in(fleet, admin):
    fill(fleet)
    fleet.put(pod("train-1", gpus=2, owner=("Job", "train")))
    check(fleet)
    page = read(admin, "/workloads/lab/default/train-1/")
    links = [each["href"] for each in page.select("main a[href^='/simulate/']")]
    filled = [read(admin, link).select_one("[name=workload]")["value"] for link in links]
    assert filled == ["default/Job/train"] * 2


def test_a_researcher_lands_on_their_own_workloads(fleet, admin, client_as):
    fill(fleet)
    team = add_team("vision", {GPU: 6}, "default")
    fleet.put(pod("train", gpus=2), pod("theirs", namespace="rivals", gpus=1))
    check(fleet)

    page = read(client_as(Role.VIEWER, team=team), "/")

    assert [words(each) for each in page.select("main h1, main h2")][:4] == [
        *("Your workloads", "Waiting", "With devices", "Quota left")
    ]
    assert words(page.select_one(f"[data-key='vision {GPU}'] b")) == "4"
    assert "The holder is 1 pod in another namespace." in words(page)
    assert not any(name in str(page) for name in ("a-secret", "theirs", "rivals"))
    assert words(read(admin, "/").select_one("main h1")) == "Overview"


def test_a_pod_that_has_ended_keeps_its_page(fleet, admin, client_as):
    fleet.end(fill(fleet))
    path = "/workloads/lab/rivals/a-secret/"
    page = read(admin, path)
    assert "no longer in the cluster" in words(page)
    assert len(page.select("[id^=holding-]")) == 4
    assert page.select("main a[href^='/claims/']")
    read(client_as(Role.VIEWER, cluster=fleet.cluster, namespace="default"), path, 404)
    read(admin, "/workloads/lab/rivals/never-was/", 404)


def test_a_pod_and_its_unallocated_claim_link_to_each_other_and_are_found(fleet, admin, api):
    fleet.put(node("n1"), dra.claim("big-gpu", count=2), dra.user("train", "big-gpu"))
    its_page = "/workloads/lab/default/train/"
    link = read(admin, its_page).find("a", string="big-gpu")["href"]
    assert read(admin, link).find("a", string="train")["href"] == its_page
    found = api.get("search/", {"q": "big-gpu"}).json()
    assert [each["name"] for each in (*found["pods"], *found["resource_claims"])] == [
        "train",
        "big-gpu",
    ]
    assert api.results("workloads/")[0]["claimed"] == {dra.DRIVER: 2}


def test_a_jobset_is_one_row(fleet, api):
    add_team("vision", None, "default")
    for job in ("train-leader-0", "train-workers-0", "train-workers-1"):
        made = pod(f"{job}-x", gpus=2, owner=("Job", job))
        made["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "train"}
        fleet.put(made)
    check(fleet)
    (row,) = api.results("workloads/")
    assert (row["kind"], row["name"], row["team"], row["requests"]) == (
        "JobSet",
        "train",
        "vision",
        {GPU: 6},
    )
    (wait,) = api.results("waiting/")
    assert (wait["id"], wait["kind"], wait["pods"]) == (row["wait"]["id"], "JobSet", 3)


def test_the_demo_has_a_waiting_job_at_every_stage(db, api, admin):
    def unreadable(*_):
        raise Unavailable("A demo has no API server.")

    cluster = demo.register_demo()[0]
    demo.Play(cluster, Observer(leases.take(cluster.pk)))
    for _ in range(3):
        waits.check(cluster.pk, unreadable)
    found = api.results("waiting/")
    assert {each["stage"] for each in found} == set(Stage)
    assert {each["cause"] for each in found}.isdisjoint({"unknown", "room"})
    for each in found:
        assert each["summary"] in words(read(admin, f"/waiting/{each['id']}/"))
