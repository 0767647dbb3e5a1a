"""The menu, the map, trends, rates and loans."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from devices.access import SYSTEM
from devices.core.times import Period
from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Role
from devices.trends.queries.series import Trend, TrendPoint
from devices.trends.services import rollups
from frontend import charts
from frontend.live.page import LivePage
from frontend.live.page_socket import line_edits
from frontend.navigation import TABS
from frontend.views.clusters import pages as cluster_pages
from tests.support import gpus
from tests.support.fleet import GPU, Fleet, configuration, pod
from tests.support.site import make_user
from tests.support.teams import add_team

from .reading import read, words


def menu(client):
    return [words(link) for link in read(client, "/").select(".sidebar li a")]


def test_akri_is_in_the_menu_only_where_a_cluster_has_it(fleet, admin):
    fleet.apply(Heard(Kind.CONFIGURATIONS, SourceState.ABSENT))
    assert len(menu(admin)) == 9
    assert "Bindings" not in words(read(admin, "/workloads/").select_one(".tabs"))

    fleet.put(configuration("cam"))

    assert "Configurations" in menu(admin)
    assert "Bindings" in words(read(admin, "/workloads/").select_one(".tabs"))


def test_each_tab_marks_itself_and_its_entry(busy, admin):
    for entry, tab in TABS:
        page = read(admin, f"{tab.path}?view={tab.view}" if tab.view else tab.path)

        assert words(page.select_one(".sidebar [aria-current]")) == entry.label
        assert (
            not entry.tabs[1:] or words(page.select_one("main .tabs [aria-current]")) == tab.label
        )


def test_a_team_that_only_counts_shows_no_warning(fleet, admin):
    add_team("beside-kueue", {GPU: 8}, mode="off")
    add_team("unlimited")

    for url in ("/teams/", "/teams/beside-kueue/", "/teams/unlimited/"):
        page = read(admin, url)
        assert "counted only" in words(page.main) and not page.select("main .warn"), url


def test_clusters_come_in_pages_with_the_stale_first(fleet, admin, monkeypatch):
    monkeypatch.setattr(cluster_pages, "SHOWN", 2)
    Fleet("edge")
    Fleet("west").disconnect()

    first = read(admin, "/clusters/")
    second = read(admin, first.select_one("[rel=next]")["href"])

    names = [
        [card["data-key"] for card in page.select("section[data-key]")] for page in (first, second)
    ]
    assert names == [["west", "edge"], ["lab"]]


def test_one_change_sends_only_its_tile_and_its_groups_heading(fleet):
    for name in "abcd":
        fleet.add_node(name, labels={"rack": "left" if name < "c" else "right"})
    fleet.run(pod("first", gpus=1), "a", devices={GPU: ["gpu-0"]})
    before = LivePage.at("/map/", "", SYSTEM).render_fragments()["map"]

    fleet.run(pod("second", gpus=1), "d", devices={GPU: ["gpu-0"]})

    after = LivePage.at("/map/", "", SYSTEM).render_fragments()["map"]
    heading, tile = (edit for edit in line_edits(before, after) if isinstance(edit, str))
    assert "right" in heading and "/nodes/lab/d/" in tile


def test_the_map_is_live_and_leads_to_a_node_by_keyboard(site, busy, page):
    site.sign_in(page, make_user("ada", Role.VIEWER))
    page.goto(f"{site.url}/map/")
    held = page.locator('[data-key="lab gpu-a"] .held')
    expect(held).to_have_count(2)
    page.locator(".tile").first.focus()

    busy.run(pod("third", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]})

    expect(held).to_have_count(3)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/nodes/lab/gpu-a/")


def test_a_gap_is_drawn_as_a_gap():
    at = datetime(2026, 3, 1, tzinfo=UTC)
    seen = TrendPoint(at, capacity=4, held=2, waiting=0)

    chart = charts.of_trend(Trend("", 3600, 0, None, None, [seen, TrendPoint(at), seen, seen]))

    layers = dict(chart.layers)
    assert layers["capacity"] == "M0 0H25M50 0H100"
    assert layers["gap"] == "M0 100V100H25V0H50V100H100V100Z"
    assert (chart.means["held"], chart.means["busy"]) == (2, None)


def test_a_rate_and_a_loan_keep_what_was_typed_when_refused(busy, admin):
    add_team("ml", {GPU: 1})
    rate = admin.post("/rates/", {"model": "NVIDIA L4", "per_hour": "1,50", "since": "2026-03-01"})
    loan = admin.post("/teams/ml/lend/", {"resource": GPU, "amount": 2, "until": "sunday"})

    assert (rate.status_code, loan.status_code) == (400, 400)
    assert 'value="NVIDIA L4"' in rate.text and "with a point" in rate.text
    assert 'value="sunday"' in loan.text and "Give a date" in loan.text


def test_the_slot_grid_names_the_model_and_a_years_trend_its_years(fleet, admin, go_to):
    now = go_to("2026-03-01 12:00")
    gpus.add_whole(fleet)
    rollups.sample(Period(now - timedelta(minutes=1), now))

    assert "H100-80GB-HBM3 · nvidia.com/gpu" in words(read(admin, "/devices/").main)
    assert "1 Mar 2026" in words(read(admin, "/trends/?period=year").main)
