"""What a page shows, its filters take; and its CSV and API command give the same rows."""

import csv
import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from devices.models import Holding, Role
from frontend.navigation import TABS
from tests.support.browser import screenshot
from tests.support.fleet import GPU, node, pod
from tests.support.site import make_token, make_user

from .reading import read, row_names, words


def test_times_are_shown_and_typed_in_the_readers_zone(site, new_page, fleet):
    fleet.add_node("a")
    for name, hour in (("morning", 3), ("noon", 12)):
        fleet.end(fleet.run(pod(name, gpus=1), "a", devices={GPU: ["gpu-0"]}))
        since = datetime(2026, 7, 1, hour, 0, 0, 500_000, UTC)
        Holding.objects.filter(pod=name).update(since=since, until=since.replace(minute=30))
    page = new_page(timezone_id="Asia/Tokyo")
    site.sign_in(page, make_user("ada", Role.VIEWER))
    page.goto(site.url)
    page.goto(f"{site.url}/history/")
    expect(page.locator("#live-status")).to_have_attribute("data-state", "live")
    expect(page.locator("main")).to_contain_text("Times are in Asia/Tokyo.")
    expect(page.get_by_role("row", name="morning")).to_contain_text("2026-07-01 12:00:00 JST")

    for typed in ("2026-07-01 12:10", "2026-07-01 12:00:00 JST"):
        page.get_by_label("As of").fill(typed)
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("main tbody tr")).to_contain_text(["default/morning"])
        expect(page.locator("main tbody tr")).to_have_count(1)
    screenshot(page, "history-in-tokyo")

    colleague = new_page(timezone_id="America/Chicago")
    site.sign_in(colleague, make_user("bo", Role.VIEWER))
    colleague.goto(page.url)
    expect(colleague.locator("main tbody tr")).to_contain_text(["default/morning"])


@pytest.mark.parametrize(
    ("address", "field", "message"),
    [
        ("/history/?at=yesterday", "at", "Give a date or time"),
        ("/history/?cpu=x", "cpu", "the number of one CPU"),
        ("/devices/?state=bent", "state", "Select a valid choice"),
        ("/teams/-/hours/?since=soon", "since", "Give a date or time"),
        ("/users/?active=maybe", "active", "Select a valid choice"),
    ],
)
def test_a_bad_value_gets_a_message_beside_its_field(fleet, admin, address, field, message):
    page = read(admin, address, 400)

    label = page.select_one(f".filters [name={field}]").parent
    assert message in words(label.find_next_sibling())
    assert not page.select("main tbody tr, #api-call")


@pytest.mark.parametrize(
    ("query", "message"),
    [("label=x", "label: There is no such parameter"), ("sort=--name", "Give one of name, policy")],
)
def test_an_unknown_filter_or_order_shows_no_rows(busy, admin, query, message):
    page = read(admin, f"/nodes/?{query}", 400)

    assert message in words(page.select_one(".filters"))
    assert row_names(page) == []


def run_command(page, token):
    command = page.select_one("#api-call code").get_text()
    environment = os.environ | {"TOKEN": token, "no_proxy": "*"}
    ran = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    assert b"error" not in ran.stderr, command
    return [json.loads(line) for line in ran.stdout.splitlines()]


def test_page_csv_and_command_give_the_same_rows_in_the_same_order(site, fleet, admin):
    fleet.put(*(node(f"n-{n:03}") for n in range(130)))
    token = make_token(make_user("script", Role.VIEWER))
    admin.defaults["HTTP_HOST"] = site.url.removeprefix("http://")
    expected = [f"n-{n:03}" for n in reversed(range(130))]

    page = read(admin, "/nodes/?sort=-name")
    exported = admin.get(page.select_one("a[download]")["href"]).getvalue().decode()

    assert row_names(page) == expected[:30]
    assert [row["name"] for row in csv.DictReader(exported.splitlines())] == expected
    assert [row["name"] for row in run_command(page, token)] == expected


def test_every_pages_command_is_accepted(site, busy, admin):
    token = make_token(make_user("script", Role.ADMINISTRATOR))
    admin.defaults["HTTP_HOST"] = site.url.removeprefix("http://")
    entries = sorted({f"{tab.path}?cluster=lab" for _, tab in TABS})
    pages = [read(admin, url) for url in entries]

    with_command = [page for page in pages if page.select("#api-call")]
    assert len(with_command) > 12
    for page in with_command:
        assert not any("code" in row for row in run_command(page, token))


def test_the_overviews_counts_lead_to_the_rows_that_they_count(fleet, admin):
    for name in ("scattered", "failing", "idle"):
        fleet.add_node(name)
    for n in (0, 2):
        fleet.run(pod(f"one-{n}", gpus=1), "scattered", devices={GPU: [f"gpu-{n}"]})
    fleet.run(pod("hurt", gpus=1), "failing", devices={GPU: ["gpu-0"]})
    fleet.reports["failing"]["devices"][0]["healthy"] = False
    fleet.publish("failing")
    bare = node("bare", resources={GPU: 4})
    bare["status"]["allocatable"][GPU] = "2"
    fleet.put(bare)

    stranded, unhealthy = read(admin, "/").select('tr[data-key="unknown"] td a')

    assert (words(stranded), row_names(read(admin, stranded["href"]))) == ("1", ["scattered"])
    assert words(unhealthy) == "3"
    assert row_names(read(admin, unhealthy["href"])) == ["bare", "failing"]
