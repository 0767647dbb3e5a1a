"""`serve` with 5,000 replayed nodes, 150,000 pods and 40,000 devices, against a tenth of that."""

import time
import timeit
from contextlib import ExitStack
from statistics import mean

import httpx

from frontend.navigation import TABS
from tests.support.slotboard import Server

from .fleet import Fleet, scaled
from .fleet_machines import TEAMS
from .measure import spent_by, wait_until_quiet
from .replayed import Replayed

PAGES = sorted({tab.path for _, tab in TABS})
PAGES += ["/nodes/test/node-00001/", "/nodes/?sort=-stranded", "/devices/?view=table"]
PAGES += ["/devices/?state=free", "/search/?q=node-0001", "/search/?q=no-such-thing"]
PAGES += ["/?cluster=test", "/devices/?cluster=test", "/devices/?state=leaked", "/teams/team-00/"]
PAGES += ["/workloads/?view=pods&sort=-created", "/workloads/?view=pods&sort=name"]
PAGES += ["/workloads/?view=pods&sort=phase", "/workloads/?view=pods&phase=Unknown"]
PAGES += ["/workloads/?view=all"]
# These read a whole index: a sum, an order that no index has, and filters with late or no matches.
SCANS = ["/teams/-/hours/", "/workloads/?sort=name", "/workloads/?resource=none"]
SCANS += ["/workloads/?q=no-such-thing", "/claims/?q=no-such-thing", "/devices/?resource=none"]
SCANS += ["/api/v1/slots/?resource=nvidia.com/gpu", "/workloads/?view=all&sort=name"]
SCANS += ["/workloads/?view=all&sort=kind", "/api/v1/pods/?q=no-such-thing"]
LISTS = [
    "nodes",
    "devices",
    "slots",
    "pods",
    "workloads",
    "holdings",
    "claims",
    "findings",
    "teams",
    "charges",
    "overview",
]
LISTS = [f"/api/v1/{name}/" for name in LISTS]
LISTS += ["/api/v1/slots/?cluster=test", "/api/v1/pods/?cluster=test"]
LISTS += ["/api/v1/slots/?node=node-00001", "/api/v1/devices/?q=no-such-thing"]
LISTS += ["/api/v1/pods/?name=none", "/api/v1/pods/?uid=none", "/api/v1/claims/?uid=none"]


def first_sync(running, nodes, folder, env):
    """A server that has stored the fleet, heard its agents and judged it all, and its CPU time."""
    cluster = running.enter_context(Replayed(Fleet(nodes, 30)))
    server = running.enter_context(
        Server(kubeconfig=cluster.kubeconfig(folder, name="test"), env=env)
    )
    start_up, _ = spent_by(server)
    while not server.results("clusters/")[0]["synced"]:
        time.sleep(1)  # Each look is charged to the server.
    cluster.renew_leases()
    while server.api.get("overview/").json()["clusters"][0]["agents"] < nodes:
        time.sleep(3)
    wait_until_quiet(server)
    return server, spent_by(server)[0] - start_up


def signed_in(running, server):
    add_teams(server)
    browser = running.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=120))
    browser.get(server.sign_in_link)
    return browser


def add_teams(server):
    """One for each namespace, so that every pod with a device is charged."""
    for name in (f"team-{number:02}" for number in range(TEAMS)):
        team = {"name": name, "mode": "off", "namespaces": [{"cluster": "test", "name": name}]}
        server.api.post("teams/", json=team, timeout=120).raise_for_status()
    wait_until_quiet(server)


def least_waits(path, *browsers):
    """They take turns, so that a machine's changing load falls on all alike."""

    def wait(browser):
        return timeit.timeit(lambda: browser.get(path).raise_for_status(), number=1)

    return map(min, zip(*([wait(each) for each in browsers] for _ in range(15)), strict=True))


def compare_pages(figures, running, large, small, name):
    browsers = signed_in(running, large), signed_in(running, small)
    for path in PAGES + LISTS + SCANS:
        figures.ratio(f"{name} {path}", *least_waits(path, *browsers), at_most=1.5)


def test_on_sqlite(figures, tmp_path):
    with ExitStack() as once:
        _, before = first_sync(once, scaled(500), tmp_path, {})
    with ExitStack() as running:
        large, large_cpu = first_sync(running, scaled(5000), tmp_path, {})
        small, after = first_sync(running, scaled(500), tmp_path, {})
        tenth = mean([before, after])
        figures.ratio(
            "first sync of ten times the fleet, CPU", large_cpu, tenth, at_most=10.5, guard=14
        )
        figures.value("its peak memory, MB", spent_by(large)[1], at_most=1024)
        compare_pages(figures, running, large, small, "SQLite")


def test_on_postgresql(figures, tmp_path, postgres):
    def on_its_own():
        return {"SLOTBOARD_DATABASE_URL": postgres.create_database()}

    with ExitStack() as running:
        large, _ = first_sync(running, scaled(5000), tmp_path, on_its_own())
        small, _ = first_sync(running, scaled(500), tmp_path, on_its_own())
        compare_pages(figures, running, large, small, "PostgreSQL")
