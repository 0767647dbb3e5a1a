import msgspec
import pytest

from devices import topology
from tests.support.cases import GPU, NIC, admission, idle_node, pod, recorded


def explained(node, manifest):
    return topology.explain(admission(node, manifest))


@pytest.fixture
def stranded():
    node = idle_node()
    node["pods"] = [
        pod({"gpu": 3}, name="ours"),
        pod({"gpu": 2}, name="theirs", namespace="rivals"),
    ]
    return node


def test_a_refusal_says_what_was_asked_what_is_free_and_what_would_help(stranded):
    verdict = explained(stranded, pod({"gpu": 3}))

    assert verdict.summary == (
        "app-0 needs 3 example.com/gpu on one NUMA node; node 0 has 1 free, node 1 has 2."
    )
    assert verdict.advice == (
        "Not now. To have it admitted, move rivals/theirs, ask for 2 example.com/gpu in app-0 "
        "or give the kubelet the policy best-effort."
    )
    (need,) = verdict.needs
    assert [(row.numa_nodes, row.total, row.free) for row in need.supply] == [
        ((0,), 4, 1),
        ((1,), 4, 2),
    ]
    assert [(each.pod.name, each.holds, each.numa_nodes) for each in verdict.in_the_way] == [
        ("ours", {GPU: 3}, (0,)),
        ("theirs", {GPU: 2}, (1,)),
    ]


def test_masking_leaves_no_trace_of_other_namespaces(stranded):
    masked = explained(stranded, pod({"gpu": 3})).masked("default".__eq__)

    shown = msgspec.json.encode(masked).decode()
    assert "ours" in shown
    assert "theirs" not in shown
    assert "rivals" not in shown
    assert "move a pod in another namespace" in masked.advice


def test_what_the_idle_machine_would_refuse_is_never(stranded):
    verdict = explained(stranded, pod({"gpu": 5}))
    assert verdict.outlook == "never"
    assert "move" not in {remedy.kind for remedy in verdict.remedies}


def test_only_the_resources_that_clash_are_blamed():
    node = idle_node(devices={GPU: [2, 0], NIC: [0, 2]})
    verdict = explained(node, pod({"gpu": 1, "nic": 1, "cpu": 2, "memory": "1Gi"}))
    assert [need.resource for need in verdict.needs if need.blocking] == [GPU, NIC]


def test_restricted_is_explained_by_its_unequal_widths():
    verdict = explained(idle_node("restricted"), pod({"gpu": 1, "cpu": 12, "memory": "1Gi"}))
    assert "1 example.com/gpu on one NUMA node and 12 CPUs on 2 NUMA nodes" in verdict.summary


def test_an_init_container_that_ties_its_pod_is_named_and_pod_scope_is_offered():
    (case,) = (
        each
        for each in recorded("stories")
        if each["id"].startswith("init-tie") and not each["outcome"]["admitted"]
    )
    verdict = explained(case["node"], case["pod"])
    assert verdict.summary.endswith("an init container ties it to node 0.")
    assert ("scope", "pod") in [(remedy.kind, remedy.value) for remedy in verdict.remedies]


def test_a_daemonsets_pod_is_not_offered_for_moving(stranded):
    owner = {"kind": "DaemonSet", "name": "probe", "controller": True}
    stranded["pods"][1]["metadata"]["ownerReferences"] = [owner]
    assert explained(stranded, pod({"gpu": 3})).remedies[0].summary == "move default/ours"


def test_among_many_pods_the_emptiest_numa_node_is_cleared():
    node = idle_node(numa=4, devices={GPU: [8] * 4})
    node["pods"] = [pod({"gpu": 1}, name=f"small-{n:02}") for n in range(29)]
    for n in range(29):
        devices = [{"resource_name": GPU, "device_ids": [f"gpu-{n // 8}-{n % 8}"]}]
        listed = {"name": f"small-{n:02}", "containers": [{"name": "app-0", "devices": devices}]}
        node["pod_resources"].append(listed | {"namespace": "default"})

    move = explained(node, pod({"gpu": 8})).remedies[0]

    assert [each.name for each in move.pods] == [f"small-{n}" for n in range(24, 29)]
