"""5,000 nodes, 150,000 pods and 40,000 devices, against a tenth of that."""

import time
import timeit
from contextlib import ExitStack

import httpx

from devices.inventory.events import Kind
from frontend.navigation import TABS
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.slotboard import Server

from .fleet import Fleet, scaled
from .fleet_machines import TEAMS
from .measure import spent_by, wait_until_quiet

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


def first_sync(running, fleet):
    """A `slotboard serve` that has stored the fleet, heard its agents and judged it all."""
    # Its watch cache would be a second copy of every pod in its memory.
    cluster = running.enter_context(ControlPlane(flags=["--watch-cache=false"]))
    cluster.apply(manifests("agent"))
    fleet.load(cluster)
    server = running.enter_context(Server(kubeconfig=cluster.kubeconfig))
    start_up, _ = spent_by(server)
    while not server.results("clusters/")[0]["synced"]:
        time.sleep(1)  # Each look is charged to the server.
    fleet.load(cluster, [Kind.LEASES])
    while server.api.get("overview/").json()["clusters"][0]["agents"] < fleet.nodes:
        time.sleep(3)
    wait_until_quiet(server)
    cpu, memory = spent_by(server)
    add_teams(server)
    browser = running.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=120))
    browser.get(server.sign_in_link)
    return browser, cpu - start_up, memory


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

    return map(min, zip(*([wait(each) for each in browsers] for _ in range(7)), strict=True))


def test_first_sync_and_pages_at_ten_times_the_fleet(figures):
    with ExitStack() as running:
        large, large_cpu, memory = first_sync(running, Fleet(scaled(5000), 30))
        small, small_cpu, _ = first_sync(running, Fleet(scaled(500), 30))
        figures.ratio("first sync of ten times the fleet, CPU", large_cpu, small_cpu, at_most=12)
        figures.value("its peak memory, MB", memory, at_most=1024)
        for path in PAGES + LISTS + SCANS:
            figures.ratio(path, *least_waits(path, large, small), at_most=2)
