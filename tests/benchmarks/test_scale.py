"""5,000 nodes, 150,000 pods and 40,000 devices, against a tenth of that."""

import time
import timeit
from contextlib import ExitStack

import httpx

from frontend.navigation import SECTIONS
from tests.support.slotboard import Server

from .fleet import Fleet, scaled
from .fleet_machines import TEAMS
from .measure import spent_by, wait_until_quiet
from .replay import Replay

PAGES = [entry.path for entries in SECTIONS.values() for entry in entries]
PAGES += ["/nodes/site/node-00001/", "/nodes/?sort=-stranded", "/devices/?view=table"]
PAGES += ["/devices/?state=free", "/search/?q=node-0001", "/search/?q=no-such-thing"]
PAGES += ["/?cluster=site", "/devices/?cluster=site", "/devices/?state=leaked", "/teams/team-00/"]
PAGES += ["/workloads/?view=pods&sort=-created", "/workloads/?view=pods&sort=name"]
# These read a whole index or table: a sum, orders that no index has, and filters with no match.
SCANS = ["/teams/-/hours/", "/workloads/?sort=name", "/workloads/?view=pods&sort=phase"]
SCANS += ["/workloads/?q=no-such-thing", "/claims/?q=no-such-thing", "/devices/?resource=none"]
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
LISTS += ["/api/v1/slots/?cluster=site", "/api/v1/pods/?cluster=site"]
LISTS += ["/api/v1/slots/?node=node-00001", "/api/v1/devices/?q=no-such-thing"]
LISTS += ["/api/v1/pods/?name=none", "/api/v1/pods/?uid=none", "/api/v1/claims/?uid=none"]


def first_sync(running, fleet, folder):
    """A `slotboard serve` that has stored the fleet, heard its agents and judged it all."""
    site = running.enter_context(Replay(fleet))
    server = running.enter_context(Server(kubeconfig=site.kubeconfig(folder)))
    start_up, _ = spent_by(server)
    while not server.results("clusters/")[0]["synced"]:
        time.sleep(1)  # Each look is charged to the server.
    site.renew_leases()
    wait_until_quiet(server)
    cpu, memory = spent_by(server)
    assert server.api.get("overview/").json()["clusters"][0]["agents"] == fleet.nodes
    add_teams(server)
    browser = running.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=120))
    browser.get(server.sign_in_link)
    return browser, cpu - start_up, memory


def add_teams(server):
    """One for each namespace, so that every pod with a device is charged."""
    for name in (f"team-{number:02}" for number in range(TEAMS)):
        team = {"name": name, "mode": "off", "namespaces": [{"cluster": "site", "name": name}]}
        server.api.post("teams/", json=team, timeout=120).raise_for_status()
    wait_until_quiet(server)


def wait_for(browser, path):
    return min(timeit.repeat(lambda: browser.get(path).raise_for_status(), number=1, repeat=7))


def test_first_sync_and_pages_at_ten_times_the_fleet(figures, tmp_path):
    with ExitStack() as running:
        large, large_cpu, memory = first_sync(running, Fleet(scaled(5000), 30), tmp_path)
        small, small_cpu, _ = first_sync(running, Fleet(scaled(500), 30), tmp_path)
        figures.ratio("first sync of ten times the fleet, CPU", large_cpu, small_cpu, at_most=12)
        figures.value("its peak memory, MB", memory, at_most=1024)
        for path in PAGES + LISTS + SCANS:
            figures.ratio(path, wait_for(large, path), wait_for(small, path), at_most=2)
