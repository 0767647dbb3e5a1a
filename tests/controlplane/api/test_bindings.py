"""Saving bindings. With no API server here, a workload is known by its pods."""

import re
from pathlib import Path

import pytest
import yaml

from devices.models import AuditEntry, Binding, DeviceLabel, Role
from tests.support.bindings import BACK, DOOR, LEFT, PAIR, RIGHT, body, camera, plugins_for, pod_of

ON_LEFT, ON_DOOR = {"device": LEFT}, {"device": DOOR}
SWAPPED = {"left": PAIR["right"], "right": PAIR["left"]}


def target(**fields):
    return body() | {"workload": {"kind": "Deployment", "name": "drive"} | fields}


def test_a_binding_is_saved_pending_and_audited(robot, api):
    response = api.post("bindings/", body({"left": ON_LEFT}, node_selector=" model=rover "))

    binding = response.json()
    assert (response.status_code, response["ETag"]) == (201, '"1"')
    assert binding["workload"] == {"kind": "Deployment", "name": "drive", "container": "app"}
    assert (binding["roles"]["left"]["device"], binding["unbound_roles"]) == (LEFT, ["right"])
    assert (binding["state"], binding["node_selector"]) == ("pending", "model=rover")
    assert api.results("bindings/", uses=binding["roles"]["left"]["device_id"]) == [binding]
    assert AuditEntry.objects.get().after["roles"] == {"left": ON_LEFT}
    assert api.post(f"bindings/{binding['id']}/apply/").json()["code"] == "writes_disabled"
    assert api.post("bindings/", body(name="again")).json()["fields"].keys() == {"workload"}


@pytest.mark.parametrize(
    ("asked", "field", "words"),
    [
        (body({"left": ON_LEFT, "right": ON_LEFT}), "roles.right", "only one slot, taken by left"),
        (body(dict.fromkeys("abc", ON_DOOR)), "roles.c", "2 slots"),
        (body({"left": ON_LEFT, "door": ON_DOOR}), "roles.door", "No node reaches all"),
        (body(node_selector="site=dock"), "node_selector", "excludes rover"),
        (body(node_selector="a in b"), "node_selector", "Not a label selector"),
        (target(container="nope"), "workload.container", "only app"),
        (target(kind="Pod"), "workload.kind", "not a valid choice"),
        (target(name="../../secrets"), "workload.name", "not a workload's name"),
        (body(namespace="a/b"), "namespace", "not a namespace"),
        (body(cluster="other"), "cluster", "no cluster"),
        (body({"left": {"device": "cam-000000"}}), "roles.left", "no device"),
        (body({"left": {"configuration": "none"}}), "roles.left", "no Configuration"),
        (body({role: {"configuration": "cam"} for role in "ab"}), "roles.b", "one of its own"),
        (body({"left": {}}), "roles.left", "either a device"),
        (body({"left": LEFT}), "roles.left", "Expected a dictionary"),
        (body({"a=b": ON_LEFT}), "roles.a=b", "Name a role"),
        (body({"a": ON_LEFT, "A-var": {"device": RIGHT}}), "roles.A-var", "DEVICE_A_VAR"),
        (body({}), "roles", "at least one"),
        (body(nodeSelector="a=b"), "nodeSelector", "no such field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_field(robot, api, asked, field, words):
    response = api.post("bindings/", asked)

    assert (response.status_code, list(response.json()["fields"])) == (400, [field])
    assert words in response.json()["detail"]
    assert not Binding.objects.exists()


def test_an_ambiguous_device_lists_the_ids_that_would_do(robot, api):
    robot.add_node("gpu-a")
    robot.add_node("gpu-b")

    refusal = api.post("bindings/", body({"main": {"device": "gpu-0"}})).json()
    by_id = api.post("bindings/", body({"main": {"device": refusal["candidates"][0]}}))

    assert (refusal["code"], len(refusal["candidates"])) == ("ambiguous", 2)
    assert by_id.json()["roles"]["main"]["device"] == "gpu-0"


def test_a_dry_run_shows_the_patch_the_restarts_and_the_verdict_and_saves_nothing(robot, api):
    preview = api.post("bindings/?dry_run=true", body({"door": ON_DOOR}, node_selector="site=yard"))

    shown = preview.json()
    template = yaml.safe_load(shown["patch"])["spec"]["template"]["spec"]
    assert template["nodeSelector"] == {"site": "yard"}
    assert (shown["nodes"], shown["restarts"]) == (["gate-b"], ["drive-x1"])
    assert [(each["node"], each["verdict"]) for each in shown["admissions"]] == [
        ("gate-b", "admitted")
    ]
    assert not Binding.objects.exists()
    assert not AuditEntry.objects.exists()


@pytest.mark.parametrize(("holder", "verdict"), [("drive", "admitted"), ("other", "refused")])
def test_the_verdict_counts_others_pods_but_not_those_that_are_replaced(
    robot, api, holder, verdict
):
    resource = f"akri.sh/{LEFT}"
    robot.run(
        pod_of(holder, "x2", limits={resource: 1}), "rover", devices={resource: [f"{LEFT}-0"]}
    )

    preview = api.post("bindings/?dry_run=true", body()).json()

    assert preview["admissions"][0]["verdict"] == verdict
    assert any("Others hold" in each for each in preview["warnings"]) == (holder == "other")


def test_without_an_agent_a_workloads_own_booking_is_not_taken_for_anothers(robot, api):
    robot.add_node("plain", plugins_for("cam-777777"), agent=False)
    robot.put(camera("cam-777777", 0, "plain", {"cam-777777-0": "plain"}))
    robot.run(pod_of(suffix="x2", limits={"akri.sh/cam-777777": 1}), "plain")

    preview = api.post("bindings/?dry_run=true", body({"left": {"device": "cam-777777"}})).json()

    assert not any("Others hold" in each for each in preview["warnings"])


def test_a_concurrent_edit_is_refused_with_the_difference(robot, api):
    url = f"bindings/{api.post('bindings/', body()).json()['id']}/"
    based_on = {"If-Match": api.get(url)["ETag"]}
    assert api.patch(url, {"roles": SWAPPED}, headers=based_on).json()["version"] == 2

    late = api.patch(url, {"roles": {"left": {"device": BACK}}}, headers=based_on)

    assert (late.status_code, late.json()["version"]) == (412, 2)
    assert f"+    device: {BACK}" in late.json()["difference"]
    assert api.get(url).json()["roles"]["left"]["device"] == RIGHT
    assert api.delete(url, headers=based_on).status_code == 412


def test_what_was_read_can_be_put_back_unchanged_but_not_moved(robot, api):
    binding = api.post("bindings/", body()).json()
    url = f"bindings/{binding['id']}/"

    assert api.put(url, binding).json()["version"] == 1
    assert list(api.put(url, binding | {"namespace": "other"}).json()["fields"]) == ["namespace"]


def test_binding_needs_the_operator_role_in_its_namespace(robot, api_as):
    operator = api_as(Role.OPERATOR, robot.cluster, "default")
    url = f"bindings/{operator.post('bindings/', body()).json()['id']}/"
    stranger, viewer = api_as(Role.OPERATOR, robot.cluster, "other"), api_as(Role.VIEWER)

    for client, status in (stranger, 404), (viewer, 403):
        assert client.post("bindings/?dry_run=true", body()).status_code == 403
        assert client.get("bindings/workloads/?cluster=lab&namespace=default").status_code == 403
        assert client.patch(url, {"roles": SWAPPED}).status_code == status
        assert client.post(f"{url}apply/").status_code == status
        assert client.delete(url).status_code == status
    assert stranger.results("bindings/") == []
    assert stranger.get("bindings/workloads/?cluster=lab").json()["results"] == []
    assert stranger.get("bindings/export/").content == b""
    assert stranger.get(f"{url}patch/").status_code == 404


def test_an_alias_is_searched_and_outlasts_its_devices_absence(robot, api, api_as):
    (device,) = api.results("devices/", name=LEFT)
    url, label = f"devices/{device['id']}/", {"alias": " Große  Linse ", "note": "a\r\nscratch"}
    assert api_as(Role.OPERATOR, robot.cluster, "default").patch(url, label).status_code == 403
    assert api.patch(url, label, headers={"If-Match": '"0"'})["ETag"] == '"1"'
    assert api.patch(url, {"alias": "x"}, headers={"If-Match": '"0"'}).status_code == 412

    robot.delete(robot.cameras[LEFT])
    robot.put(camera(LEFT, 0))

    (found,) = api.results("devices/", q="GROßE rover scratch")
    assert (found["name"], found["alias"], found["note"]) == (LEFT, "Große Linse", "a\nscratch")
    assert api.results("devices/", q="linse gate") == []


def load(api, text, query=""):
    return api.post(f"bindings/import/{query}", text, "application/yaml")


def test_an_export_imports_into_an_empty_installation_and_then_changes_nothing(robot, api):
    api.post("bindings/", body(node_selector="model=rover"))
    api.patch(f"devices/{api.results('devices/', name=LEFT)[0]['id']}/", {"alias": "1e5"})
    exported = api.get("bindings/export/").content
    Binding.objects.all().delete()
    DeviceLabel.objects.all().delete()

    assert len(load(api, exported, "?dry_run=true").json()["changed"]) == 2
    assert api.get("bindings/export/").content == b""
    assert len(load(api, b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n")).json()["changed"]) == 2
    entries = AuditEntry.objects.count()
    robot.delete(robot.cameras[LEFT])

    assert load(api, exported).json()["changed"] == []
    assert (api.get("bindings/export/").content, AuditEntry.objects.count()) == (exported, entries)


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"kind": "DeviceAlias", "cluster": "lab", "device": RIGHT, "alias": "x" * 101}, "at most"),
        ({"kind": "DeviceAlias", "cluster": "lab", "device": LEFT}, "in document 1 too"),
        ({"kind": "DeviceAlias", "cluster": "lab", "device": "\0"}, "NUL"),
        ({"kind": "DeviceAlias", "cluster": "lab", "alais": "x"}, "unknown field `alais`"),
        ({"kind": "DeviceBinding"} | body(name="second"), "binds Deployment drive too"),
        ({"kind": "Secret"}, "Secret"),
        ("text", "Expected `object`"),
    ],
)
def test_an_import_with_one_bad_document_saves_nothing(robot, api, last, words):
    alias = {"kind": "DeviceAlias", "cluster": "lab", "device": LEFT, "alias": "left"}

    response = load(api, yaml.safe_dump_all([alias, {"kind": "DeviceBinding"} | body(), last]))

    assert response.status_code == 400
    assert words in response.json()["detail"]
    assert all(place.startswith("document 3") for place in response.json()["fields"])
    assert api.get("bindings/export/").content == b""


def test_an_import_needs_the_rights_that_the_form_does(robot, api_as):
    alias = {"kind": "DeviceAlias", "cluster": "lab", "device": LEFT, "alias": "left"}
    text = yaml.safe_dump_all([{"kind": "DeviceBinding"} | body(), alias])

    assert load(api_as(Role.OPERATOR, robot.cluster, "default"), text).status_code == 403
    assert not Binding.objects.exists()


def test_the_manuals_example_imports(robot, api):
    manual = (Path(__file__).parents[3] / "docs" / "bindings.md").read_text()
    example = re.search(r"```yaml\n(kind: DeviceBinding.*?)```", manual, re.S)[1]

    assert len(load(api, example).json()["changed"]) == 2
