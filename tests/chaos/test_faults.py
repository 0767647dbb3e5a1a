"""Slotboard scaled out, under pod churn and quota traffic, while its parts fail one by one."""

import os
import signal

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support import akri, fleet
from tests.support.control_plane import ControlPlane
from tests.support.databases import run_postgres
from tests.support.fleet import GPU
from tests.support.polling import eventually
from tests.support.stack import Stack

from .traffic import CAMERA, LIMIT, NODES, SLOTS, Traffic

PATIENCE = 180  # seconds; a lease runs out after 30


@pytest.fixture
def cluster():
    # Without its watch cache, the API server forgets old versions when etcd does.
    with ControlPlane(flags=["--watch-cache=false"]) as running:
        running.apply(akri.crds())
        running.namespace("churn")
        for name in NODES:
            running.create(fleet.node(name, resources={GPU: 64, "akri.sh/cam-abc123": len(SLOTS)}))
        running.create(fleet.instance("cam-abc123", NODES, capacity=4, namespace="default"))
        yield running


def freeze_in_mid_batch(worker, database_url):
    """Stop the process at a moment when its open transaction has locked the lease."""

    def caught():
        os.kill(worker.pid, signal.SIGSTOP)
        if not database.execute("SELECT FROM devices_synclease FOR UPDATE SKIP LOCKED").rowcount:
            return True
        return os.kill(worker.pid, signal.SIGCONT)

    with psycopg.connect(database_url, autocommit=True) as database:
        eventually(caught, timeout=PATIENCE, what="a batch")


def test_everything_converges_after_every_fault(cluster, redis, page, console):
    console.allow("WebSocket|Failed to load")
    with run_postgres() as postgres:
        url = postgres.create_database()
        flags = ["--kubeconfig", cluster.kubeconfig]
        with Stack(url, redis.url, *flags, workers=1, hooks=False) as stack:
            web, (first,) = stack.webs[0], stack.workers
            web.wait_synced()
            churners = {"name": "churners", "namespaces": [{"cluster": "test", "name": "churn"}]}
            for team, limit in (({"name": "racers"}, LIMIT), (churners, 1000)):
                web.api.post("teams/", json=team | {"limits": {GPU: limit}}).raise_for_status()
            page.goto(stack.sign_in_link())
            page.goto(f"{web.url}/devices/")
            page.evaluate("window.notReloaded = true")

            def recovers(after):
                cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": after}})
                eventually(lambda: web.results("nodes/", name=after), timeout=PATIENCE, what=after)
                print(f"Recovered: {after}")

            with Traffic(cluster, stack.webs) as traffic:
                freeze_in_mid_batch(first, url)
                first.kill()
                first.start()
                recovers("killed-worker")

                freeze_in_mid_batch(first, url)
                try:
                    stack.add("worker")
                    recovers("frozen-worker")
                finally:
                    os.kill(first.pid, signal.SIGCONT)
                recovers("two-workers")

                for name, service in (("redis", redis), ("postgresql", postgres)):
                    service.stop()
                    service.start()
                    recovers(f"restarted-{name}")
                cluster.restart()
                recovers("restarted-api-server")

                cluster.stop()
                cluster.compact()
                cluster.start()
                recovers("compacted-etcd")

            eventually(lambda: inventory_equals(cluster, web), timeout=PATIENCE)
            assert traffic.most_held == LIMIT
            assert traffic.granted > LIMIT and traffic.refused
            assert web.api.get("teams/racers/").json()["usage"] == {GPU: 0}
            limits = {team["name"]: team["limits"] for team in web.results("teams/")}
            assert traffic.edits and traffic.edits.items() <= limits.items()
            browser_follows(cluster, page)
            page.close()


def inventory_equals(cluster, web):
    pods = {
        (pod["metadata"]["name"], pod["spec"]["nodeName"])
        for pod in cluster.get("/api/v1/pods")["items"]
    }
    assert {(pod["name"], pod["node"]) for pod in web.results("pods/")} == pods
    claims = [claim for claim in web.results("claims/") if claim["state"] != "released"]
    assert {(claim["pod"], claim["node"]) for claim in claims} == pods
    nodes = [node for node in web.results("nodes/") if node["name"] in NODES]
    assert sum(node["resources"][GPU]["held"] for node in nodes) == len(pods)
    assert web.api.get("teams/churners/").json()["usage"] == {GPU: len(pods)}
    booked = {s["name"]: holder["node"] for s in web.results("slots/") for holder in s["holders"]}
    assert booked == cluster.get(CAMERA)["spec"].get("deviceUsage", {})
    return True


def browser_follows(cluster, page):
    for holder, state in ((None, "free"), (NODES[0], "held")):
        cluster.patch(CAMERA, {"spec": {"deviceUsage": dict.fromkeys(SLOTS, holder)}})
        expect(page.locator(f'[data-slot][data-state="{state}"]')).to_have_count(len(SLOTS))
    assert page.evaluate("window.notReloaded")
