"""March 2026, which has 744 hours, worked out by hand."""

import csv
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup
from django.test import Client

from devices.access import SYSTEM
from devices.chargeback.services import booking, records
from devices.models import Role, UsageRecord
from devices.teams.services import edits as teams
from tests.support import dra, gpus
from tests.support.gpus import A100, H100, L4, LARGE, NVIDIA, SHARED
from tests.support.site import make_user
from tests.support.teams import add_team, member_of

# An H100 costs 2.40 until noon on the 16th, which is hour 372, and 2.00 from then.
LINES = [
    # A DRA GPU from the 20th: 288 h.
    ("team", "lab-org", "speech", H100, 288, "576.00"),
    # Three sevenths of an A100 for 100 h, at 1.10.
    ("team", "lab-org", "speech", A100, 42.8571, "47.14"),
    # A plugin's GPU until the 21st: 372 h + 108 h. The DRA GPU from the 10th: 156 h + 84 h.
    ("team", "lab-org", "vision", H100, 720, "1651.20"),
    # A quarter of an L4 for 240 h at 0.45, and for 240 more after the team was deleted.
    ("team", "trial", "trial", L4, 60, "27.00"),
    ("unowned", "", "", L4, 60, "27.00"),
    ("unused", "", "", A100, 701.1429, "771.26"),
    ("unused", "", "", H100, 1968, "4320.00"),
    ("unused", "", "", L4, 624, "280.80"),
]
FLEET = "7700.40"  # 4 x 372 x (2.40 + 2.00) + 744 x 1.10 + 744 x 0.45
FIELDS = ("payer", "organisation", "team", "model", "gpu_hours", "cost")


def set_rate(api, model, per_hour, since=None):
    response = api.post("rates/", {"model": model, "per_hour": per_hour, "since": since})
    assert response.status_code == 201, response.content
    return response.json()


@pytest.fixture
def live_through_march(fleet, api, go_to):
    def live(each_day=lambda now: None):
        def on(day):
            each_day(go_to(f"2026-{day}"))

        now = go_to("2026-03-01")
        for add in (gpus.add_whole, gpus.add_mig, gpus.add_shared, gpus.add_dra):
            add(fleet)
        records.record_capacity(fleet.cluster, now)
        add_team("lab-org", {}, "nothing")
        add_team("vision", {}, "vision", "moving", parent="lab-org")
        add_team("speech", parent="lab-org")
        add_team("trial")
        for model, price in ((H100, "2.40"), (A100, "1.10"), ("nvidia l4", ".45")):
            set_rate(api, model, price, "2026-03-01")
        whole = gpus.hold(fleet, "vision", "h100", NVIDIA, "gpu-0")
        share = gpus.hold(fleet, "trial", "shared", SHARED, "GPU-a::1")
        on("03-05")
        part = gpus.hold(fleet, "speech", "mig", LARGE, "MIG-large")
        on("03-09 04:00")
        fleet.end(part)
        on("03-10")
        dra.give(fleet, "job", dra.result("dra", "gpu-1"), namespace="moving", node="dra")
        on("03-11")
        teams.delete(SYSTEM, "trial")
        on("03-16 12:00")
        set_rate(api, H100, "2.00")
        on("03-20")
        teams.update(SYSTEM, "vision", namespaces=[("lab", "vision")])
        teams.update(SYSTEM, "speech", namespaces=[("lab", "speech"), ("lab", "moving")])
        on("03-21")
        fleet.end(whole)
        fleet.end(share)
        on("04-02 09:30")

    return live


def lines_of(statement):
    return sorted(tuple(line[name] for name in FIELDS) for line in statement["lines"])


@pytest.mark.parametrize("kept_as", ["records", "daily totals", "totals alone"])
def test_the_api_the_csv_and_the_page_match_to_the_cent(live_through_march, api, go_to, kept_as):
    live_through_march(*[booking.book] * (kept_as != "records"))
    if kept_as == "totals alone":
        go_to("2027-01-01")
        booking.prune()
        assert not UsageRecord.objects.exclude(until=None).exists()

    statement = api.get("statements/2026-03/").json()
    assert lines_of(statement) == sorted(LINES)
    assert (statement["total"]["cost"], statement["total"]["gpu_hours"]) == (FLEET, 6 * 744)
    totals = {each["name"]: each["cost"] for each in statement["organisations"]}
    assert totals == {"lab-org": "2274.34", "trial": "27.00"}
    totals = {each["name"]: each["cost"] for each in statement["teams"]}
    assert totals == {"speech": "623.14", "vision": "1651.20", "trial": "27.00"}
    assert not any(line["uncertain_hours"] for line in statement["lines"])

    costs = [line["cost"] for line in statement["lines"]]
    saved = api.get("statements/2026-03/csv/").getvalue().decode().splitlines()
    assert [row["cost"] for row in csv.DictReader(saved)] == costs

    browser = Client()
    browser.force_login(make_user("ada", Role.VIEWER))
    page = BeautifulSoup(browser.get("/statements/2026-03/").content, "html.parser")

    def shown(rows):
        return [cell.text.replace(",", "") for cell in page.select(f"{rows} .cost")]

    assert (shown("tr:not([class])"), shown("tr.subtotal")) == (costs, ["623.14", "5372.06"])
    assert shown("tr.sum") == ["2274.34", "27.00", "5399.06", FLEET]
    link = page.find("a", string="Namespaces with no team")["href"]
    (row,) = BeautifulSoup(browser.get(link).content, "html.parser").select("main tbody tr")
    assert "trial" in row.text and "27.00" in row.text

    hours = api.results("device-hours/", since="2026-03-01", until="2026-04-01")
    assert [(r["team"], r["resource"], r["model"], r["hours"], r["cost"]) for r in hours] == [
        ("speech", dra.DRIVER, H100, 288, "576.0000"),
        ("speech", LARGE, A100, 100, "47.1429"),
        ("trial", SHARED, L4, 240, "27.0000"),
        ("vision", dra.DRIVER, H100, 240, "542.4000"),
        ("vision", NVIDIA, H100, 480, "1108.8000"),
    ]


def test_a_period_within_a_booked_day_is_exact(live_through_march, api):
    live_through_march(booking.book)

    period = {"since": "2026-03-08T22:30Z", "until": "2026-03-09T07:00Z", "model": A100.lower()}
    (row,) = api.results("device-hours/", **period)

    assert (row["hours"], row["uncertain_hours"]) == (5.5, 0)


def test_a_rate_that_is_added_for_the_past_splits_a_booked_day(live_through_march, api):
    live_through_march(booking.book)

    set_rate(api, A100, "8.10", "2026-03-09 01:00")

    (row,) = api.results("device-hours/", since="2026-03-01", model=A100)
    assert Decimal(row["cost"]) == round((97 * Decimal("1.1") + 3 * Decimal("8.1")) * 3 / 7, 4)


def test_a_rate_changes_no_hours_on_the_day_that_pruning_has_reached(
    live_through_march, api, go_to, settings
):
    live_through_march(booking.book)
    settings.HISTORY_DAYS = 30
    go_to("2026-04-08 05:00")  # The slice was held until 04:00 on 9 March, and its record goes.
    booking.prune()

    set_rate(api, A100, "8.10", "2026-03-09 06:00")
    set_rate(api, H100, "2.40", "2026-03-09 02:00")

    hours = [line[:5] for line in lines_of(api.get("statements/2026-03/").json())]
    assert hours == [line[:5] for line in sorted(LINES)]


def test_a_model_can_be_named_as_pages_show_it(live_through_march, api):
    live_through_march()

    rate = set_rate(api, "h100 80gb hbm3", "3", "2026-03-01")

    assert (rate["model"], rate["matched"]) == (H100, True)
    for route in ("nodes", "devices", "workloads", "holdings", "device-hours", "rates"):
        short, full = (api.results(f"{route}/", model=name) for name in ("H100-80GB-HBM3", H100))
        assert len(short) == len(full) > 0, route


def test_a_rate_that_prices_nothing_says_so(fleet, api):
    gpus.add_whole(fleet)
    browser = Client()
    browser.force_login(make_user("ada", Role.ADMINISTRATOR))
    file = {"name": "a", "text": "{kind: Rate, model: h100, per_hour: 2, since: 2026-03-01}"}

    page = browser.post("/rates/", {"model": "h100", "per_hour": "2"}, follow=True).text
    (warning,) = api.post("files/apply/", {"files": [file]}).json()["warnings"]

    assert f"Did you mean {H100}?" in warning and warning in page and "no such GPU" in page
    assert not api.results("rates/")[0]["matched"]


def test_closing_a_month_freezes_it(live_through_march, api):
    live_through_march(booking.book)
    assert api.post("statements/2026-04/close/").json()["code"] == "month_running"
    closed = api.post("statements/2026-03/close/").json()

    earlier = api.post("rates/", {"model": H100, "per_hour": "9", "since": "2026-03-31 23:00"})
    first = api.results("rates/", model=L4)[0]["id"]
    teams.update(SYSTEM, "vision", parent=None)
    set_rate(api, H100, "9", "2026-04-01")

    assert (earlier.status_code, api.delete(f"rates/{first}/").status_code) == (409, 409)
    assert api.get("statements/2026-03/").json() == closed
    assert closed["closed_by"] and lines_of(closed) == sorted(LINES)
    assert api.results("statements/")[1] == {"month": "2026-03", "closed": True}
    reopened = api.post("statements/2026-03/reopen/").json()
    assert "vision" in [each["name"] for each in reopened["organisations"]]


@pytest.mark.parametrize("closed", [False, True])
def test_members_see_only_their_own_lines(live_through_march, api, api_as, fleet, closed):
    live_through_march()
    if closed:
        api.post("statements/2026-03/close/")
    member = member_of(teams.update(SYSTEM, "speech"), Role.OPERATOR, api_as)

    statement = member.get("statements/2026-03/").json()

    assert lines_of(statement) == sorted(LINES[:2])
    assert statement["total"]["cost"] == "623.14"
    assert member.get("statements/2026-03/", {"team": "vision"}).status_code == 404
    assert [each["name"] for each in statement["teams"]] == ["speech"]
    assert member.results("device-hours/", unowned="true", since="2026-03-01") == []
    assert member.post("rates/", {"model": L4, "per_hour": "0"}).status_code == 403
    assert member.post("statements/2026-02/close/").status_code == 403
    assert (
        api_as(Role.ADMINISTRATOR, fleet.cluster).get("statements/2026-03/").json()["lines"] == []
    )


def test_hours_with_no_rate_have_no_cost(fleet, api, go_to):
    go_to("2026-03-01")
    add_team("ml")
    gpus.add_whole(fleet)
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0")
    go_to("2026-03-02")
    assert api.results("device-hours/")[0]["cost"] is None

    set_rate(api, H100, 3)
    go_to("2026-03-02 02:00")

    (row,) = api.results("device-hours/")
    assert (row["cost"], row["unpriced_gpu_hours"]) == ("6.0000", 24)
    assert api.get("statements/2026-03/").json()["capacity_since"] is None


@pytest.mark.parametrize("per_hour", ["-1", "1,50", "$2", "NaN", "1e9", "0.1234567", "", "٣"])
def test_a_bad_price_is_refused(api, per_hour):
    response = api.post("rates/", {"model": H100, "per_hour": per_hour})

    assert (response.status_code, list(response.json()["fields"])) == (400, ["per_hour"])


@pytest.mark.parametrize("month", ["2026-13", "2999-01", "march", "0000-01"])
def test_there_is_no_statement_for_a_month_that_never_began(api, month):
    assert api.get(f"statements/{month}/").status_code == 404
