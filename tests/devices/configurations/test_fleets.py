"""From one robot's cameras to rules for all. tests/e2e/test_bindings.py has the form."""

import pytest
import yaml

from devices.configurations.rules.ports import place_of
from devices.models import Binding, Role
from tests.support import akri
from tests.support.bindings import VIDEO, body, connect, pod_of, video_path, webcam, workload
from tests.support.fleet import Fleet, configuration

HUB = "/devices/pci0000:00/0000:00:14.0/usb1/1-2"
CSI = "/devices/platform/soc/fe80{}000.csi/video4linux/video{}"


@pytest.mark.parametrize(
    ("path", "others", "terms"),
    [
        (video_path("1-1", 4), [video_path("1-10", 0)], 'KERNELS=="1-1"'),
        (video_path("1-2.3", 0), [video_path("1-2.4", 1)], 'KERNELS=="1-2.3"'),
        (video_path("1-1", 9), [video_path("1-1", 10)], 'KERNELS=="1-1:1.0", ATTR{index}=="0"'),
        (
            f"{HUB}/1-2:1.1/ttyUSB1/tty/ttyUSB1",
            [f"{HUB}/1-2:1.0/ttyUSB0/tty/ttyUSB0"],
            'KERNELS=="1-2:1.1"',
        ),
        (HUB, [], 'KERNELS=="1-2"'),
        (CSI.format(1, 0), [CSI.format(0, 1)], 'KERNELS=="fe801000.csi"'),
    ],
)
def test_the_rule_names_the_place_and_no_number_that_a_reboot_changes(path, others, terms):
    assert place_of(path, [path, *others]).terms == terms


def test_a_device_with_no_place_of_its_own_gets_no_rule():
    paths = [f"/devices/virtual/tty/tty{n}" for n in (1, 2)]
    with pytest.raises(ValueError, match="does not tell it apart"):
        place_of(paths[0], paths)


def add_robot(fleet, name, *ports):
    fleet.add_node(name, {}, agent=False, labels={"model": "picker"})
    cameras = [webcam("cam", name, video_path(port, n)) for n, port in enumerate(ports)]
    fleet.put(configuration("cam", details=VIDEO), *cameras)
    return [each["metadata"]["name"] for each in cameras]


@pytest.fixture
def asked(fleet):
    left, right = add_robot(fleet, "a", "1-1", "1-2")
    add_robot(fleet, "b", "1-2", "1-1", "1-3")  # found in another order
    add_robot(fleet, "unplugged", "1-1")
    add_robot(fleet, "with-hub", "1-1.1", "1-1.2", "1-2")
    fleet.add_node("gateway", {}, agent=False)
    fleet.run(pod_of(), "a")
    roles = {"left": {"device": left}, "right": {"device": right}}
    return body(roles, node_selector="model=picker")


def states(grid):
    return {r["node"]: [cell["state"] for cell in r["roles"].values()] for r in grid["robots"]}


def test_the_preview_covers_every_robot_of_the_chosen_clusters(api, asked):
    yard, new = Fleet("yard"), Fleet("new")
    add_robot(yard, "y", "1-1", "1-2")
    new.add_node("n", {}, agent=False, labels={"model": "picker"})
    for each, node in (yard, "y"), (new, "n"):
        each.run(pod_of(), node)

    plan = api.post(
        "bindings/fleet/?dry_run=true", asked | {"clusters": ["lab", "yard", "new"]}
    ).json()

    assert plan["rules"][0]["udev_rules"] == ['KERNEL=="video[0-9]*", KERNELS=="1-1"']
    assert list(states(plan["grid"]).items()) == [
        ("unplugged", ["has", "lacks"]),
        ("with-hub", ["twice", "has"]),
        ("n", ["unknown", "unknown"]),
        *((name, ["has", "has"]) for name in "aby"),
    ]
    assert plan["grid"]["robots"][4]["roles"]["left"]["devices"][0]["path"] == video_path("1-1", 1)
    assert "Writes to lab are off" in plan["blocked"] and not Binding.objects.exists()
    assert api.post("bindings/fleet/", asked).json()["code"] == "writes_disabled"


def test_the_export_works_when_followed(api, fleet, asked):
    plan = api.post("bindings/fleet/?dry_run=true", asked).json()
    (files,) = plan["files"]
    assert "akri.sh/drive-left" in files["patch"] and "BOUND_ROLE=right" in files["patch"]

    fleet.put(*yaml.safe_load_all(files["configurations"]), webcam("drive-left", "a", "/x"))
    api.post("bindings/import/", plan["bindings"], content_type="application/yaml")

    (binding,) = api.results("bindings/")
    url = f"bindings/{binding['id']}/robots/"
    assert states(api.get(url).json())["a"] == ["has", "lacks"]
    fleet.disconnect()
    assert states(api.get(url).json())["a"] == ["unknown", "unknown"]


def test_what_cannot_serve_a_fleet_is_refused(api, fleet, asked):
    def refusal(**changes):
        return api.post("bindings/fleet/?dry_run=true", asked | changes).json()["detail"]

    Fleet("empty")
    fleet.put(configuration("other-left", details=VIDEO))
    assert "labels that all the robots have" in refusal(node_selector="")
    assert "udev handler found" in refusal(roles={"left": {"configuration": "cam"}})
    assert "other-left with other rules" in refusal(prefix="other")
    assert "cannot name a Configuration" in refusal(prefix="a" * 50)
    assert "In empty:" in refusal(clusters=["lab", "empty"])


def test_creating_needs_an_administrator_and_can_be_repeated(
    api, api_as, fleet, asked, control_plane
):
    control_plane.apply(akri.crds())
    namespace = control_plane.namespace()
    connect(fleet, control_plane)
    control_plane.create(workload(namespace=namespace))
    fleet.delete(configuration("cam"))
    fleet.put(configuration("cam", details=VIDEO, namespace=namespace))
    asked["namespace"], path = namespace, f"/apis/akri.sh/v0/namespaces/{namespace}/configurations"

    assert api_as(Role.OPERATOR).post("bindings/fleet/", asked).status_code == 403
    assert not control_plane.get(path)["items"] and not Binding.objects.exists()
    (binding,) = api.post("bindings/fleet/", asked).json()["bindings"]
    created = control_plane.get(path)["items"]
    fleet.put(*created)
    (again,) = api.post("bindings/fleet/", asked).json()["bindings"]

    assert [each["spec"]["brokerProperties"]["BOUND_ROLE"] for each in created] == ["left", "right"]
    assert (again["id"], again["version"]) == (binding["id"], 1)
    for each in (*created, workload(namespace=namespace)):
        control_plane.delete(each)
