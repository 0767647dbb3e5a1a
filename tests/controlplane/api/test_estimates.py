"""Nodes without an agent, seen through their NodeResourceTopology."""

import pytest

from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Role
from tests.support.fleet import GPU, node, pod
from tests.support.site import make_user

SINGLE = {"topologyPolicies": ["SingleNUMANodeContainerLevel"]}


def zone(number, supplies):
    fields = ("name", "capacity", "allocatable", "available")
    resources = [dict(zip(fields, (name, *s), strict=True)) for name, s in supplies.items()]
    return {"name": f"node-{number}", "type": "Node", "resources": resources}


def exported(*zones, policy=SINGLE):
    zones = zones or [zone(n, {"cpu": (8, 7, 7), GPU: ("4", "4", "3")}) for n in range(2)]
    return {"kind": "NodeResourceTopology", "metadata": {"name": "a"}, "zones": zones} | policy


def stated(policy, scope="container"):
    named = {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
    return {"attributes": [{"name": name, "value": value} for name, value in named.items()]}


@pytest.fixture
def bare(fleet):
    fleet.put(node("a", resources={GPU: 8}), exported())
    return fleet


def verdict(api, manifest):
    return api.post("admissions/", {"cluster": "lab", "node": "a", "pod": manifest}).json()


def test_counts_are_shown_by_numa_node_until_the_exporters_object_goes(api, bare, client):
    (shown,) = api.results("nodes/")
    assert (shown["estimated"], shown["topology_policy"]) == (True, "single-numa-node")
    assert shown["numa_nodes"][1]["resources"] == {
        GPU: {"total": 4, "healthy": 4, "held": 1, "free": 3},
        "pinned-cpus": {"total": 8, "healthy": 7, "held": 0, "free": 7},
    }
    client.force_login(make_user("ada", Role.VIEWER))
    assert client.get("/nodes/lab/a/").text.count("<b>3</b> free of 4") == 2

    bare.delete(exported())
    (shown,) = api.results("nodes/")
    assert (shown["estimated"], shown["numa_nodes"]) == (False, [])


def test_verdicts_are_marked_as_estimates_and_name_no_cpu(api, bare):
    fits = verdict(api, pod("p", gpus=3, limits={"cpu": 4, "memory": "1Gi"}))
    assert (fits["verdict"], fits["estimate"]) == ("admitted", True)
    assert (fits["containers"][0]["affinity"], fits["containers"][0]["cpu_ids"]) == ([0], [])

    split = verdict(api, pod("p", gpus=4))
    assert (split["reason"], split["outlook"]) == ("TopologyAffinityError", "not_now")
    assert split["summary"].startswith("Estimate: app needs 4 example.com/gpu on one NUMA node")
    assert verdict(api, pod("p", gpus=5))["outlook"] == "never"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (stated("single-numa-node"), "admitted"),
        (stated("single-numa-node", "pod") | SINGLE, "refused"),
        ({"topologyPolicies": ["RestrictedPodLevel"]}, "refused"),
        (stated("best-effort", "pod"), "admitted"),
        (stated("strange"), "unknown"),
        ({}, "unknown"),
    ],
)
def test_the_stated_policy_and_scope_decide(api, bare, policy, expected):
    bare.put(exported(policy=policy))
    containers = [{"name": name, "resources": {"limits": {GPU: 2}}} for name in "ab"]
    assert verdict(api, pod("p", containers=containers))["verdict"] == expected


def test_pinned_memory_counts(api, bare):
    memory = [zone(n, {"cpu": (8, 7, 7), "memory": ("64Gi", "60Gi", f"{8 + n}Gi")}) for n in (0, 1)]
    bare.put(exported(*memory))
    judged = verdict(api, pod("p", limits={"cpu": 2, "memory": "9Gi"}))
    assert judged["containers"][0]["affinity"] == [1]


def test_a_pod_that_the_exporter_has_not_counted_yet_counts_once(api, bare):
    bare.run(pod("counted", gpus=2), "a")
    assert verdict(api, pod("p", gpus=3))["containers"][0]["affinity"] == [0]
    bare.run(pod("newer", gpus=2), "a")
    assert verdict(api, pod("p", gpus=3))["containers"][0]["affinity"] == [1]


def test_the_agent_comes_first(api, bare):
    bare.add_node("a")
    assert not api.results("nodes/")[0]["estimated"]
    assert not verdict(api, pod("p", gpus=1))["estimate"]


def test_counts_that_are_no_longer_watched_are_not_free(api, bare):
    bare.apply(Heard(Kind.TOPOLOGIES, SourceState.FORBIDDEN))
    assert api.results("nodes/")[0]["numa_nodes"][0]["resources"][GPU]["free"] is None
    assert verdict(api, pod("p", gpus=1))["verdict"] == "unknown"


@pytest.mark.parametrize(
    "bad", [("x", 1, 1), (4, 2, 3), (4, 4, -1), ("9E", "9E", 0), (None, [], {})]
)
def test_a_senseless_count_spoils_only_itself(api, bare, bad):
    socket = {"name": "socket-1", "type": "Socket"}
    bare.put(exported(zone(0, {GPU: bad, "example.com/vf": ("1k", "1k", 999)}), socket))

    (numa,) = api.results("nodes/")[0]["numa_nodes"]
    assert {name: counts["total"] for name, counts in numa["resources"].items()} == {
        "example.com/vf": 1000
    }
    assert GPU in api.results("problems/")[0]["message"]
    assert "make no sense" in verdict(api, pod("p", gpus=1))["summary"]


def test_a_huge_count_is_shown_but_not_judged(api, bare):
    bare.put(exported(zone(0, {GPU: ("1G", "1G", "1G"), "cpu": ("1T", "1T", 1)})))
    assert api.results("nodes/")[0]["numa_nodes"][0]["resources"][GPU]["free"] == 10**9
    assert "limit of 20,000" in verdict(api, pod("p", gpus=1))["summary"]
