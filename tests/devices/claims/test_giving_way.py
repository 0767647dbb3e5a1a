from collections import defaultdict

import pytest
from django.db.models import F
from django.utils import timezone

from devices.claims.queries import node_cache
from devices.claims.queries.giving_way import GIVES_WAY_FOR
from devices.health.services import checks
from devices.models import NodeHealth, ReconcileRequest, WaitCheck
from devices.observe import outdated
from devices.repairs.services import rounds
from devices.waiting import services as waits
from tests.support.fleet import Fleet, event, node, pod
from tests.support.waiting import unschedulable


@pytest.fixture
def fleet(db):
    """With every check due."""
    fleet = Fleet()
    fleet.put(node("gpu-a"), unschedulable(pod("late", gpus=1)))
    WaitCheck.objects.create(cluster=fleet.cluster, due_at=timezone.now())
    ReconcileRequest.objects.update(due_at=timezone.now())
    return fleet


def due():
    return [checks.due_clusters(), rounds.due_clusters(), waits.clusters_due()]


def let_time_pass():
    for queue in (NodeHealth, ReconcileRequest, WaitCheck):
        queue.objects.update(due_at=F("due_at") - GIVES_WAY_FOR)


def test_checks_wait_for_a_backlog_but_not_for_long(fleet, monkeypatch):
    monkeypatch.setattr(outdated, "BRIEFLY", 1)
    assert due() == [[fleet.cluster.pk]] * 3
    fleet.observer.apply([event(node(name), deleted=False) for name in "bc"], behind=True)
    assert due() == [[]] * 3
    let_time_pass()
    assert due() == [[fleet.cluster.pk]] * 3


def test_checks_wait_for_a_burst_of_bindings_in_their_cluster_but_not_for_long(fleet, monkeypatch):
    monkeypatch.setattr(node_cache, "_caches", defaultdict(node_cache._Cache))
    monkeypatch.setattr(node_cache, "BURST_SECONDS", 3600)
    ours = fleet.cluster.pk

    def due_after_a_burst_in(cluster_id):
        for _ in range(node_cache.BURST_BINDINGS):
            node_cache.note_binding(cluster_id)
        return due()

    assert due_after_a_burst_in(ours + 1) == [[ours]] * 3
    assert due_after_a_burst_in(ours) == [[]] * 3
    let_time_pass()
    assert due_after_a_burst_in(ours) == [[ours]] * 3
