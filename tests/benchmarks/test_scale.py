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
PAGES += ["/nodes/test/node-00001/", "/devices/?view=table", "/devices/?cluster=test"]
PAGES += ["/devices/?state=leaked", "/teams/team-00/", "/workloads/?view=all"]
PAGES += ["/workloads/?sort=name", "/workloads/?view=pods&phase=Unknown"]
PAGES += [f"/workloads/?view=pods&sort={key}" for key in ("-created", "name", "phase")]
LISTS = ["nodes/", "devices/", "slots/", "pods/", "holdings/", "claims/", "findings/", "charges/"]
LISTS += ["slots/?cluster=test", "pods/?cluster=test", "slots/?node=node-00001"]
LISTS += ["pods/?name=none", "pods/?uid=none", "claims/?uid=none"]
PAGES += [f"/api/v1/{path}" for path in LISTS]

# These read a whole index. docs/benchmarks.md gives their figures.
SUMS = ["/", "/?cluster=test", "/nodes/?sort=-stranded", "/teams/-/hours/"]
SUMS += ["/api/v1/overview/", "/api/v1/teams/", "/api/v1/workloads/"]
SEARCHES = ["/search/", "/workloads/", "/claims/", "/api/v1/devices/", "/api/v1/pods/"]
SEARCHES = ["/search/?q=node-0001", *(f"{path}?q=no-such-thing" for path in SEARCHES)]
UNINDEXED = ["/workloads/?view=all&sort=name", "/workloads/?view=all&sort=kind"]
UNINDEXED += ["/workloads/?resource=none", "/devices/?resource=none", "/devices/?state=free"]
UNINDEXED += ["/api/v1/slots/?resource=nvidia.com/gpu"]
GUARDS = dict.fromkeys(SUMS, 2) | {"/map/": 4.5}
ON_SQLITE = GUARDS | dict.fromkeys(UNINDEXED, 2.2) | dict.fromkeys(SEARCHES, 3)
ON_SQLITE["/statements/"] = 3.5
ON_POSTGRESQL = GUARDS | dict.fromkeys(UNINDEXED, 2.8) | {"/statements/": 2}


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


def compare_pages(figures, running, large, small, name, guards):
    browsers = signed_in(running, large), signed_in(running, small)
    for path in dict.fromkeys(PAGES + SUMS + SEARCHES + UNINDEXED):
        waits = least_waits(path, *browsers)
        figures.ratio(f"{name} {path}", *waits, at_most=1.5, guard=guards.get(path))


def test_on_sqlite(figures, tmp_path):
    with ExitStack() as once:
        _, before = first_sync(once, scaled(500), tmp_path, {})
    with ExitStack() as running:
        large, large_cpu = first_sync(running, scaled(5000), tmp_path, {})
        small, after = first_sync(running, scaled(500), tmp_path, {})
        tenth = mean([before, after])
        figures.ratio(
            "first sync of ten times the fleet, CPU", large_cpu, tenth, at_most=10.5, guard=13.5
        )
        figures.value("its peak memory, MB", spent_by(large)[1], at_most=1024)
        compare_pages(figures, running, large, small, "SQLite", ON_SQLITE)


def test_on_postgresql(figures, tmp_path, postgres):
    def on_its_own():
        return {"SLOTBOARD_DATABASE_URL": postgres.create_database()}

    with ExitStack() as running:
        large, _ = first_sync(running, scaled(5000), tmp_path, on_its_own())
        small, _ = first_sync(running, scaled(500), tmp_path, on_its_own())
        compare_pages(figures, running, large, small, "PostgreSQL", ON_POSTGRESQL)
