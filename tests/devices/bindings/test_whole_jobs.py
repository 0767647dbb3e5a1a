"""A binding's workload may be one part of a larger job."""

from devices.bindings.queries.choices import pods_of
from devices.bindings.rules.intent import Target
from tests.support.fleet import pod


def test_a_stateful_set_of_a_leader_worker_set_has_its_own_pods(fleet):
    for name in ("serve-0", "serve-0-1"):
        made = pod(name, owner=("StatefulSet", name.rpartition("-")[0]))
        made["metadata"]["labels"] = {"leaderworkerset.sigs.k8s.io/name": "serve"}
        fleet.put(made)
    pods = pods_of(fleet.cluster.pk, "default", Target("StatefulSet", "serve"))
    assert [each.name for each in pods] == ["serve-0"]
