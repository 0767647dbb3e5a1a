"""What Back, Reload and live updates do to forms."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from devices.access import SYSTEM
from devices.findings import services as findings
from devices.models import Binding, Finding, Role, Token
from tests.support.bindings import BACK, LEFT, RIGHT, body, camera
from tests.support.browser import screenshot
from tests.support.site import make_user

from .forms import id_of


@pytest.fixture
def visit(site, page):
    site.sign_in(page, make_user("ada", Role.ADMINISTRATOR))
    return lambda path: page.goto(site.url + path)


@pytest.fixture
def binding(visit, robot, api):
    return api.post("bindings/", body({"left": {"device": LEFT}})).json()["id"]


def option(page, name):
    return page.locator(f"[name=choice-0][value='{id_of(name)}']")


def test_back_shows_a_colleagues_save_and_no_camera_that_nobody_chose(
    page, visit, binding, api, robot
):
    visit(f"/bindings/{binding}/edit/")
    option(page, BACK).check()
    page.get_by_label("Node selector").fill("!spot")
    page.get_by_role("button", name="Save and export").click()
    expect(page.locator("h1")).to_have_text("The patch")
    api.patch(f"bindings/{binding}/", {"roles": {"left": {"device": RIGHT}}, "node_selector": ""})
    robot.put(camera("cam-000001", 7))

    page.go_back()

    expect(option(page, RIGHT)).to_be_checked()
    page.get_by_role("button", name="Save and export").click()
    expect(page.locator("h1")).to_have_text("The patch")
    saved = Binding.objects.get().intent.mark
    assert (saved.roles, saved.node_selector) == ({"left": RIGHT}, "")


def test_back_keeps_what_was_not_saved_yet_and_a_conflict_keeps_both_sides(
    page, visit, binding, api, console
):
    console.allow("409")
    visit(f"/bindings/{binding}/edit/")
    option(page, BACK).check()
    page.get_by_label("Reason").fill("moved")
    page.get_by_role("link", name="Nodes").first.click()
    expect(page.locator("h1")).to_have_text("Nodes")

    page.go_back()

    expect(option(page, BACK)).to_be_checked()
    expect(page.get_by_label("Reason")).to_have_value("moved")
    api.patch(f"bindings/{binding}/", {"node_selector": "!spot"})
    page.get_by_role("button", name="Save and export").click()
    expect(page.get_by_label("Node selector")).to_have_value("!spot")
    expect(option(page, BACK)).to_be_checked()


def test_a_deleted_records_page_has_what_was_typed(page, visit, binding, console):
    console.allow("404")
    visit(f"/bindings/{binding}/edit/")
    page.get_by_label("Reason").fill("moved")
    Binding.objects.all().delete()

    page.get_by_role("button", name="Save and export").click()

    expect(page.locator("#unsent")).to_contain_text("moved")


def test_reloading_makes_no_second_token(page, visit):
    visit("/users/ada/tokens/new/")
    page.get_by_label("Name", exact=True).fill("ci")
    page.get_by_role("button", name="Create a token").dblclick()
    expect(page.locator("#secret")).to_be_visible()

    page.reload()

    expect(page.locator("main")).to_contain_text("That token was already created")
    assert Token.objects.count() == 1


def test_reloading_leaves_a_sign_in_link_working(page, visit, new_page):
    make_user("bob", Role.VIEWER)
    visit("/users/bob/")
    page.get_by_role("button", name="Create a sign-in link").click()
    link = page.locator("#secret code").inner_text()

    page.reload()

    expect(page.locator("main")).to_contain_text("That sign-in link was already created")
    bobs = new_page()
    bobs.goto(link)
    expect(bobs.locator(".topbar, .sidebar").first).to_be_visible()


def test_a_live_update_keeps_a_note_that_is_being_typed(page, visit, blocked):
    visit(f"/findings/{blocked.pk}/")
    expect(page.locator("#live-status")).to_have_text("Live")
    page.get_by_label("Note").fill("half a")

    findings.acknowledge(SYSTEM, blocked.pk, "theirs")

    expect(page.locator(".rescued textarea")).to_be_focused()
    page.keyboard.type(" thought")
    screenshot(page, "rescued-note")
    findings.unacknowledge(SYSTEM, blocked.pk)
    expect(page.locator("#note")).to_have_value("half a thought")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("button", name="Take it back")).to_be_visible()
    assert Finding.objects.get(pk=blocked.pk).note == "half a thought"


def test_back_keeps_unsent_text_beside_a_colleagues_save(page, visit, binding, api):
    visit(f"/bindings/{binding}/edit/")
    page.get_by_label("Node selector").fill("!spot")
    page.get_by_label("Node selector").blur()
    visit("/nodes/")
    api.patch(f"bindings/{binding}/", {"roles": {"left": {"device": RIGHT}}})

    page.go_back()

    expect(option(page, RIGHT)).to_be_checked()
    expect(page.get_by_label("Node selector")).to_have_value("!spot")


def test_a_form_sent_after_the_session_ended_keeps_its_text(page, visit, binding, console):
    console.allow("403")
    visit(f"/bindings/{binding}/edit/")
    page.get_by_label("Node selector").fill("zone=north")
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)

    page.get_by_role("button", name="Save and export").click()

    expect(page.locator("body")).to_contain_text("Your session has ended")
    assert "zone=north" in page.content()
