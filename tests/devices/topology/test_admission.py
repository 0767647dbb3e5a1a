"""What the recordings cannot show: other releases, missing facts, other handlers, and chains."""

import pytest

from devices import topology
from devices.inventory.report import Grant, MemoryBlock
from devices.topology import ADMITTED, REFUSED, UNCERTAIN, UNKNOWN
from tests.support.cases import (
    GPU,
    NIC,
    admission,
    idle_node,
    pod,
    read_manifest,
    recorded,
    snapshot,
)

PINNED = {"cpu": 2, "memory": "1Gi"}
STATIC_MEMORY = {
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
}


def explained(node, manifest):
    return topology.explain(admission(node, manifest))


def tagged(tag):
    return [case for case in recorded("stories") if tag in case["tags"]]


def test_from_1_36_device_hints_cover_only_the_nodes_that_host_the_device():
    node = idle_node("best-effort", devices={GPU: [0, 1], NIC: [0, 1]})
    node["pods"] = [pod({"cpu": 8, "memory": "1Gi", "nic": 1}, name="fills-node-1")]

    def affinity(version):
        verdict = explained(node | {"kubelet_version": version}, pod(PINNED | {"gpu": 1}))
        return verdict.containers[0].affinity

    assert (affinity("v1.34.2"), affinity("v1.36.0-gke.1")) == ((0,), (1,))


@pytest.mark.parametrize(("version", "cpus"), [("v1.33.1", (1, 2)), ("v1.34.0", ())])
def test_from_1_34_a_pod_with_its_own_resources_is_not_pinned(version, cpus):
    manifest = pod(PINNED, resources={"limits": PINNED})
    assert (
        explained(idle_node() | {"kubelet_version": version}, manifest).containers[0].cpu_ids
        == cpus
    )


@pytest.mark.parametrize(("version", "verdict"), [("v1.31.0", ADMITTED), ("v1.32.0", REFUSED)])
def test_from_1_32_memory_groups_are_checked_at_allocation(version, verdict):
    node = idle_node("best-effort", **STATIC_MEMORY) | {"kubelet_version": version}
    node["pods"] = [pod(PINNED, name="alone-on-node-0")]
    assert admission(node, pod({"cpu": 12, "memory": "40Gi"})).verdict == verdict


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"kubelet": None}, "settings"),
        ({"kubelet": {"cpuManagerPolicyOptions": {"new-option": "true"}}}, "new-option"),
        ({"kubelet": {"topologyManagerPolicyOptions": {"nearest": "true"}}}, "nearest"),
        ({"kubelet": {"topologyManagerPolicy": "strictest"}}, "strictest"),
        ({"kubelet": {"cpuManagerPolicy": "static"}}, "reserved CPUs"),
        ({"kubelet_version": "v1.23.4"}, "v1.23.4"),
        ({"kubelet_version": "v2.0.0"}, "v2.0.0"),
        ({"cpus": None}, "CPUs"),
        ({"numa_nodes": [{"id": 0}]}, "NUMA node 1"),
        ({"allocatable": None}, "allocatable"),
        ({"allocatable_resources": None}, "allocatable resources"),
        ({"pods": None}, "pods"),
        ({"pod_resources": "garbled"}, "pod resources"),
        ({"problems": [{"source": "size", "message": "Left out."}]}, NIC),
    ],
)
def test_a_missing_fact_or_unknown_option_gives_unknown_and_is_named(change, named):
    verdict = explained(idle_node() | change, pod(PINNED | {"nic": 1}))
    assert (verdict.verdict, verdict.reason) == (UNKNOWN, "")
    assert named in verdict.summary


def test_without_checkpoints_a_verdict_is_right_or_unknown():
    verdicts = []
    for case in list(recorded("further"))[::3]:
        whole = topology.explain(admission(case["node"], case["pod"]), remedies=False)
        part = admission(case["node"] | {"checkpoints": None}, case["pod"])
        verdicts.append(part.verdict)
        if part.verdict != UNKNOWN:
            assert topology.explain(part, remedies=False).containers == whole.containers, case["id"]
            assert part.verdict == whole.verdict, case["id"]
    assert set(verdicts) >= {ADMITTED, REFUSED, UNKNOWN}


@pytest.mark.parametrize("counted", [True, False])
def test_unhealthy_devices_that_were_never_seen_give_unknown_only_where_they_matter(counted):
    (case,) = (each for each in tagged("unhealthy-decides") if not each["outcome"]["admitted"])
    node = case["node"]
    hidden = len(node.pop("unhealthy_devices")[GPU])
    if counted:
        node["capacity"] = {GPU: int(node["allocatable"][GPU]) + hidden}

    assert admission(node, case["pod"]).verdict == UNKNOWN
    assert admission(node, pod({"gpu": 1})).verdict == ADMITTED
    assert topology.largest_request(snapshot(node), GPU) is None


def test_pods_that_are_bound_but_not_reported_count_once_in_order():
    node = idle_node()
    node["pods"] = [pod({"gpu": 3}, name=name) for name in ("first", "second", "refused")]

    waiting = snapshot(node)

    assert [(tenant.name, tenant.assumed) for tenant in waiting.tenants] == [
        ("first", True),
        ("second", True),
    ]
    assert topology.largest_request(waiting, GPU) == 1
    granted = {"resource_name": GPU, "device_ids": ["gpu-0-0", "gpu-0-1", "gpu-0-2"]}
    node["pod_resources"] = [
        {
            "namespace": "default",
            "name": "first",
            "containers": [{"name": "app-0", "devices": [granted]}],
        }
    ]
    half_reported = snapshot(node)
    assert [tenant.assumed for tenant in half_reported.tenants] == [False, True]
    assert half_reported.kubelet.stock(GPU).settled() == waiting.kubelet.stock(GPU).settled()


def test_a_running_pod_that_the_report_has_no_room_for_makes_the_node_unknown():
    node = idle_node()
    node["pods"] = [pod({"gpu": 5}, name="big") | {"status": {"phase": "Running"}}]
    assert admission(node, pod({"gpu": 1})).verdict == UNKNOWN


def test_one_pods_random_draw_makes_the_next_uncertain_but_not_one_that_fits_either_way():
    after = admission(idle_node("restricted"), pod({"gpu": 6})).after

    def verdict(gpus):
        return topology.admit(after, read_manifest(pod({"gpu": gpus})).pod).verdict

    assert [verdict(n) for n in (1, 2, 3)] == [ADMITTED, UNCERTAIN, REFUSED]
    assert topology.largest_request(after, GPU) == 1


def test_too_many_possible_draws_give_uncertain_unless_only_totals_count():
    manifest = pod({"gpu": 60}, {"gpu": 1})
    shape = {"numa": 8, "devices": {GPU: [20] * 8}}
    node = idle_node("best-effort", **shape)
    node["pods"] = [pod({"gpu": 81}, name="spread-out")]

    assert admission(node, manifest).verdict == ADMITTED
    node["kubelet"]["topologyManagerPolicy"] = "restricted"
    node["pods"] = [pod({"gpu": 141}, name="spread-out")]
    assert admission(node, pod({"gpu": 1})).verdict == UNCERTAIN


def test_equal_nodes_have_equal_keys_whatever_their_names():
    one, other = snapshot(idle_node()), snapshot(idle_node() | {"name": "gpu-b"})
    busier = topology.admit(other, read_manifest(pod({"gpu": 1})).pod).after
    assert len({one.key, other.key, busier.key}) == 2


def test_sixteen_numa_nodes_work_and_a_pod_that_would_stall_the_kubelet_is_warned_of():
    devices = {GPU: [1] * 16, NIC: [0] * 15 + [1]}
    node = idle_node("best-effort", numa=16, devices=devices, **STATIC_MEMORY)

    aligned = explained(node, pod(PINNED | {"gpu": 1, "nic": 1}))
    spilling = explained(node, pod(PINNED | {"gpu": 3, "nic": 1}))

    assert (aligned.containers[0].affinity, aligned.containers[0].preferred) == ((15,), True)
    assert (spilling.containers[0].affinity, spilling.containers[0].preferred) == ((0, 1, 2), False)
    assert "stall" in aligned.warnings[0]


def test_three_aligned_resources_on_eight_numa_nodes_draw_no_warning_but_four_do():
    node = idle_node("restricted", numa=8, devices={GPU: [1] * 8, NIC: [1] * 8}, **STATIC_MEMORY)
    assert explained(node, pod(PINNED | {"gpu": 1})).warnings == ()
    assert "about 41 minutes" in explained(node, pod(PINNED | {"gpu": 1, "nic": 1})).warnings[0]


def test_sparse_numa_ids_are_kept():
    node = idle_node(devices={GPU: [0, 2]})
    node["numa_nodes"][1]["id"] = 8
    for cpu in node["cpus"]:
        cpu["numa_node"] *= 8
    node["allocatable_resources"]["devices"][1]["topology"]["nodes"] = [{"ID": "8"}]
    assert explained(node, pod(PINNED | {"gpu": 1})).containers[0].affinity == (8,)


PORT = [{"containerPort": 80, "hostPort": 80}]
DRAINING = {"taints": [{"key": "retired", "effect": "NoExecute"}]}
MEMORY_PRESSURE = {"conditions": [{"type": "MemoryPressure", "status": "True"}]}


@pytest.mark.parametrize(
    ("facts", "limits", "spec", "reason"),
    [
        ({"labels": {"pool": "a"}}, {}, {"nodeSelector": {"pool": "b"}}, "NodeAffinity"),
        ({}, {}, {"nodeSelector": {"pool": "b"}}, ""),
        (DRAINING, {}, {}, "TaintToleration"),
        (DRAINING, {}, {"tolerations": [{"operator": "Exists"}]}, ""),
        ({"taints": [{"key": "gpu", "effect": "NoSchedule"}]}, {}, {}, ""),
        (MEMORY_PRESSURE, {}, {}, "Evicted"),
        (MEMORY_PRESSURE, PINNED, {}, ""),
        (MEMORY_PRESSURE, {}, {"priorityClassName": "system-node-critical"}, ""),
        ({}, {}, {"os": {"name": "windows"}}, "PodOSNotSupported"),
        ({}, {"cpu": "14500m"}, {"overhead": {"cpu": "501m"}}, "OutOfcpu"),
        ({}, {"hugepages-2Mi": "2Mi", "cpu": "1m"}, {}, "OutOfhugepages-2Mi"),
        ({}, {"example.com/absent": 1}, {}, ""),
    ],
)
def test_the_other_handlers(facts, limits, spec, reason):
    verdict = explained(idle_node() | facts, pod(limits, **spec))
    assert (verdict.verdict, verdict.reason) == (REFUSED if reason else ADMITTED, reason)


def test_a_host_port_can_be_taken_once():
    manifest = pod({})
    manifest["spec"]["containers"][0]["ports"] = PORT
    first = admission(idle_node(), manifest)
    assert (first.verdict, topology.admit(first.after, first.pod).reason) == (ADMITTED, "NodePorts")


@pytest.mark.parametrize(
    ("grants", "misaligned"),
    [
        ([Grant("a", (1, 2), {GPU: ("gpu-0-0",)})], False),
        ([Grant("a", (1, 2), {GPU: ("gpu-1-0",)})], True),
        ([Grant("a", (1, 9), {GPU: ("gpu-1-0",)})], True),
        ([Grant("a", (1, 9), {GPU: ("gpu-0-0", "gpu-1-0")})], False),
        ([Grant("a", (1,), memory=(MemoryBlock("memory", 1, (1,)),))], True),
        ([Grant("a", (1,), {GPU: ("gpu-0-0",)}), Grant("b", (9,), {GPU: ("gpu-1-0",)})], False),
    ],
)
def test_a_pod_is_misaligned_if_one_containers_resources_lie_apart(grants, misaligned):
    assert topology.Locator(snapshot(idle_node()).report).misaligned(grants) is misaligned
