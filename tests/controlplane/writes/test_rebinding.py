"""Bindings whose workload was changed by others: by an exported patch, a rename or a deletion."""

from copy import deepcopy

import pytest
import yaml

from devices.models import Cluster
from tests.support import dra
from tests.support.bindings import BACK, LEFT, PLACED, RIGHT, rechecked
from tests.support.fleet import GPU

REBOUND = {"left": {"device": BACK}, "right": {"device": RIGHT}}


def limits_of(*cameras):
    return {f"akri.sh/{name}": "1" for name in cameras}


def deliver(stage, how="patch"):
    patch = next(yaml.safe_load_all(stage.api.get(f"{stage.url}patch/").content))
    if how == "patch":
        stage.cluster.patch(stage.manifest, patch, kind="strategic", fieldManager="kubectl-patch")
    else:  # as Kustomize would: one manager applies the manifest and the patch together
        merged = stage.cluster.patch(stage.manifest, patch, kind="strategic", dryRun="All")
        stage.cluster.apply(stage.manifest | {"spec": merged["spec"]})


@pytest.mark.parametrize("how", ["patch", "kustomize"])
@pytest.mark.parametrize("pod_spec", [{}, PLACED], ids=["anywhere", "placed"])
def test_applying_replaces_what_an_exported_patch_delivered(stage, how, pod_spec):
    before = stage.make(how="apply", replicas=0, pod_spec=pod_spec)
    stage.bind(node_selector="model=rover")
    deliver(stage, how)
    stage.api.patch(stage.url, {"roles": REBOUND, "node_selector": "!spot"})

    preview = stage.api.post(f"{stage.url}apply/?dry_run=true").json()
    assert stage.apply()["state"] == "done"

    assert preview["conflicts"] == []
    assert stage.limits() == limits_of(BACK, RIGHT)
    assert LEFT not in str(stage.pod_spec())
    assert "rover" not in str(stage.pod_spec())
    assert rechecked(stage.api, stage.binding)["state"] == "in_effect"
    stage.api.patch(stage.url, {"roles": {"left": {"device": LEFT}}})
    stage.apply()
    assert stage.limits() == limits_of(LEFT)
    assert stage.delete()["state"] == "done"
    assert stage.live()["spec"]["template"] == before["spec"]["template"]


def test_applying_an_unchanged_export_restarts_nothing(stage):
    stage.make(pod_spec=PLACED)
    stage.bind(node_selector="model=rover")
    deliver(stage)
    delivered = stage.live()["spec"]

    assert stage.apply()["state"] == "done"

    assert stage.live()["spec"] == delivered


def test_the_preview_admits_the_replacement_of_a_camera_that_has_vanished(stage, robot):
    stage.make()
    stage.bind()
    deliver(stage)
    robot.delete(robot.cameras[LEFT])
    robot.add_node("rover", {f"akri.sh/{name}": {f"{name}-0": None} for name in (RIGHT, BACK)})

    preview = stage.api.patch(f"{stage.url}?dry_run=true", {"roles": REBOUND}).json()

    assert [each["verdict"] for each in preview["admissions"]] == ["admitted"]


def test_a_second_exported_patch_takes_the_first_one_out(stage):
    stage.make()
    stage.bind(node_selector="model=rover")
    deliver(stage)
    stage.api.patch(stage.url, {"roles": {"rear": {"device": BACK}}, "node_selector": ""})

    deliver(stage)

    assert stage.limits() == limits_of(BACK)
    assert stage.env().keys() == {"A", "DEVICE_REAR", "DEVICE_REAR_VAR", "DEVICE_REAR_SUFFIX"}
    assert "nodeSelector" not in stage.pod_spec()


def test_an_exported_request_for_a_plugins_device_goes_with_its_role(stage, robot):
    robot.add_node("gpu-a")
    stage.make()
    stage.bind({"main": {"device": "gpu-1"}})
    deliver(stage)
    assert stage.limits() == {GPU: "1"}
    stage.api.patch(stage.url, {"roles": {"main": {"device": LEFT}}})

    stage.apply()

    assert stage.limits() == limits_of(LEFT)
    assert "gpu-a" not in str(stage.pod_spec())


@pytest.mark.parametrize("then", ["apply", "export"])
def test_an_exported_claim_goes_with_its_role(stage, robot, then):
    robot.put(dra.device_class(), dra.resource_slice("rover", dra.gpus("rover")))
    stage.make()
    stage.bind({"main": {"device": "gpu-1"}})
    deliver(stage)
    assert stage.pod_spec()["resourceClaims"]
    stage.api.patch(stage.url, {"roles": {"main": {"device": LEFT}}})

    if then == "apply":
        stage.apply()
    else:
        deliver(stage)

    assert stage.pod_spec()["containers"][0]["resources"] == {"limits": limits_of(LEFT)}
    assert "resourceClaims" not in stage.pod_spec()
    assert "metadata.name" not in str(stage.pod_spec())


@pytest.mark.parametrize("how", ["apply", "edit"])
def test_a_bound_container_can_be_renamed_and_bound_again(stage, how):
    stage.make(how="apply", replicas=0)
    stage.bind()
    stage.apply()
    if how == "apply":
        renamed = deepcopy(stage.manifest)
        renamed["spec"]["template"]["spec"]["containers"][0]["name"] = "main"
        stage.cluster.apply(renamed)
    else:
        containers = [stage.pod_spec()["containers"][0] | {"name": "main"}]
        stage.cluster.patch(
            stage.manifest, {"spec": {"template": {"spec": {"containers": containers}}}}
        )
    assert "Edit the binding" in rechecked(stage.api, stage.binding)["message"]

    target = {"kind": "Deployment", "name": "drive", "container": "main"}
    stage.api.patch(stage.url, {"workload": target, "roles": REBOUND})

    assert stage.apply()["state"] == "done"
    assert stage.limits() == limits_of(BACK, RIGHT)
    assert rechecked(stage.api, stage.binding)["state"] == "in_effect"
    stage.delete()
    assert (stage.limits(), stage.env()) == ({}, {"A": "1"})


def test_the_binding_of_a_deleted_workload_can_be_deleted_while_writes_are_off(stage):
    stage.make()
    stage.bind()
    stage.apply()
    stage.cluster.delete(stage.manifest)
    Cluster.objects.update(allow_writes=False)

    assert stage.delete()["state"] == "done"
    assert stage.api.get(stage.url).status_code == 404
