"""Service states, and the record that follows a position."""

import pytest
import yaml

from devices.access import SYSTEM
from devices.clusters.services import admin
from devices.fleet.queries.service import out_of_service
from devices.health.rules.dcgm import Readings
from devices.health.services import telemetry
from devices.models import Role
from devices.overview.queries import fleet_map
from devices.utilisation.rules import Series
from tests.support import dra, gpus
from tests.support.fleet import Fleet, instance

ALL = [f"gpu-{n}" for n in range(4)]
TICKET = "https://tickets.example.com/OPS-1"


def test_a_device_marked_out_of_service_says_whether_it_can_still_be_allocated(ward):
    node = ward.add()
    record = ward.mark("gpu-1", "out_of_service", note=" Noisy.\r\nVery. ", ticket=TICKET)

    assert (record["allocatable"], record["note"]) == (True, "Noisy.\nVery.")
    [listed] = ward.api.results("devices/", service="away")
    assert (listed["name"], listed["service"]["allocatable"]) == ("gpu-1", True)
    assert [device.name for device in out_of_service()] == ["gpu-1"]
    path = f"service-records/{record['id']}/keep-off/"
    exported = ward.api.post(f"{path}?dry_run=true").json()
    assert (exported["command"], exported["undo"]) == (
        "kubectl cordon gpu-a",
        "kubectl uncordon gpu-a",
    )
    assert ward.api.post(path).json()["code"] == "writes_disabled"
    assert (
        ward.api.get(f"simulations/{record['guard']['simulation']}/").json()["title"]
        == "Drain gpu-a"
    )

    ward.fleet.put(node | {"spec": {"unschedulable": True}})
    record = ward.mark("gpu-1", "in_repair")
    assert (record["allocatable"], record["ticket"]) == (False, TICKET)
    assert (record["guard"]["in_place"], record["guard"]["applied"]) == (True, False)
    assert ward.mark("gpu-1", "back")["warnings"][0].endswith("run: kubectl uncordon gpu-a")
    assert ward.api.results("service-records/") == [] and not out_of_service()
    entries = ward.api.results("audit/", action="device.service")
    assert [entry["after"]["state"] for entry in entries] == ["back", "in_repair", "out_of_service"]


@pytest.mark.parametrize(
    ("asked", "field"),
    [
        ({"ticket": "javascript:alert(1)"}, "ticket"),
        ({"note": "x" * 2001}, "note"),
        ({"state": "broken"}, "state"),
        ({"state": "back"}, "state"),
        ({"device": "gpu-9"}, "device"),
        ({"replacement": "gpu-2"}, "replacement"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(ward, asked, field):
    ward.add()
    response = ward.api.post("service-records/", {"device": "gpu-1", "state": "suspect"} | asked)
    assert (response.status_code, list(response.json()["fields"])) == (400, [field])
    assert ward.api.results("service-records/", state="all") == []


def test_only_an_operator_of_the_whole_cluster_marks_or_cordons(ward, api_as):
    ward.add()
    ward.add("gpu-b")
    asked = {"device": "gpu-1", "state": "suspect"}
    assert len(ward.api.post("service-records/", asked).json()["candidates"]) == 2
    record = ward.mark("gpu-1", "suspect", node="GPU-B")
    stale = {"If-Match": '"0"'}
    assert (
        ward.api.post("service-records/", asked | {"node": "gpu-b"}, headers=stale).status_code
        == 412
    )

    path = f"service-records/{record['id']}/"
    for client in (api_as(Role.VIEWER), api_as(Role.OPERATOR, ward.fleet.cluster, "ml")):
        assert client.get(path).status_code == 200
        assert client.post("service-records/", asked | {"node": "gpu-b"}).status_code == 403
        assert client.post(f"{path}keep-off/").status_code == 403
    outsider = api_as(Role.ADMINISTRATOR, Fleet("other").cluster)
    assert outsider.get(path).status_code == 404
    assert outsider.get(f"devices/{record['device_id']}/story/").status_code == 404


def test_the_record_follows_its_position_through_the_nodes_absence(ward):
    node = ward.add()
    ward.fail("gpu-3")
    ward.wait()
    record = ward.mark("gpu-3", "in_repair")
    ward.fleet.delete(node)
    ward.wait(7200)
    assert ward.api.get(f"service-records/{record['id']}/").json()["present"] is False

    ward.offer([*ALL[:3], "new-3"])
    assert ward.wait() == []

    [moved] = ward.api.results("service-records/", device="gpu-3")
    assert (moved["id"], moved["device"], moved["allocatable"]) == (record["id"], "new-3", True)
    story = ward.api.get(f"devices/{ward.id_of('new-3')}/story/").json()
    assert [fault["subject"] for fault in story["faults"]] == ["gpu-3"]
    assert [event["what"] for event in story["service"]["events"]] == ["in_repair", "replaced"]

    admin.remove(SYSTEM, "lab")
    Fleet("lab")
    assert [each["id"] for each in ward.api.results("service-records/")] == [record["id"]]


@pytest.mark.parametrize("told_by", ["pci address", "operator"])
def test_when_two_are_swapped_at_once_nothing_is_guessed(ward, told_by):
    def export(**buses):
        labels = [
            {"UUID": f"{k[:3]}-{k[3]}", "pci_bus_id": f"00000000:{v}:00.0"}
            for k, v in buses.items()
        ]
        telemetry.record(ward.fleet.cluster.pk, Readings(map(Series, labels), [], []))

    ward.add()
    export(gpu2="9A", gpu3="AB")
    ward.mark("gpu-2", "in_repair")
    ward.offer([*ALL[:2], "new-2", "new-3"])
    ward.wait()
    assert ward.api.results("service-records/")[0]["device"] == "gpu-2"

    if told_by == "operator":
        ward.mark("gpu-2", "in_repair", replacement="new-3")
    else:
        export(new2="AB", new3="9A")
    ward.wait()
    assert ward.api.results("service-records/")[0]["device"] == "new-3"


def test_a_dra_device_gets_a_rule_of_its_own_which_is_no_fault(ward):
    ward.add("n1", {}, agent=False)
    offered = ward.fleet.put(dra.resource_slice("rack/n1", dra.gpus("n1"), nodeName="n1"))
    record = ward.mark("gpu-2", "out_of_service")
    exported = ward.api.post(f"service-records/{record['id']}/keep-off/?dry_run=true").json()
    rule = yaml.safe_load(exported["manifest"])
    assert rule["spec"]["deviceSelector"] == {
        "driver": dra.DRIVER,
        "pool": "rack/n1",
        "device": "gpu-2",
    }

    ward.fleet.put(rule)
    offered["spec"]["devices"][2]["attributes"]["uuid"] = {"string": "GPU-new"}
    ward.fleet.put(offered)

    assert ward.wait() == []
    [record] = ward.api.results("service-records/")
    assert (record["allocatable"], record["guard"]["in_place"]) == (False, True)
    assert record["events"][-1]["note"] == "GPU-new took the place of GPU-n1-2."


def test_no_cordon_is_offered_for_a_camera_that_many_nodes_reach(ward):
    for name in "ab":
        ward.add(name, {})
    ward.fleet.put(instance("cam-1", ["a", "b"]))
    record = ward.mark("cam-1", "out_of_service")
    assert (record["guard"], record["allocatable"]) == (None, True)
    assert ward.api.post(f"service-records/{record['id']}/keep-off/").json()["code"] == "no_guard"


def test_a_gpu_that_is_out_of_service_is_not_free(ward, monkeypatch):
    monkeypatch.setattr(fleet_map, "MAX_TILES", 0)
    ward.add()
    ward.run("train", "gpu-0")
    ward.fail("gpu-3")

    def counts():
        [total] = ward.api.get("overview/").json()["gpus"]
        [group] = ward.api.get("map/").json()["groups"]
        names = ("held", "free", "unhealthy", "out_of_service")
        return [total[name] for name in names], [group["shades"].get(name, 0) for name in names]

    ward.mark("gpu-1", "out_of_service")
    assert counts() == ([1, 1, 1, 1], [1, 1, 1, 1])
    ward.mark("gpu-0", "in_repair")
    assert counts() == ([1, 1, 1, 2], [0, 1, 1, 2]), "a held one takes nothing from the free"
    ward.mark("gpu-1", "back")
    assert counts() == ([1, 2, 1, 1], [0, 2, 1, 1])


def test_a_gpu_from_dra_that_is_out_of_service_is_not_free(ward):
    gpus.add_dra(ward.fleet)
    ward.mark("gpu-1", "out_of_service")
    [total] = ward.api.get("overview/").json()["gpus"]
    assert (total["total"], total["free"], total["out_of_service"]) == (2, 1, 1)


def test_marking_a_device_back_warns_while_it_is_unhealthy(ward):
    ward.add()
    ward.fail("gpu-1")
    ward.wait()
    ward.mark("gpu-1", "out_of_service")
    assert ward.mark("gpu-1", "back")["warnings"] == [
        "It is marked back, but gpu-1 is still reported as unhealthy."
    ]
