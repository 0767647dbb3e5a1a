"""Slotboard scaled out, beside a real API server that is busy, and during a resync."""

import itertools
import ssl
import statistics
import time
import uuid
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg

from devices.inventory.events import Kind
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.stack import Stack
from tests.support.teams import review_of

from .fleet import Fleet, scaled
from .fleet_machines import GPU
from .measure import wait_until_quiet

NODES = 1500  # With the API server and its watch cache, 2,500 need over 7 GB.
WRITERS, BURST_SECONDS, REVIEWS = 8, 60, 1000
LIVING = 25  # pods of each writer's, so that sync sees them alive


def gpu_pod(name, namespace, node=""):
    container = {"name": "app", "image": "app", "resources": {"limits": {GPU: "1"}}}
    metadata = {"name": name, "namespace": namespace}
    spec = {"nodeName": node, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def burst(cluster, fleet, web):
    """Create and delete pods flat out. Returns changes, and seconds to accept and to store."""
    numbers, began = itertools.count(), time.monotonic()

    def write(_):
        living = deque()
        while time.monotonic() - began < BURST_SECONDS:
            number = next(numbers)
            node = f"node-{number % fleet.nodes:05}"
            living.append(cluster.create(gpu_pod(f"burst-{number}", "default", node)))
            if len(living) > LIVING:
                cluster.delete(living.popleft())

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    cluster.create(gpu_pod("last", "default", "node-00000"))
    accepted = time.monotonic() - began
    eventually(lambda: web.results("claims/", pod="last"), timeout=600)
    return 2 * next(numbers) - WRITERS * LIVING, accepted, time.monotonic() - began


def review_times(hooks, until):
    times = []
    while not until(times):
        pod = gpu_pod("asker", "asking")
        pod["metadata"]["uid"] = str(uuid.uuid4())
        began = time.perf_counter()
        assert hooks.post("validate", json=review_of(pod)).json()["response"]["allowed"]
        times.append(time.perf_counter() - began)
        time.sleep(0.02)
    return statistics.quantiles(times, n=100)[-1]


def test_keeping_up_and_the_webhook_during_a_resync(figures, postgres, redis):
    fleet, url = Fleet(scaled(NODES), 30), postgres.create_database()
    with ControlPlane() as cluster:
        cluster.apply(manifests("agent"))
        fleet.load(cluster)
        with Stack(url, redis.url, "--kubeconfig", cluster.kubeconfig, webs=1, workers=1) as stack:
            (web,), (worker,) = stack.webs, stack.workers
            web.wait_synced(timeout=600)
            fleet.load(cluster, [Kind.LEASES])
            team = {"name": "ml", "mode": "enforce", "limits": {GPU: 1_000_000}}
            team["namespaces"] = [{"cluster": "test", "name": "asking"}]
            web.api.post("teams/", json=team).raise_for_status()
            wait_until_quiet(worker)

            changes, accepted, stored = burst(cluster, fleet, web)
            name = f"storing {changes} pod changes, against the API server accepting them"
            figures.ratio(name, stored, accepted, at_most=1.1, guard=1.2)
            wait_until_quiet(worker)

            trusting = ssl.create_default_context(cadata=stack.certificate.pem.decode())
            base = f"{stack.hooks_url}/hooks/test/"
            with (
                httpx.Client(base_url=base, verify=trusting, trust_env=False, timeout=60) as hooks,
                psycopg.connect(url, autocommit=True) as database,
            ):
                review_times(hooks, lambda times: len(times) == 50)
                calm = review_times(hooks, lambda times: len(times) == REVIEWS)

                def relisted(times):
                    waiting = "SELECT 1 FROM devices_source WHERE kind = 'pods' AND cursor = ''"
                    if done := not database.execute(waiting).fetchone():
                        resync(database)
                    return done and len(times) >= REVIEWS

                busy = review_times(hooks, relisted)
            figures.ratio("the webhook's 99th percentile in a resync", busy, calm, at_most=3)


def resync(database):
    """End the turn and forget the cursors, so that every kind is listed again."""
    with database.transaction():
        database.execute("UPDATE devices_synclease SET epoch = epoch + 1, expires_at = NULL")
        database.execute("UPDATE devices_source SET cursor = ''")
