"""Whatever was exported can be imported, and an import changes only what it states."""

import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext

from devices.files.rules import documents
from devices.files.services import devices
from devices.models import AuditEntry, Binding, Device, DeviceLabel, Role
from tests.support import dra
from tests.support.bindings import BACK, LEFT, RIGHT, body, camera, checked, pod_of


def load(api, text, query=""):
    return api.post(f"bindings/import/{query}", text, "application/yaml")


def alias(device=LEFT, **fields):
    return yaml.safe_dump({"kind": "DeviceAlias", "cluster": "lab", "device": device} | fields)


def label(api, name, **fields):
    return api.patch(f"devices/{Device.objects.get(name=name).pk}/", fields).json()


def exported_and_forgotten(api):
    text = api.get("bindings/export/").content
    Binding.objects.all().delete()
    DeviceLabel.objects.all().delete()
    return text


@pytest.mark.parametrize(
    ("stated", "kept"),
    [({"alias": "new"}, ("new", "n")), ({"note": "new"}, ("a", "new")), ({"note": ""}, ("a", ""))],
)
def test_a_key_that_is_left_out_keeps_its_value(robot, api, stated, kept):
    label(api, LEFT, alias="a", note="n")

    load(api, alias(**stated))

    assert DeviceLabel.objects.values_list("alias", "note").get() == kept


def test_a_binding_whose_camera_has_vanished_is_restored_with_its_successor(robot, api):
    api.post("bindings/", body())
    robot.delete(robot.cameras[LEFT])
    text = exported_and_forgotten(api)

    assert load(api, text).status_code == 200

    robot.put(camera("cam-aaaaaa", 0))
    binding = checked(api, api.results("bindings/")[0])
    assert binding["state"] == "broken"
    assert binding["roles"]["left"]["successor"]["device"] == "cam-aaaaaa"
    assert api.get("bindings/export/").content == text
    robot.put(robot.cameras[LEFT])
    assert checked(api, binding)["state"] == "pending"


def test_a_dra_device_that_was_replaced_is_restored_with_its_own_selector(robot, api):
    robot.put(dra.device_class(), dra.resource_slice("rover", dra.gpus("old")))
    api.post("bindings/", body({"main": {"device": "gpu-1"}}))
    robot.put(dra.resource_slice("rover", dra.gpus("new"), generation=2))
    text = exported_and_forgotten(api)

    load(api, text)

    binding = checked(api, api.results("bindings/")[0])
    assert binding["state"] == "broken"
    assert api.get("bindings/export/").content == text
    Binding.objects.all().delete()
    load(api, text.replace(b"device.driver ==", b"true || device.driver =="))
    assert "true ||" not in api.get("bindings/export/").text


def test_bindings_are_restored_without_their_workloads_however_many(robot, api, monkeypatch):
    other = robot.run(pod_of("other"), "rover")
    api.post("bindings/", body())
    api.post("bindings/", body({"rear": {"configuration": "cam"}}, workload="other"))
    robot.delete(robot.pod)
    robot.delete(other)
    monkeypatch.setattr(devices, "MAX_EDITED_BINDINGS", 1)

    assert len(load(api, exported_and_forgotten(api)).json()["changed"]) == 2


def test_what_was_edited_in_an_export_is_checked_like_anything_new(robot, api):
    api.post("bindings/", body())
    robot.delete(robot.cameras[LEFT])
    document = yaml.safe_load(exported_and_forgotten(api))

    def loaded(right):
        roles = document["roles"] | {"right": {"device": right}}
        return load(api, yaml.safe_dump(document | {"roles": roles})).json()

    assert list(loaded("cam-typo")["fields"]) == ["document 1: roles.right"]
    assert len(loaded(BACK)["changed"]) == 1
    Binding.objects.all().delete()
    document["saved"]["choices"][0]["resource"] = "nvidia.com/gpu"
    assert list(loaded(RIGHT)["fields"]) == ["document 1: roles.left"]


def test_an_export_of_the_first_release_imports(robot, api):
    key = Device.objects.get(name=LEFT).key
    text = f"""\
kind: DeviceBinding
name: drive
cluster: lab
namespace: default
workload:
  kind: Deployment
  name: drive
  container: app
roles:
  left:
    device: {LEFT}
---
kind: DeviceAlias
cluster: lab
source: akri
key: {key}
alias: front left
"""
    assert len(load(api, text).json()["changed"]) == 2
    assert api.results("bindings/")[0]["roles"]["left"]["alias"] == "front left"


@pytest.mark.slow
def test_an_export_of_many_aliases_is_restored_in_bulk(robot, api):
    note = "n" * 400  # in all, more than any other request may have
    DeviceLabel.objects.bulk_create(
        DeviceLabel(cluster=robot.cluster, source="akri", key=f"a/c-{n}", alias=f"c{n}", note=note)
        for n in range(10_001)
    )
    text = exported_and_forgotten(api)

    with CaptureQueriesContext(connection) as queries:
        assert len(load(api, text).json()["changed"]) == 10_001

    assert len(queries) < 500
    assert DeviceLabel.objects.filter(note=note).count() == 10_001
    assert AuditEntry.objects.get(subject="a/c-9999").after == {"alias": "c9999", "note": note}


def test_yaml_aliases_cannot_multiply_a_long_import(robot, api):
    first = f"- {{kind: DeviceAlias, cluster: lab, source: akri, key: 'N', note: &n {'n' * 2000}}}"
    rest = "\n- {kind: DeviceAlias, cluster: lab, source: akri, key: N-%d, note: *n}"
    part = first + "".join(rest % n for n in range(1500))

    refusal = load(api, "\n---\n".join(part.replace("N", f"k{n}") for n in range(3))).json()

    assert "aliases written out" in refusal["detail"]


def test_an_error_far_down_names_its_line(robot, api, monkeypatch):
    monkeypatch.setattr(documents, "PARSED_AT_ONCE", 1)

    refusal = load(api, "---\n".join([alias(), alias(RIGHT), "a: b: c"])).json()

    assert refusal["detail"].startswith("Line 9:")


@pytest.mark.parametrize("place", [(Role.VIEWER, ""), (Role.OPERATOR, "default")])
def test_the_role_is_checked_before_anything_is_written(robot, api_as, place):
    client = api_as(place[0], robot.cluster, place[1])

    with CaptureQueriesContext(connection) as queries:
        assert load(client, alias(alias="mine")).status_code == 403

    assert not [query for query in queries if query["sql"].startswith("INSERT")]


def test_a_duplicate_alias_gets_a_warning(robot, api):
    assert label(api, LEFT, alias="Front")["warnings"] == []

    (by_edit,) = label(api, RIGHT, alias="front")["warnings"]
    (by_import,) = load(api, alias(BACK, alias="FRONT"), "?dry_run=true").json()["warnings"]

    assert by_edit.startswith("2 devices")
    assert LEFT in by_edit
    assert by_import.startswith("3 devices")
