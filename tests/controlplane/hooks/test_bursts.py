"""While it binds in a burst, the extender filters by a view that may be a moment old."""

from types import SimpleNamespace

import msgspec

from controlplane.hooks import extender
from controlplane.writes import placements
from devices.claims.queries import node_cache
from tests.support.claims import filtered, hold
from tests.support.fleet import Fleet, pod


def test_a_burst_in_one_cluster_leaves_the_view_of_another_current(db, monkeypatch):
    monkeypatch.setattr(node_cache, "_caches", type(node_cache._caches)(node_cache._Cache))
    monkeypatch.setattr(node_cache, "time", SimpleNamespace(monotonic=lambda: 100.0))
    monkeypatch.setattr(placements, "bind", lambda *_: None)
    busy, calm, pair = Fleet("busy"), Fleet("calm"), pod("pair", gpus=2)
    for fleet in (busy, calm):
        fleet.add_node("a")
        assert filtered(fleet, pair, "a")["NodeNames"] == ["a"]
        hold(fleet, "a", 0, 2)

    binding = msgspec.json.encode({"PodName": "one", "PodNamespace": "default", "Node": "a"})
    for _ in range(node_cache.BURST_BINDINGS):
        extender.bind(busy.cluster, binding)

    assert filtered(busy, pair, "a")["NodeNames"] == ["a"]
    assert filtered(calm, pair, "a")["NodeNames"] == []
