import pytest
from playwright.sync_api import expect

from devices.models import Role
from tests.support.fleet import GPU, Fleet, pod
from tests.support.site import make_user

from .reading import device_page, every_page

NODE = "/nodes/lab/gpu-a/"


@pytest.fixture
def visit(site, busy, page):
    site.sign_in(page, make_user("ada", Role.VIEWER))
    return lambda path: page.goto(site.url + path)


def lit(page):
    return page.locator(".cell.lit")


def test_selecting_a_pod_by_keyboard_lights_up_what_it_holds(page, visit):
    visit(NODE)

    page.locator("button.holder", has_text="train-0").press("Enter")

    expect(lit(page)).to_have_text(["8", "9", "gpu-2 train-0"])
    expect(page.locator("[data-slot=gpu-0]")).to_have_css("opacity", "0.35")
    page.reload()
    expect(lit(page)).to_have_count(3)
    page.locator('[data-cpu="1"]').click()
    expect(lit(page)).to_have_text(["1", "gpu-0 serve"])
    page.keyboard.press("Escape")
    expect(lit(page)).to_have_count(0)


def test_a_namesake_in_another_cluster_stays_dark(page, visit):
    other = Fleet("other")
    other.add_node("gpu-b")
    other.run(pod("serve", namespace="shop", gpus=1), "gpu-b", devices={GPU: ["gpu-3"]})
    visit("/devices/")

    page.locator("[data-cluster=other]").get_by_role("button", name="serve").click()

    expect(lit(page)).to_have_attribute("data-slot", "gpu-3")


def test_the_map_follows_a_pod_from_start_to_end(page, visit, busy):
    visit(NODE)
    gpu = page.locator("[data-slot=gpu-3]")

    tune = busy.run(pod("tune", gpus=1), "gpu-a", devices={GPU: ["gpu-3"]}, cpus=[10])
    gpu.get_by_role("button", name="tune").click()
    busy.run(pod("late"), "gpu-a", cpus=[11])
    expect(page.locator('[data-cpu="11"]')).to_have_attribute("data-pod", "default/late")
    expect(lit(page)).to_have_text(["10", "gpu-3 tune"])

    busy.end(tune)
    expect(gpu).to_have_attribute("data-state", "free")
    expect(lit(page)).to_have_count(0)
    expect(gpu).to_have_css("opacity", "1")


def test_search_needs_only_the_keyboard(page, visit, site):
    visit("/")

    page.keyboard.press("/")
    page.keyboard.type("SN-4471")
    expect(page.locator(".suggestions a").first).to_contain_text("cam-3fa2c1")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(page).to_have_url(site.url + device_page("cam-3fa2c1"))


def test_filters_go_into_the_url(page, visit, site):
    visit("/devices/?view=table")

    page.get_by_role("combobox", name="Resource").focus()
    expect(page.locator(f'#resources [value="{GPU}"]')).to_be_attached()
    page.get_by_label("State").select_option("held")

    expect(page).to_have_url(f"{site.url}/devices/?view=table&state=held")
    expect(page.locator("tbody th")).to_have_text(["gpu-0", "gpu-2"])


def test_a_chosen_theme_is_kept(page, visit):
    visit("/")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.get_by_label("Switch between light and dark").click()
    visit("/nodes/")

    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_no_page_scrolls_sideways_on_a_phone(page, visit, busy):
    long = "x" * 63
    devices = {GPU: {f"GPU-{long}{n}": n for n in range(16)}}
    busy.add_node(long, devices, numa_nodes=16, cpus=512)
    busy.run(pod(long, namespace=long, gpus=1), long, devices={GPU: [f"GPU-{long}0"]}, cpus=[1])
    page.set_viewport_size({"width": 360, "height": 740})

    for path in [*every_page(), f"/workloads/lab/{long}/{long}/", f"/nodes/lab/{long}/"]:
        visit(path)
        page.locator("#api-call summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path

    page.get_by_label("Menu").click()
    expect(page.get_by_role("link", name="Workloads")).to_be_in_viewport()
