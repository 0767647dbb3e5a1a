"""DRA's objects, from the Observer to the API."""

from datetime import timedelta

import pytest
from django.utils import timezone

from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Outdated, Pool, ResourceClaim, ResourceSlice, Role
from tests.devices.repairs.rig import reconcile
from tests.support import dra
from tests.support.claims import bound, filtered
from tests.support.dra import DRIVER, allocated, claim, device, give, resource_slice, result
from tests.support.fleet import GPU, node, pod

NIC = "nic.example.com"
ROOT = "resource.kubernetes.io/pcieRoot"


@pytest.fixture
def gpus(fleet):
    """Four GPUs on n1, which has no agent."""
    fleet.put(node("n1"))
    return fleet.put(resource_slice("n1", dra.gpus("n1")))


def states(api, **filters):
    return {slot["name"]: slot["state"] for slot in api.results("slots/", **filters)}


def one(api, path, **filters):
    (found,) = api.results(path, **filters)
    return found


def counts(of):
    return of["total"], of["held"], of["free"]


def totals(api):
    return {each["resource"]: counts(each) for each in api.get("overview/").json()["resources"]}


def kinds(api):
    return sorted((each["kind"], each["subject"]) for each in api.results("findings/"))


def let_settle(fleet):
    past = timezone.now() - timedelta(minutes=1)
    Pool.objects.exclude(missing_since=None).update(missing_since=past)
    Outdated.objects.update(since=past)
    fleet.apply()


def test_a_holder_shows_everywhere_until_its_claim_is_deallocated(fleet, gpus, api):
    _, held = give(fleet, "train", result("n1", "gpu-2"))

    slot = one(api, "slots/", state="held")
    holder = {key: slot["holders"][0][key] for key in ("node", "pod", "container", "claim")}
    assert (slot["name"], slot["numa_nodes"], slot["source"]) == ("gpu-2", [1], "dra")
    assert holder == {"node": "n1", "pod": "train", "container": "app", "claim": "train"}
    host = one(api, "nodes/")
    assert counts(host["resources"][DRIVER]) == totals(api)[DRIVER] == (4, 1, 3)
    assert [counts(z["resources"][DRIVER]) for z in host["numa_nodes"]] == [(2, 0, 2), (2, 1, 1)]
    assert not host["estimated"] and host["numa_nodes"][0]["cpus"] is None
    assert one(api, "pods/", resource=DRIVER)["devices"] == {DRIVER: ["gpu-2"]}

    fleet.put(held | {"status": {}})
    assert set(states(api).values()) == {"free"}
    assert one(api, "nodes/")["resources"][DRIVER]["free"] == 4
    assert one(api, "pods/")["devices"] == {}
    assert one(api, "holdings/", slot=slot["id"])["until"]


def test_a_slice_is_listed_and_counted_without_its_node(fleet, api):
    whole = fleet.put(resource_slice("rack/7", dra.gpus("x", 2), nodeName="absent"))
    assert [each["nodes"] for each in api.results("devices/")] == [["absent"]] * 2
    assert totals(api) == {DRIVER: (2, 0, 2)}

    fleet.put(node("absent"))
    assert one(api, "nodes/")["resources"][DRIVER]["total"] == 2
    fleet.delete(whole)
    assert (states(api), totals(api), one(api, "nodes/")["resources"]) == ({}, {}, {})


def test_only_the_newest_generation_counts_and_a_lasting_gap_is_a_finding(fleet, gpus, api):
    give(fleet, "train", result("n1", "gpu-3"))
    fleet.put(resource_slice("n1", [device("gpu-0")], generation=2, of=2))
    assert kinds(api) == []
    assert states(api) == {"gpu-0": "unknown", "gpu-3": "held"}  # The scheduler may skip the pool.

    let_settle(fleet)
    assert kinds(api) == [("incomplete_pool", f"{DRIVER}/n1")]
    fleet.put(resource_slice("n1", [device("gpu-3")], generation=2, of=2, part=1))
    assert (kinds(api), states(api)["gpu-0"]) == ([], "free")


def test_a_device_that_a_taint_rule_selects_is_not_free(fleet, gpus, api):
    spec = {"deviceSelector": {"device": "gpu-1"}, "taint": {"key": "xid", "effect": "NoSchedule"}}
    rule = fleet.put({"kind": "DeviceTaintRule", "metadata": {"name": "r"}, "spec": spec})
    assert [name for name, state in states(api).items() if state != "free"] == ["gpu-1"]

    fleet.delete(rule)
    assert set(states(api).values()) == {"free"}


def test_an_allocated_device_that_vanishes_keeps_its_holder(fleet, gpus, api, api_as):
    give(fleet, "train", result("n1", "gpu-1"), namespace="ml")
    fleet.delete(gpus)
    let_settle(fleet)
    assert states(api, node="n1", pod="train") == states(api) == {"gpu-1": "unhealthy"}
    assert kinds(api) == [("vanished", "gpu-1")]
    assert kinds(api_as(Role.VIEWER, fleet.cluster, "shop")) == []

    fleet.put(gpus)
    assert (states(api)["gpu-1"], kinds(api)) == ("held", [])


@pytest.mark.parametrize(
    ("driver", "name", "state"),
    [
        ("dra.net", "dummy0", "held"),
        ("dra.net", "pci-0000-8a-00-0", "unhealthy"),
        (NIC, "dummy0", "unhealthy"),
    ],
)
def test_dranet_unlists_a_virtual_interface_while_a_pod_has_it(fleet, api, driver, name, state):
    fleet.put(node("n1"), resource_slice("n1", [device("eth9")], driver=driver))
    give(fleet, "cnf", result("n1", name, driver=driver))
    let_settle(fleet)
    assert states(api) == {"eth9": "free", name: state}
    assert (("vanished", name) in kinds(api)) == (state == "unhealthy")


def test_nothing_has_vanished_while_slices_cannot_be_read(fleet, api):
    fleet.cluster.sources.filter(kind=Kind.SLICES).update(listed_at=None, cursor="")
    give(fleet, "train", result("n1", "gpu-1"))
    let_settle(fleet)
    assert (states(api), kinds(api)) == ({"gpu-1": "held"}, [])


def test_nothing_is_free_while_claims_cannot_be_read(fleet, gpus, api):
    fleet.apply(Heard(Kind.RESOURCE_CLAIMS, SourceState.FORBIDDEN, "No."))
    host = one(api, "nodes/")
    assert set(states(api).values()) == {"unknown"}
    assert host["resources"][DRIVER]["free"] is totals(api)[DRIVER][2] is None
    assert host["numa_nodes"][0]["resources"][DRIVER]["free"] is None


def test_pods_share_a_claim_but_claims_do_not_share_a_device(fleet, gpus, api):
    pods = [dra.user(name, "both", node="n1") for name in "ab"]
    fleet.put(*pods, allocated(claim("both"), result("n1", "gpu-0"), to=pods))
    assert [each["pod"] for each in one(api, "slots/", state="held")["holders"]] == ["a", "b"]
    assert kinds(api) == []

    _, rival = give(fleet, "rival", result("n1", "gpu-0"))
    assert (states(api)["gpu-0"], kinds(api)) == ("conflict", [("double_allocation", "gpu-0")])
    fleet.delete(rival)
    assert (states(api)["gpu-0"], kinds(api)) == ("held", [])


def test_admin_access_holds_nothing_and_a_claim_without_a_pod_only_reserves(fleet, gpus, api):
    watched = [result("n1", f"gpu-{n}", adminAccess=True) for n in range(4)]
    give(fleet, "monitor", *watched, adminAccess=True, allocationMode="All")
    fleet.put(allocated(claim("kept"), result("n1", "gpu-0")))
    assert list(states(api).values()) == ["reserved", "free", "free", "free"]
    assert (totals(api)[DRIVER], kinds(api)) == ((4, 0, 3), [])


def test_other_teams_see_that_a_device_is_taken_but_no_name(fleet, gpus, api_as):
    give(fleet, "secret-plan", result("n1", "gpu-0"), namespace="ml")
    fleet.put(allocated(claim("secret-spare", namespace="ml"), result("n1", "gpu-1")))
    other = api_as(Role.VIEWER, fleet.cluster, "shop")
    assert list(states(other).values()) == ["held", "reserved", "free", "free"]
    for path in ("devices/", "holdings/", f"nodes/{one(other, 'nodes/')['id']}/"):
        assert b"secret" not in other.get(path).content


def test_shares_use_up_a_capacity(fleet, api):
    link = device("eth", capacity={"bandwidth": "1k"}, allowMultipleAllocations=True)
    fleet.put(resource_slice("n1", [link]))

    def share(name, amount):
        give(fleet, name, result("n1", "eth", shareID=name, consumedCapacity={"bandwidth": amount}))

    share("a", "400")
    assert states(api) == {"eth": "free", "eth/a": "held"}
    amounts = one(api, "devices/")["capacity"]
    assert amounts == {"bandwidth": {"stated": "1k", "total": 1000, "used": 400}}
    share("b", "0.6k")
    assert (states(api), kinds(api)) == ({"eth/a": "held", "eth/b": "held"}, [])
    share("c", "1")
    assert kinds(api) == [("double_allocation", "eth")]


def test_a_capacity_of_zero_does_not_use_a_shared_device_up(fleet, api):
    amounts = {"memory": "10Gi", "encoders": "0"}
    fleet.put(resource_slice("n1", [device("a", capacity=amounts, allowMultipleAllocations=True)]))
    share = {"memory": "4Gi", "encoders": "0"}
    give(fleet, "train", result("n1", "a", shareID="s", consumedCapacity=share))
    assert states(api) == {"a": "free", "a/s": "held"}


def test_a_partition_in_use_takes_the_whole_gpu_off_offer(fleet, api):
    def part(name, memory):
        use = {"counterSet": "gpu", "counters": {"memory": {"value": memory}}}
        return device(name, consumesCounters=[use])

    counters = [{"name": "gpu", "counters": {"memory": {"value": "40Gi"}}}]
    parts = [part("a", "20Gi"), part("b", "20Gi"), part("whole", "40Gi")]
    fleet.put(resource_slice("n1", parts, sharedCounters=counters))
    give(fleet, "train", result("n1", "a"))
    assert states(api) == {"a": "held", "b": "free", "whole": "reserved"}


def test_a_shared_device_follows_labels_and_counts_once(fleet, api):
    term = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["7"]}]}
    fleet.put(node("n1", labels={"rack": "7"}), node("n2"))
    fleet.put(resource_slice("rack", [device("fpga")], nodeSelector={"nodeSelectorTerms": [term]}))
    fleet.put(resource_slice("all", [device("key")], allNodes=True, driver=NIC))
    assert one(api, "devices/", name="fpga")["nodes"] == ["n1"]

    fleet.put(node("n2", labels={"rack": "7"}))
    assert [(d["shared"], d["nodes"]) for d in api.results("devices/")] == [
        (True, ["n1", "n2"])
    ] * 2
    train, _ = give(fleet, "train", result("rack", "fpga"), node="")
    fleet.put(train | {"spec": train["spec"] | {"nodeName": "n2"}})  # It is bound after its claim.
    assert one(api, "slots/", state="held")["holders"][0]["node"] == "n2"
    assert totals(api) == {DRIVER: (1, 1, 0), NIC: (1, 0, 1)}


@pytest.mark.parametrize("agent", [True, False])
def test_a_pod_whose_gpu_and_nic_are_apart_is_flagged(fleet, api, agent):
    fleet.add_node("n1", agent=agent)
    cards = [device("gpu-0", numa=0), device("gpu-1", {ROOT: "pci0:10"}), device("gpu-2", numa=1)]
    nics = [device(f"nic-{n}", {"dra.net/numaNode": min(n, 1)}) for n in range(4)]
    nics[0]["attributes"][ROOT] = {"string": "pci0:10"}
    fleet.put(
        resource_slice("n1", [*cards, device("gpu-3")]), resource_slice("n1", nics, driver=NIC)
    )
    pairs = {"apart": (0, 1), "by-root": (1, 2), "close": (2, 3), "unknown": (3, 0)}
    for name, (gpu, nic) in pairs.items():
        give(fleet, name, result("n1", f"gpu-{gpu}"), result("n1", f"nic-{nic}", driver=NIC))
    assert [pod["name"] for pod in api.results("pods/", misaligned="true")] == [
        "apart",
        "by-root",
    ]


def test_classes_and_attributes_find_devices(fleet, api):
    cards = [device("a", {"type": "gpu", "nvlink": True}), device("b", {"type": "mig"})]
    fleet.put(resource_slice("n1", cards))
    mig = fleet.put(dra.device_class("mig", f"device.attributes['{DRIVER}'].type == 'mig'"))
    assert states(api, resource="mig").keys() == {"b"}
    assert states(api, q="nvlink=true").keys() == {"a"}
    fleet.delete(mig)
    assert states(api, resource="mig") == {}


@pytest.mark.parametrize("gate", [True, False])
def test_the_extender_leaves_a_removed_plugins_resource_to_dra(fleet, gate):
    fleet.add_node("n1", {GPU: {}}, featureGates={"DRAExtendedResource": gate})
    assert filtered(fleet, pod("train", gpus=1), "n1")["NodeNames"] == (["n1"] if gate else [])


def test_an_extended_resource_that_dra_serves_misses_no_plugin(fleet, api, settings):
    settings.LEAK_GRACE = 0
    fleet.add_node("n1", {GPU: {}})
    mapping = {"containerName": "app", "resourceName": GPU, "requestName": "gpu"}
    served = {"resourceClaimName": "made", "requestMappings": [mapping]}
    train = bound(pod("train", gpus=1), "n1", phase="Running", extendedResourceClaimStatus=served)
    made = allocated(claim("made"), result("n1", "gpu-0"), to=[train])
    fleet.put(resource_slice("n1", dra.gpus("n1")), train, made)
    reconcile(fleet.cluster)

    held = {name: each["held"] for name, each in one(api, "nodes/")["resources"].items()}
    assert (held[GPU], held[DRIVER], kinds(api)) == (0, 1, [])
    assert one(api, "slots/", state="held")["holders"][0]["container"] == "app"

    fleet.put(bound(pod("plain", gpus=1), "n1"))
    reconcile(fleet.cluster)
    assert kinds(api) == [("plugin_gone", f"{GPU} on n1")]


def test_v1beta1_reads_the_same(fleet, api):
    old = [{"name": each.pop("name"), "basic": each} for each in dra.gpus("n1")]
    fleet.put(resource_slice("n1", old))
    give(
        fleet, "train", result("n1", "gpu-2"), requests=[{"name": "gpu", "deviceClassName": "big"}]
    )
    slot = one(api, "slots/", q="GPU-n1-2")
    assert (slot["numa_nodes"], slot["holders"][0]["resource"]) == ([1], "big")


def test_the_null_admin_access_of_older_clusters_is_an_ordinary_allocation(fleet, gpus, api):
    give(fleet, "train", result("n1", "gpu-2", adminAccess=None))
    assert (states(api)["gpu-2"], api.results("problems/")) == ("held", [])


def test_what_cannot_be_read_spoils_only_itself(fleet, api):
    attributes = {"odd": {"float": 1.5}, "bare": {}, "numaNode": {"ints": [1, 0]}, "ok": "yes"}
    odd = device("a:b/c", attributes, capacity={"memory": "lots"})
    fleet.put(resource_slice("n1", [odd, *(device(f"d{n}", numa=-1) for n in range(300))]))

    found = one(api, "devices/", name="a:b/c")
    assert found["properties"]["odd"] == "unknown (its type, float, is unknown)"
    assert (found["properties"]["ok"], found["numa_nodes"], found["free"]) == ("yes", [1], 1)
    assert found["capacity"]["memory"]["total"] is None
    assert len(found["notes"]) == len(api.results("problems/")) == 3
    assert totals(api) == {DRIVER: (301, 0, 301)}


def test_a_tainted_device_is_unhealthy(fleet, api):
    taints = [{"key": "xid", "value": "79", "effect": "NoExecute"}]
    fleet.put(resource_slice("n1", [device("a", taints=taints)]))
    assert states(api) == {"a": "unhealthy"}
    assert "xid=79" in one(api, "devices/")["notes"][0]


def test_no_secret_is_stored(fleet):
    pending = claim("train")
    pending["spec"]["devices"]["config"] = [{"opaque": {"parameters": {"token": "hunter2"}}}]
    fleet.put(pending, resource_slice("n1", [device("a", {"url": "rtsp://me:hunter2@cam/"})]))
    assert "hunter2" not in ResourceClaim.objects.get().body + ResourceSlice.objects.get().body
