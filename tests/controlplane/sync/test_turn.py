"""Whole turns, from a scripted server into the database."""

import json
import threading
from dataclasses import replace

import pytest

from controlplane.sync.inbox import BATCH
from controlplane.sync.turn import run_turn
from devices.access.viewer import SYSTEM
from devices.clusters.queries import CLUSTERS
from devices.clusters.services import admin as cluster_admin
from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.models import Node, Problem, SyncLease
from tests.support.fleet import node
from tests.support.polling import eventually
from tests.support.stand_in import LEASES, NODES, StandIn, kubeconfig, status

from .conftest import QUICK

pytestmark = pytest.mark.races


@pytest.fixture
def cluster(transactional_db, remote, tmp_path):
    return clusters.register("site", kubeconfig=str(remote.kubeconfig(tmp_path)))


def nodes(cluster):
    return set(Node.objects.filter(cluster=cluster).values_list("name", flat=True))


def described(cluster):
    return CLUSTERS.get(SYSTEM, cluster.name)


def test_a_turn_is_refused_while_another_holds_the_lease(cluster, remote):
    leases.take(cluster.pk)
    assert run_turn(cluster.pk, threading.Event()) is False
    assert not remote.requests


def test_a_turn_frees_its_lease_when_stopped_even_if_the_server_hangs(cluster, remote):
    remote.hanging, stop = True, threading.Event()
    threading.Thread(target=lambda: eventually(lambda: remote.requests) and stop.set()).start()
    assert run_turn(cluster.pk, stop) is True
    assert leases.unattended() == [cluster.pk]


def test_later_turns_resume_nodes_but_list_leases_again(cluster, remote, sync):
    sync(cluster, replace(QUICK, turn=1))
    eventually(lambda: described(cluster).synced)
    listed = len(remote.asked(NODES, limit=str(BATCH)))
    epoch = SyncLease.objects.get().epoch

    eventually(lambda: SyncLease.objects.get().epoch > epoch)
    remote.put(NODES, node("late"))

    eventually(lambda: nodes(cluster) == {"late"})
    eventually(lambda: len(remote.asked(LEASES, limit=str(BATCH))) > listed)
    assert len(remote.asked(NODES, limit=str(BATCH))) == listed


def test_a_malformed_object_is_a_problem_and_the_rest_syncs(cluster, remote, sync):
    remote.put(NODES, node("odd") | {"status": "fine"})
    remote.put(NODES, node("sound"))
    sync(cluster)
    eventually(lambda: described(cluster).synced)
    assert nodes(cluster) == {"sound"}
    assert Problem.objects.get().subject == "odd"


def test_nothing_is_stored_from_another_cluster_at_the_same_address(cluster, remote, sync):
    remote.put(NODES, node("ours"))
    sync(cluster)
    eventually(lambda: described(cluster).synced)

    remote.uid = "another"
    remote.put(NODES, node("theirs"), silently=True)
    remote.script(NODES, status(410), having="watch")

    eventually(lambda: all("another cluster" in s.detail for s in described(cluster).sources))
    assert nodes(cluster) == {"ours"}
    assert described(cluster).stale


def test_a_broken_kubeconfig_is_shown_and_a_fixed_one_picked_up(cluster, remote, sync, tmp_path):
    remote.kubeconfig(tmp_path).write_text("kind: Pod")
    sync(cluster)
    eventually(lambda: "is not a kubeconfig" in described(cluster).sources[0].detail)
    remote.kubeconfig(tmp_path)
    eventually(lambda: described(cluster).synced)


def test_pausing_stops_the_turn_and_resuming_catches_up(cluster, remote, sync):
    earlier = set(threading.enumerate())  # Other tests' readers may take a while to time out.
    sync(cluster)
    eventually(lambda: described(cluster).synced)

    cluster_admin.update(SYSTEM, "site", paused=True)
    remote.put(NODES, node("meanwhile"))
    eventually(lambda: not any("sync site " in t.name for t in {*threading.enumerate()} - earlier))
    assert described(cluster).stale
    assert nodes(cluster) == set()

    cluster_admin.update(SYSTEM, "site", paused=False)
    eventually(lambda: nodes(cluster) == {"meanwhile"} and not described(cluster).stale)


def test_equal_names_stay_apart_and_one_cluster_goes_without_the_other(cluster, remote, sync):
    twin = node("gpu-a")
    with StandIn() as far:
        other = cluster_admin.add(SYSTEM, json.dumps(kubeconfig(far.url)), name="far")
        for server, each in ((remote, cluster), (far, other)):
            server.put(NODES, twin)
            sync(each)
        eventually(lambda: nodes(cluster) == nodes(other) == {"gpu-a"})

        cluster_admin.remove(SYSTEM, "far")
        far.put(NODES, node("too-late"))
        remote.put(NODES, node("gpu-b"))
        eventually(lambda: nodes(cluster) == {"gpu-a", "gpu-b"})
        eventually(lambda: not any(t.name.startswith("sync far ") for t in threading.enumerate()))
    assert Node.objects.count() == 2
