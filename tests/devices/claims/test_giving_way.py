from collections import defaultdict

from django.db.models import F
from django.utils import timezone

from devices.claims.queries import node_cache
from devices.claims.queries.giving_way import GIVES_WAY_FOR
from devices.health.services import checks
from devices.models import NodeHealth, ReconcileRequest, WaitCheck
from devices.repairs.services import rounds
from devices.waiting import services as waits
from tests.support.fleet import Fleet, node, pod
from tests.support.waiting import unschedulable


def test_checks_wait_for_a_burst_of_bindings_in_their_cluster_but_not_for_long(db, monkeypatch):
    monkeypatch.setattr(node_cache, "_caches", defaultdict(node_cache._Cache))
    monkeypatch.setattr(node_cache, "BURST_SECONDS", 3600)
    fleet = Fleet()
    fleet.put(node("gpu-a"), unschedulable(pod("late", gpus=1)))
    ours = fleet.cluster.pk
    WaitCheck.objects.create(cluster_id=ours, due_at=timezone.now())
    ReconcileRequest.objects.update(due_at=timezone.now())

    def due_after_a_burst_in(cluster_id):
        for _ in range(node_cache.BURST_BINDINGS):
            node_cache.note_binding(cluster_id)
        return [checks.due_clusters(), rounds.due_clusters(), waits.clusters_due()]

    assert due_after_a_burst_in(ours + 1) == [[ours]] * 3
    assert due_after_a_burst_in(ours) == [[]] * 3
    for queue in (NodeHealth, ReconcileRequest, WaitCheck):
        queue.objects.update(due_at=F("due_at") - GIVES_WAY_FOR)
    assert due_after_a_burst_in(ours) == [[ours]] * 3
