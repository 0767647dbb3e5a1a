"""The limits on what pages show, and on signing in. A test's docstring or name is its row."""

from datetime import timedelta

import pytest
from django.utils import timezone

from devices.models import Holding, Membership, Role
from tests.frontend.accounts.test_sso import provider, running_provider, sign_in, web  # noqa: F401
from tests.frontend.pages.reading import device_page, read, words
from tests.support.bindings import body, connect, workload
from tests.support.control_plane import ControlPlane
from tests.support.fleet import instance, node, pod
from tests.support.site import make_user

from .limits import Limit, capped, copies, names


@pytest.fixture
def show(db, client):
    client.force_login(make_user("root", Role.ADMINISTRATOR))
    read(client, "/")  # The first request imports the views.
    return lambda url: read(client, url)


def test_groups_per_user(figures, provider, web):  # noqa: F811
    """Also: Claims in an ID token. Names as long as a UUID fit it, and the longest fit userinfo."""

    def signed_in(**claims):
        provider.says(preferred_username="ada", **claims)
        answer = sign_in(web)
        return "" if answer.status_code == 200 else answer.text

    def groups(count, length):
        return {"groups": ["staff", *(name.ljust(length, "x") for name in names(count - 1))]}

    for row, attempt in {
        "Groups per user, in the ID token": lambda n: signed_in(**groups(n, 36)),
        "Groups per user, in userinfo": lambda n: signed_in(userinfo=groups(n, 255)),
    }.items():
        Limit(row, 2000, attempt, "more than 2000 groups").check(figures)
        assert Membership.objects.count() == 2000
    with capped(figures, "Claims in an ID token: near 96,000 bytes, and refused"):
        assert not signed_in(groups=["staff"], further="x" * 95_000)
        assert "96,000 bytes" in signed_in(groups=["staff"], further="x" * 96_000)


@pytest.mark.parametrize(
    ("url", "most", "row"),
    [
        ("/nodes/", 500, node),
        ("/workloads/", 100, lambda name: pod(name, gpus=1, node="a", owner=("Job", name))),
    ],
)
def test_rows_a_pager_counts_ahead(figures, fleet, show, url, most, row):
    def counted(count, page=1):
        fleet.put(*map(row, names(count)))
        return words(show(f"{url}?page={page}").select_one(".pager span")).partition(" of ")[2]

    with capped(figures, f"Rows a pager counts ahead in {url}: at {most}, and past it"):
        assert counted(most) == f"{most}"
        assert counted(most + 1) == f"{most}+"
        assert counted(most + 1, page=2) == f"{most + 1}"


def test_robots_in_a_grid(figures, robot, api, show):
    asked = body({"left": {"configuration": "cam"}}, node_selector="model=rover")
    binding = api.post("bindings/", asked).json()["id"]
    robot.put(*(node(name, labels={"model": "rover"}) for name in names(5000)))

    with capped(figures, "Robots in a grid: past 5,000"):
        robots = api.get(f"bindings/{binding}/robots/").json()["robots"]
        page = show(f"/bindings/{binding}/")

    assert {each["node"] for each in robots} == set(names(5000))  # `rover` sorts after them.
    table = page.find("th", string="Robot").find_parent("table")
    assert len(table.select("tbody tr")) == 200 and "These are the first 200" in words(page)


def test_workloads_offered_per_kind(figures, fleet, api):
    def offered(**filters):
        found = api.get("bindings/workloads/", {"cluster": "lab"} | filters).json()
        return len(found["results"]), found["complete"]

    with ControlPlane() as control_plane:
        connect(fleet, control_plane)
        for name in names(200):
            control_plane.create(workload(name=name))
        control_plane.create(workload(namespace=(further := control_plane.namespace())))
        with capped(figures, "Workloads offered per kind: past 200"):
            assert offered() == (200, False)
            assert offered(namespace=further) == (1, True)


def on_a_timeline(show, selector):
    timeline = show(device_page("bus-0000aa")).select_one("#timeline")
    return len(timeline.select(selector)), "The table has them all" in words(timeline)


def test_slots_on_a_timeline(figures, fleet, show):
    fleet.add_node("a")
    bus = instance("bus-0000aa", ["a"], {"bus-0000aa-0": "a"})

    with capped(figures, "Slots on a timeline: at 32, and past it", seconds=10):
        for capacity in 32, 33, 4096:
            bus["spec"]["capacity"] = capacity
            fleet.put(bus)
            assert on_a_timeline(show, ".timeline > svg") == (32, capacity > 32)


def test_holdings_on_a_timeline(figures, fleet, show):
    fleet.add_node("a")
    fleet.put(instance("bus-0000aa", ["a"], {"bus-0000aa-0": "a"}))
    first, earlier = Holding.objects.get(), timezone.now() - timedelta(hours=1)

    with capped(figures, "Holdings on a timeline: at 300, and past it"):
        for added, cut in (299, False), (1, True), (10_000, True):
            copies(first, added, since=earlier, until=earlier + timedelta(seconds=1))
            assert on_a_timeline(show, ".holding") == (300, cut)
