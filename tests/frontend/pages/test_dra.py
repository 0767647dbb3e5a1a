"""DRA's pages, and virtual functions in the slot grid."""

from devices.models import Role
from tests.support import dra
from tests.support.dra import give, result

from .reading import device_page, read, words


def test_claims_pools_and_classes_are_listed_within_a_viewers_namespaces(fleet, admin, client_as):
    fleet.add_node("n1", {})
    fleet.put(dra.device_class(), dra.resource_slice("n1", dra.gpus("n1"), of=2))
    give(fleet, "train", result("n1", "gpu-2"), namespace="ml")
    give(fleet, "monitor", result("n1", "gpu-2", adminAccess=True), namespace="ops")

    assert "1 of 2 incomplete" in words(read(admin, "/dra/?view=pools").tbody)
    assert "device.driver ==" in words(read(admin, "/dra/?view=classes").tbody)
    assert "admin access" in words(read(admin, device_page("gpu-2")).main)
    cell = read(admin, "/nodes/lab/n1/").select_one("[data-numa='1'] [data-slot=gpu-2]")
    assert words(cell) == "gpu-2 train"
    assert "DRA devices" in words(read(admin, "/claims/?pod=train").tbody)
    member = client_as(Role.VIEWER, cluster=fleet.cluster, namespace="ops")
    for url in ("/dra/", "/claims/", device_page("gpu-2")):
        text = words(read(member, url).main)
        assert "monitor" in text and "train" not in text


def test_a_share_is_labelled_by_its_amount_under_its_devices_name(fleet, admin):
    fleet.add_node("n1", {})
    link = dra.device("eth0", allowMultipleAllocations=True, capacity={"bandwidth": "100G"})
    fleet.put(dra.resource_slice("n1", [link]))

    def cells_after(pod, amount):
        share = {"shareID": f"{pod}-uuid", "consumedCapacity": {"bandwidth": amount}}
        give(fleet, pod, result("n1", "eth0", **share))
        group = read(admin, "/nodes/lab/n1/").select_one(".slots").parent
        assert "eth0" in words(group.h3)
        return {words(cell) for cell in group.select(".cell")}

    assert cells_after("feed", "40G") == {"40G feed", "the rest free"}
    assert cells_after("sink", "60G") == {"40G feed", "60G sink"}


def test_virtual_functions_are_grouped_under_their_port(fleet, admin):
    parents = {"0000:3b:02.0": "0000:3b:00.0", "0000:3b:0a.0": "0000:3b:00.1"}
    fleet.add_node("n1", {"intel.com/vf": dict.fromkeys(parents, 0)})
    for each, port in zip(fleet.reports["n1"]["devices"], ("ens1f0", ""), strict=True):
        known = {"vendor": "0x8086", "driver": "iavf", "physicalFunction": parents[each["id"]]}
        each["pci"] = {"address": each["id"], "port": port} | known
    fleet.publish("n1")

    grid = [words(each) for each in read(admin, "/devices/").select(".slot-grid header")]
    assert grid == ["n1 intel.com/vf · ens1f0", "n1 intel.com/vf · 0000:3b:00.1"]
    assert "ens1f0 · Intel · iavf" in words(read(admin, "/nodes/lab/n1/").main)
