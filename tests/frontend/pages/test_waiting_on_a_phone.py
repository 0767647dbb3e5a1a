"""Why a workload waits can be read on a phone, without scrolling sideways."""

from playwright.sync_api import expect

from devices.models import Role
from tests.support.browser import screenshot
from tests.support.fleet import pod
from tests.support.site import make_user
from tests.support.waiting import check


def test_the_reason_has_the_width_of_its_row(site, fleet, page):
    fleet.add_node("gpu-a")
    fleet.put(pod("train-1", gpus=64, owner=("PyTorchJob", "long-context-training")))
    check(fleet)
    site.sign_in(page, make_user("ada", Role.VIEWER))
    page.set_viewport_size({"width": 360, "height": 1000})

    page.goto(f"{site.url}/waiting/")

    reason = page.get_by_role("cell", name="It asks for 64")
    screenshot(page, "waiting-phone")
    expect(reason).to_be_in_viewport(ratio=1)
    assert reason.bounding_box()["width"] > 300
