import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from devices.core import feed
from tests.support.fleet import GPU, pod
from tests.support.polling import eventually

# Without ages, which differ between any two moments.
SHAPE = """() => [...document.querySelectorAll("[data-live] *:not(time)")].map((element) => [
    element.tagName,
    [...element.classList].sort(),
    [...element.childNodes].map((node) => node.data ?? "|").join(""),
])"""


@pytest.fixture
def tab(site, board, page, ada):
    site.sign_in(page, ada)
    page.goto(f"{site.url}/board/")
    expect(page.locator("#live-status")).to_have_text("Live")
    page.evaluate("window.sameDocument = true")
    return page


def test_an_update_leaves_the_users_work_alone(tab, board):
    tab.locator("#b summary").press("Enter")
    tab.locator("#b").evaluate("row => row.classList.add('marked')")
    tab.locator("#b .text").evaluate("cell => cell.textContent = 'a script wrote this'")
    tab.locator("#b input").press_sequentially("half a thou")

    board.show({"new": "<b>zero</b>", "b": "second", "a": "first"})

    expect(tab.locator(".text")).to_have_text(["<b>zero</b>", "second", "first"])
    expect(tab.locator("#b")).to_have_class("marked is-6")
    expect(tab.get_by_text("about second")).to_be_visible()
    tab.keyboard.type("ght\n")  # The shared form has no CSRF token until the script adds one.
    expect(tab.locator("body")).to_have_text("saved half a thought")


def test_selected_text_survives_its_rows_move(tab, board):
    tab.locator("#b th").select_text()
    board.show({"b": "second", "a": "first"})
    expect(tab.locator(".text")).to_have_text(["second", "first"])
    assert tab.evaluate("getSelection().toString()").strip() == "row b"


def test_rows_keep_their_places_under_the_pointer(tab, board):
    tab.clock.install()
    tab.clock.pause_at(tab.evaluate("Date.now() / 1000 + 5"))
    tab.locator("#b th").hover()
    place = tab.locator("#b").bounding_box()["y"]

    board.show({"y": "new", "z": "newer", "b": "changed"})

    expect(tab.locator(".text")).to_have_text(["one", "changed", "new", "newer"])
    expect(tab.locator("#a")).to_have_attribute("data-gone", "")
    assert tab.locator("#b").bounding_box()["y"] == place
    tab.locator("h1").hover()
    expect(tab.locator(".text")).to_have_text(["new", "newer", "changed"])


def test_it_catches_up_after_the_server_restarts(tab, site, board, console):
    console.allow("ERR_CONNECTION|ERR_EMPTY_RESPONSE")
    site.stop()
    expect(tab.locator("#live-status")).to_have_text("Reconnecting")
    board.show({"a": "missed"})
    site.start()
    expect(tab.locator(".text")).to_have_text(["missed"])
    expect(tab.locator("#live-status")).to_have_text("Live")
    assert tab.evaluate("window.sameDocument")


def test_it_replaces_a_connection_that_has_fallen_silent(site, board, page, ada):
    opened = []
    page.clock.install()
    page.route_web_socket(
        "**/live/**",
        lambda route: opened.append(route) or (opened[1:] and route.connect_to_server()),
    )
    site.sign_in(page, ada)
    page.goto(f"{site.url}/board/")
    board.show({"a": "missed"})
    page.clock.run_for(31_000)
    expect(page.locator(".text")).to_have_text(["missed"])


def test_it_says_when_its_subject_has_gone_and_waits_for_it(tab, board, console):
    console.allow("404")
    board.show(None)
    expect(tab.locator("#live-status")).to_have_text("No longer available")
    board.show({"a": "back"})
    expect(tab.locator(".text")).to_have_text(["back"])


def test_it_leaves_for_the_sign_in_page_when_the_session_ends(tab, site):
    Session.objects.all().delete()
    feed.publish(None, ["access"])
    expect(tab).to_have_url(f"{site.url}/sign-in/?next=/board/")


@pytest.mark.parametrize("path", ["/", "/nodes/lab/gpu-a/", "/devices/", "/workloads/"])
def test_an_updated_page_equals_a_fresh_one(site, fleet, page, ada, path):
    fleet.add_node("gpu-a")
    first = fleet.run(pod("first", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]}, cpus=[2, 3])
    site.sign_in(page, ada)
    page.goto(site.url + path)
    expect(page.locator("#live-status")).to_have_text("Live")
    before = page.evaluate(SHAPE)

    fleet.add_node("gpu-0")
    fleet.run(pod("second", gpus=2), "gpu-a", devices={GPU: ["gpu-2", "gpu-3"]}, cpus=[8, 9])
    fleet.end(first)

    fresh = page.context.new_page()
    fresh.route_web_socket("**/live/**", lambda _: None)
    fresh.goto(site.url + path)
    assert fresh.evaluate(SHAPE) != before
    eventually(lambda: page.evaluate(SHAPE) == fresh.evaluate(SHAPE), timeout=30)
