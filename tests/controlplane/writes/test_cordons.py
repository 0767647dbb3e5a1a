"""Slotboard undoes exactly its own cordon."""

import pytest

from devices.models import Cluster
from tests.support import fleet as objects
from tests.support.bindings import connect

NAME = "cordoned-for-service"
PATH = f"/api/v1/nodes/{NAME}"


@pytest.fixture
def mark(fleet, api, control_plane):
    node = control_plane.create(objects.fresh(fleet.add_node(NAME)))
    connect(fleet, control_plane)

    def mark(device, state):
        record = api.post("service-records/", {"device": device, "state": state}).json()
        return f"service-records/{record['id']}/keep-off/", record

    yield mark
    control_plane.delete(node)


def cordoned(control_plane):
    return control_plane.get(PATH)["spec"].get("unschedulable", False)


def by_hand(control_plane, value):
    control_plane.patch(PATH, {"spec": {"unschedulable": value}}, fieldManager="kubectl")


def test_a_node_stays_cordoned_until_its_last_device_is_back(mark, api, control_plane):
    before = control_plane.get(PATH)["metadata"].get("annotations")
    for device in ("gpu-0", "gpu-1"):
        assert api.post(mark(device, "out_of_service")[0]).status_code == 201

    mark("gpu-0", "back")
    assert cordoned(control_plane)
    mark("gpu-1", "back")
    assert not cordoned(control_plane)
    assert control_plane.get(PATH)["metadata"].get("annotations") == before


def test_somebody_elses_cordon_is_left_alone(mark, api, control_plane):
    path, _ = mark("gpu-0", "out_of_service")
    by_hand(control_plane, True)
    assert api.post(path).json()["code"] == "already_cordoned"
    assert api.delete(path).json()["code"] == "not_applied"

    by_hand(control_plane, None)
    assert api.post(path).status_code == 201
    by_hand(control_plane, None)
    by_hand(control_plane, True)
    _, record = mark("gpu-0", "back")
    assert cordoned(control_plane) and "stays cordoned" in record["events"][-1]["note"]


def test_with_writes_off_a_return_says_what_is_left_and_can_be_finished(mark, api, control_plane):
    path, _ = mark("gpu-0", "out_of_service")
    api.post(path)
    api.patch("clusters/lab/", {"allow_writes": False})

    _, record = mark("gpu-0", "back")

    assert "still kept off" in record["warnings"][0] and cordoned(control_plane)
    Cluster.objects.update(allow_writes=True)
    assert api.delete(path).status_code == 200 and not cordoned(control_plane)
