"""Nobody is evicted for a pod that our filter would then refuse; and nodes that it spares."""

import msgspec
import pytest

from controlplane.hooks import extender
from devices.errors import Invalid
from tests.support.claims import candidates, filtered, hold
from tests.support.fleet import GPU, pod
from tests.support.simulations import simulate


@pytest.fixture
def full(fleet):
    """By node, the pods that hold its GPUs: 0 and 1 on one NUMA node, 2 and 3 on the other."""
    for name in "ab":
        fleet.add_node(name)
    return {name: [hold(fleet, name, gpu) for gpu in range(4)] for name in "ab"}


def preempt(fleet, manifest, **victims):
    named = {
        node: {"Pods": [{"UID": each["metadata"]["uid"]} for each in pods], "NumPDBViolations": 1}
        for node, pods in victims.items()
    }
    body = {"Pod": manifest, "NodeNameToVictims": None, "NodeNameToMetaVictims": named}
    kept = extender.preempt(fleet.cluster, msgspec.json.encode(body))["NodeNameToMetaVictims"]
    assert kept.items() <= named.items()
    return sorted(kept)


def test_only_nodes_that_would_then_admit_the_pod_stay_candidates(fleet, full):
    apart, together = full["a"][1:3], full["b"][2:]
    assert preempt(fleet, pod("urgent", gpus=2), a=apart, b=together, new=apart) == ["b", "new"]

    fleet.silence("a")
    assert preempt(fleet, pod("urgent", gpus=2), a=apart) == ["a"]


def test_whole_victims_are_answered_by_uid(fleet, full):
    victims = {"a": {"Pods": full["a"][1:3]}, "b": {"Pods": full["b"][:2]}}
    body = msgspec.json.encode({"Pod": pod("urgent", gpus=2), "NodeNameToVictims": victims})
    uids = [{"UID": each["metadata"]["uid"]} for each in full["b"][:2]]
    assert extender.preempt(fleet.cluster, body) == {
        "NodeNameToMetaVictims": {"b": {"Pods": uids, "NumPDBViolations": 0}}
    }
    with pytest.raises(Invalid, match="not a scheduler's request"):
        extender.preempt(fleet.cluster, b'{"NodeNameToVictims": []}')


def test_no_more_are_evicted_while_the_nominated_node_has_yet_to_report_its_room(fleet, full):
    urgent = pod("urgent", gpus=2)
    urgent["status"]["nominatedNodeName"] = "a"
    fleet.delete(*full["a"][:2])
    assert filtered(fleet, urgent, "a")["NodeNames"] == []
    assert preempt(fleet, urgent, b=full["b"][:2]) == []

    for victim in full["a"][:2]:
        fleet.end(victim)
    hold(fleet, "a", 0, name="came-first")
    assert preempt(fleet, urgent, b=full["b"][:2]) == ["b"]


@pytest.mark.parametrize(("version", "passed"), [("v1.37.0", ["b"]), ("v1.40.0", ["a", "b"])])
def test_a_release_newer_than_we_know_is_ranked_last_but_not_dropped(fleet, version, passed):
    for name in "ab":
        node = fleet.add_node(name)
        node["status"]["nodeInfo"]["kubeletVersion"] = version
        fleet.put(node)
    hold(fleet, "a", 0), hold(fleet, "a", 2)

    assert filtered(fleet, pod("pair", gpus=2), "a", "b")["NodeNames"] == passed
    ranks = extender.prioritize(fleet.cluster, candidates(pod("pair", gpus=2), "a", "b"))
    assert [each["Score"] for each in ranks] == [0, 10]


def test_a_node_that_the_pod_would_hang_is_dropped(fleet):
    options = {"full-pcpus-only": "true", "distribute-cpus-across-numa": "true"}
    settings = {"topologyManagerPolicy": "none", "cpuManagerPolicyOptions": options}
    fleet.add_node("a", cpus=32, numa_nodes=4, **settings)
    report = fleet.reports["a"]
    report["cpus"] = [cpu | {"core": cpu["id"] // 2} for cpu in report["cpus"]]
    report["allocatableCpus"] = [cpu for cpu in range(32) if cpu % 8]
    fleet.publish("a")

    def objection(cpus):
        wanted = pod("wide", limits={"cpu": cpus, "memory": "1Gi"})
        return filtered(fleet, wanted, "a")["FailedNodes"].get("a", "")

    assert ("would hang the kubelet" in objection(22), objection(24)) == (True, "")

    fleet.put(pod("came-anyway", limits={"cpu": 22, "memory": "1Gi"}, node="a"))
    assert objection(2).startswith("The kubelet is stuck admitting an earlier pod")


def test_a_node_that_the_pod_would_stall_for_long_is_dropped_and_does_not_fit(fleet, api):
    names = [GPU, "example.com/nic", "example.com/fpga"]
    devices = {name: {f"id-{n}": n for n in range(8)} for name in names}
    fleet.add_node("a", devices, cpus=32, numa_nodes=8, topologyManagerPolicy="restricted")

    def asking(count):
        return pod("wide", limits={"cpu": 2, "memory": "1Gi"} | dict.fromkeys(names[:count], 1))

    assert filtered(fleet, asking(2), "a")["NodeNames"] == ["a"]
    assert "would stall the kubelet" in filtered(fleet, asking(3), "a")["FailedNodes"]["a"]
    (outcome,) = simulate(api, "fit", pod=asking(3))["nodes"]
    assert (outcome["verdict"], "would stall" in outcome["summary"]) == ("refused", True)
