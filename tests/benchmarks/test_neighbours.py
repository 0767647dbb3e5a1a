"""What idle watches and a pile of simulations cost everybody else, on a real API server."""

import statistics
import time
import timeit
from contextlib import ExitStack

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from devices.inventory.events import Kind
from frontend.live.hub import MAX_SUBSCRIPTIONS
from tests.support import akri
from tests.support.control_plane import ControlPlane
from tests.support.fleet import instance
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.slotboard import Server

from .fit_fleet import JOB, WORKLOADS
from .fleet import Fleet, scaled
from .measure import spent_by, wait_until_quiet

CHANGES, SIMULATIONS = 30, 100
FILTERS = ("node=node-{:05}", "pod=absent-{}", "q=serial-{}", "device=GPU-{}-x", "name=cam-{}-x")


@pytest.fixture(scope="module")
def stage():
    fleet = Fleet(scaled(500), pods_per_node=20)
    with ControlPlane() as cluster:
        cluster.apply([*manifests("agent"), *akri.crds()])
        fleet.load(cluster)
        with Server(kubeconfig=cluster.kubeconfig) as server:
            server.wait_synced(timeout=600)
            fleet.load(cluster, [Kind.LEASES])
            eventually(lambda: len(server.results("nodes/", agent="fresh")) == fleet.nodes)
            wait_until_quiet(server)
            yield cluster, server


def cpu_while_slots_change(cluster, server):
    """A camera comes or goes on the first node four times a second."""
    before, _ = spent_by(server)
    for _ in range(CHANGES):
        camera = cluster.create(instance("lens-abcdef", ["node-00000"], namespace="default"))
        time.sleep(0.25)
        cluster.delete(camera)
        time.sleep(0.25)
    return spent_by(server)[0] - before


def test_idle_watches(figures, stage):
    cluster, server = stage
    alone = cpu_while_slots_change(cluster, server)
    options = {"additional_headers": {"Authorization": f"Bearer {server.token}"}, "proxy": None}
    with ExitStack() as sockets:
        for number in range(1, MAX_SUBSCRIPTIONS + 1):
            query = FILTERS[number % len(FILTERS)].format(number)
            address = f"ws://127.0.0.1:{server.port}/api/v1/watch/slots/?{query}"
            assert "snapshot" in sockets.enter_context(connect(address, **options)).recv(60)
        watched = cpu_while_slots_change(cluster, server)

    figures.ratio(f"CPU with {MAX_SUBSCRIPTIONS} idle watches", watched, alone, at_most=2)


def test_a_pile_of_simulations(figures, stage):
    _, server = stage
    question = {"kind": "fit", "cluster": "test", "pod": WORKLOADS[JOB]}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as browser:
        browser.get(server.sign_in_link)

        def median_wait():
            def wait():
                time.sleep(0.05)
                return timeit.timeit(lambda: browser.get("/nodes/").raise_for_status(), number=1)

            return statistics.median(wait() for _ in range(21))

        calm, threads = median_wait(), psutil.Process(server.pid).num_threads()
        jobs = [server.api.post("simulations/", json=question).json() for _ in range(SIMULATIONS)]
        busy = median_wait()
    assert server.results("jobs/", state="queued"), "they were over too soon to tell"
    for job in jobs:
        server.api.post(f"jobs/{job['id']}/cancel/").raise_for_status()

    figures.ratio(f"a page's wait beside {SIMULATIONS} simulations", busy, calm, at_most=2)
    more = psutil.Process(server.pid).num_threads() - threads
    figures.value("threads that they leave behind", more, at_most=10)
