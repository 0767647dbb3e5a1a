from datetime import timedelta

import pytest
from django.db.models import F

from devices.access import SYSTEM
from devices.clusters.queries import CLUSTERS
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.nodes import NODES
from devices.fleet.queries.slots import SLOTS
from devices.inventory.events import Heard, Kind, SourceState
from devices.models import SyncSource
from devices.overview.queries.totals import overview
from tests.support.fleet import GPU

LAPSES = {
    "unreachable": lambda fleet: fleet.disconnect(),
    "pods forbidden": lambda fleet: fleet.apply(Heard(Kind.PODS, SourceState.FORBIDDEN)),
    "sync has died": lambda _: SyncSource.objects.update(
        heard_at=F("heard_at") - timedelta(hours=1)
    ),
    "silent agent": lambda fleet: fleet.silence("gpu-a"),
}


@pytest.mark.parametrize("lapse", LAPSES)
def test_the_last_state_is_kept_and_dated_but_nothing_is_free(busy, lapse):
    LAPSES[lapse](busy)

    slots = list(SLOTS.each(SYSTEM, {"resource": GPU}))
    node = NODES.only(SYSTEM, {"name": "gpu-a"})
    device = DEVICES.only(SYSTEM, {"name": "gpu-1"})
    (total,) = (total for total in overview(SYSTEM).resources if total.resource == GPU)

    assert [slot.state for slot in slots] == ["held", "unknown", "held", "unknown"]
    assert slots[0].holders[0].pod == "train"
    assert all(row.stale and row.last_seen for row in (*slots, node, device))
    assert not SLOTS.page(SYSTEM, {"resource": GPU, "state": "free"}).results
    counts = node.resources[GPU]
    assert (counts.held, counts.free, counts.largest_request) == (2, None, None)
    assert [numa.resources[GPU].free for numa in node.numa_nodes] == [None, None]
    assert (device.free, total.free, total.unknown, total.held) == (None, None, 2, 2)


def test_lapsed_instances_affect_only_akri(busy):
    busy.apply(Heard(Kind.INSTANCES, SourceState.FORBIDDEN, "It needs `list instances`."))

    assert [slot.name for slot in SLOTS.each(SYSTEM, {"state": "free"})] == ["gpu-1", "gpu-3"]
    assert NODES.only(SYSTEM, {"name": "edge"}).resources["akri.sh/ipcam-d00r"].free is None
    cluster = CLUSTERS.get(SYSTEM, "lab")
    assert not cluster.stale
    assert [source.kind for source in cluster.sources if not source.current] == ["instances"]


def test_a_cluster_is_synced_once_every_source_is_stored(fleet):
    assert CLUSTERS.get(SYSTEM, "lab").synced

    SyncSource.objects.filter(kind=Kind.INSTANCES).update(state=SourceState.ABSENT, listed_at=None)

    assert not CLUSTERS.get(SYSTEM, "lab").synced
