import pytest

from devices.models import Device, DeviceConfiguration, DeviceInstance, Sighting, Slot
from tests.support.fleet import configuration, instance, pod

CAMERA = "akri.sh/cam-abc123"


@pytest.fixture
def site(fleet):
    for name in "ab":
        fleet.add_node(name, {CAMERA: {"cam-abc123-0": None, "cam-abc123-1": None}})
    return fleet


def camera(*values, **options):
    usage = {f"cam-abc123-{n}": value for n, value in enumerate(values) if value is not None}
    return instance("cam-abc123", ["a", "b"], usage, capacity=2, **options)


def states():
    return list(Slot.objects.values_list("state", flat=True))


def holders():
    seen = Sighting.objects.filter(witness="kubelet").order_by("slot__name", "node")
    return list(seen.values_list("slot__name", "node", "pod"))


@pytest.mark.parametrize("old", [False, True])
def test_shared_camera_is_one_device_with_its_capacity_in_slots(site, old):
    site.put(camera(old=old))

    assert Device.objects.get().attachments.count() == 2
    assert states() == ["free", "free"]


@pytest.mark.parametrize(
    ("old", "value", "resource", "device_id"),
    [
        (False, "b", CAMERA, "cam-abc123-1"),
        (True, "b", CAMERA, "cam-abc123-1"),
        (False, "C:cam-0:b", "akri.sh/cam", "cam-0"),
        (True, "C:0:b", "akri.sh/cam", "0"),
    ],
)
@pytest.mark.parametrize("instance_first", [False, True])
def test_slot_names_its_pod_in_every_format(site, old, value, resource, device_id, instance_first):
    if instance_first:
        site.put(camera(None, value, old=old))
    site.run(pod("drive", limits={resource: 1}), "b", devices={resource: [device_id]})
    site.put(camera(None, value, old=old))

    assert states() == ["free", "held"]
    assert holders() == [("cam-abc123-1", "b", "drive")]


def test_booking_is_reserved_then_held_then_releasing(site):
    drive = site.put(pod("drive", limits={CAMERA: 1}, node="a"), camera("a"))
    assert states()[0] == "reserved"
    drive = site.run(drive, "a", devices={CAMERA: ["cam-abc123-0"]})
    assert states()[0] == "held"
    site.end(drive)
    assert states()[0] == "releasing"


def test_slot_used_on_two_nodes_names_both_pods(site):
    site.put(camera("a"))
    for name in "ab":
        site.run(pod(f"on-{name}", limits={CAMERA: 1}), name, devices={CAMERA: ["cam-abc123-0"]})

    assert states() == ["conflict", "free"]
    assert [pod for _, _, pod in holders()] == ["on-a", "on-b"]


def test_blanked_and_malformed_slots_are_not_free(site):
    site.put(camera("", "C:a"))

    assert states() == ["unhealthy", "unknown"]


def test_slots_are_unknown_once_every_agent_is_silent(site):
    site.put(camera())
    site.silence("a")
    assert states() == ["free", "free"]
    site.silence("b")
    assert states() == ["unknown", "unknown"]


def test_instance_needs_neither_nodes_nor_a_configuration(fleet):
    found = fleet.put(camera("a"))
    assert states() == ["held", "free"]
    fleet.delete(found)
    assert not Device.objects.exists()


def test_credentials_are_not_stored(fleet):
    properties = {"URL": "rtsp://admin:hunter2@10.0.0.9/1", "API_TOKEN": "hunter2"}
    found, cam = camera(properties=properties), configuration("cam", details="password: hunter2")
    cam["spec"]["discoveryHandler"]["discoveryProperties"] = [{"name": "x", "value": "hunter2"}]
    cam["spec"]["brokerSpec"] = {"brokerPodSpec": {"containers": [{"env": ["hunter2"]}]}}
    for each in (found, cam):
        each["metadata"]["annotations"] = {"last-applied-configuration": "hunter2"}
    fleet.put(found, cam)

    stored = [list(m.objects.values()) for m in (Device, DeviceInstance, DeviceConfiguration)]
    assert "10.0.0.9" in str(stored)
    assert "hunter2" not in str(stored)
