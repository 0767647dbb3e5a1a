"""Applying and deleting bindings on a real API server, whose rules of ownership decide."""

import pytest
import yaml

from devices.models import AuditEntry, Cluster, Finding
from tests.support.bindings import (
    BACK,
    DOOR,
    LEFT,
    PLACED,
    RIGHT,
    checked,
    finish,
    rechecked,
)
from tests.support.clusters import REQUIRED
from tests.support.fleet import GPU, configuration

SURGING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}}


def managers(whole):
    return {entry["manager"] for entry in whole["metadata"]["managedFields"]}


@pytest.mark.parametrize("how", ["create", "apply"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Deployment", {}),
        ("Deployment", {"strategy": {"type": "Recreate"}}),
        ("Deployment", {"strategy": SURGING, "pod_spec": PLACED}),
        ("Deployment", {"pod_spec": {"nodeSelector": {"os": "linux"}}}),
        ("StatefulSet", {}),
        ("DaemonSet", {"updateStrategy": SURGING}),
        ("CronJob", {"pod_spec": PLACED}),
    ],
)
def test_rebinding_and_deleting_remove_exactly_what_was_added(stage, kind, options, how):
    before = stage.make(kind, how, **options)
    stage.bind(node_selector="model=rover")

    assert stage.apply()["state"] == "done"
    assert stage.limits() == {f"akri.sh/{LEFT}": "1", f"akri.sh/{RIGHT}": "1"}
    assert stage.env()["DEVICE_LEFT"] == LEFT
    assert stage.env()["DEVICE_LEFT_VAR"] == "UDEV_DEVNODE_3FA2C1"
    assert "rover" in str(stage.pod_spec())
    assert managers(stage.live()) == managers(before) | {"slotboard"}
    spec = stage.live()["spec"]
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    assert strategy.get("rollingUpdate", {}).get("maxSurge", 0) == 0

    stage.api.patch(stage.url, {"roles": {"rear": {"device": BACK}}, "node_selector": "!spot"})
    assert stage.apply()["state"] == "done"
    assert stage.limits() == {f"akri.sh/{BACK}": "1"}
    assert stage.env().keys() == {"A", "DEVICE_REAR", "DEVICE_REAR_VAR", "DEVICE_REAR_SUFFIX"}
    assert '"model"' not in str(stage.pod_spec()).replace("'", '"')

    assert stage.delete()["state"] == "done"
    after = stage.live()
    assert after["spec"] == before["spec"]
    assert after["metadata"]["annotations"].keys() == before["metadata"]["annotations"].keys()
    assert managers(after) == managers(before)
    assert stage.api.get(stage.url).status_code == 404


def test_the_authors_affinity_is_narrowed_in_every_term_and_the_preview_says_so(stage):
    stage.make(pod_spec=PLACED)
    asked = stage.body(node_selector="model in (rover,lander)")
    warnings = " ".join(stage.api.post("bindings/?dry_run=true", asked).json()["warnings"])
    stage.bind(node_selector=asked["node_selector"])

    job = stage.apply()

    terms = stage.pod_spec()["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [[each["key"] for each in t["matchExpressions"]] for t in terms] == [
        ["zone", "model"]
    ] * 2
    assert stage.pod_spec()["nodeSelector"] == {"os": "linux"}
    assert "node affinity" in warnings
    assert "rollout strategy" in warnings
    assert "nodeAffinity" in job["result"]["taken_over"]


def test_what_others_change_meanwhile_outlasts_the_binding(stage):
    stage.make()
    stage.bind()
    stage.apply()
    stage.set_env("B", "2")
    theirs = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}
    stage.cluster.patch(stage.manifest, {"spec": {"strategy": theirs}})

    stage.delete()

    assert stage.env() == {"A": "1", "B": "2"}
    assert stage.live()["spec"]["strategy"] == theirs


def test_a_conflict_is_shown_and_forced_only_on_request(stage):
    stage.make()
    stage.set_env("DEVICE_LEFT", "hunter2")
    before = stage.live()
    preview = stage.api.post("bindings/?dry_run=true", stage.body())
    stage.bind()

    job, binding = stage.apply(), stage.api.get(stage.url).json()

    assert "env[DEVICE_LEFT].value is set by someone" in preview.json()["conflicts"][0]
    assert (job["state"], binding["error_code"]) == ("failed", "field_conflict")
    assert "someone" in binding["error"]
    assert stage.live() == before

    assert stage.apply(force=True)["state"] == "done"
    assert (stage.env()["DEVICE_LEFT"], stage.api.get(stage.url).json()["error"]) == (LEFT, None)
    stage.delete()
    assert stage.live()["spec"] == before["spec"]
    assert "hunter2" not in f"{preview.content} {list(AuditEntry.objects.values())}"


def test_a_device_with_a_slot_to_spare_leaves_the_strategy_alone(stage):
    before = stage.make()
    stage.bind({"door": {"device": DOOR}})
    stage.apply()

    assert stage.live()["spec"]["strategy"] == before["spec"]["strategy"]


def test_a_plugins_device_pins_the_node_and_keeps_a_larger_request(stage, robot):
    robot.add_node("gpu-a")
    container = {"name": "app", "image": "x", "resources": {"limits": {GPU: "2"}}}
    stage.make(pod_spec={"containers": [container]})
    stage.bind({"main": {"device": "gpu-1"}})

    preview = stage.api.post(f"{stage.url}apply/?dry_run=true").json()
    stage.apply()

    assert any("only the node" in warning for warning in preview["warnings"])
    (term,) = stage.pod_spec()["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert (term["matchFields"][0]["values"], stage.limits()) == (["gpu-a"], {GPU: "2"})


def test_a_fleets_roles_ask_for_configurations_and_say_how_to_tell_them_apart(stage, robot):
    sides = ("left", "right")
    for side in sides:
        robot.put(configuration(f"cam-{side}", brokerProperties={"FPS": "30", "SIDE": side}))
    stage.make(replicas=20)
    stage.bind({side: {"configuration": f"cam-{side}"} for side in sides})
    stage.apply()

    assert stage.limits() == {"akri.sh/cam-left": "1", "akri.sh/cam-right": "1"}
    assert stage.env()["DEVICE_RIGHT_MARKER"] == "SIDE=right"
    assert stage.live()["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}


def test_drift_is_reported_and_never_mended_unasked(stage):
    stage.make(replicas=0)
    stage.bind()
    stage.apply()
    assert checked(stage.api, stage.binding)["state"] == "in_effect"

    stage.set_env("DEVICE_LEFT", BACK)
    drifted = rechecked(stage.api, stage.binding)

    assert drifted["state"] == "drifted"
    assert "DEVICE_LEFT" in drifted["message"]
    assert Finding.objects.get(closed_at=None, origin="bindings").kind == "binding_drifted"
    assert stage.env()["DEVICE_LEFT"] == BACK

    stage.cluster.delete(stage.manifest)
    assert rechecked(stage.api, stage.binding)["state"] == "broken"
    assert stage.apply()["state"] == "failed"
    assert not stage.cluster.exists(stage.manifest)
    assert stage.delete()["state"] == "done"
    assert not Finding.objects.filter(closed_at=None, origin="bindings").exists()


def test_a_managed_workload_defaults_to_export_and_the_exported_patch_takes_effect(stage):
    stage.make(replicas=0, pod_spec=PLACED)
    tracked = {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "x"}}}
    stage.cluster.patch(stage.manifest, tracked)
    assert stage.api.post("bindings/?dry_run=true", stage.body()).json()["suggested"] == "export"
    stage.bind(node_selector="model=rover")
    assert (stage.binding["state"], stage.binding["managed_by"]) == ("pending", "Argo CD")

    exported = stage.api.get(f"{stage.url}patch/").content
    stage.cluster.patch(stage.manifest, yaml.safe_load(exported), kind="strategic")

    assert rechecked(stage.api, stage.binding)["state"] == "in_effect"
    assert stage.api.get(f"{stage.url}patch/").content == exported
    stage.api.patch(stage.url, {"node_selector": "!spot"})
    following = stage.api.get(f"{stage.url}patch/").content.decode()
    assert ("key: model" in following, following.count("key: zone")) == (False, 2)
    patched = stage.live()
    stage.delete()
    assert stage.live() == patched


def test_a_failed_write_leaves_the_binding_with_the_reason_and_can_be_retried(stage):
    stage.make()
    stage.bind()
    account = {"name": "reader", "namespace": stage.namespace}
    stage.cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
    Cluster.objects.update(kubeconfig=str(stage.cluster.kubeconfig_for(stage.namespace, "reader")))

    assert stage.apply()["state"] == "failed"
    assert "forbidden" in stage.api.get(stage.url).json()["error"]

    Cluster.objects.update(kubeconfig=str(stage.cluster.kubeconfig))
    assert stage.apply()["state"] == "done"
    audited = AuditEntry.objects.order_by("pk").values_list("action", flat=True)
    assert [action.removeprefix("binding.") for action in audited] == [
        *("create", "apply", "write_failed", "apply", "written")
    ]


def test_nothing_is_written_once_writes_are_off_though_it_was_queued_before(stage):
    before = stage.make()
    stage.bind()
    queued = stage.api.post(f"{stage.url}apply/")
    Cluster.objects.update(allow_writes=False)

    assert finish(stage.api, queued)["state"] == "failed"
    assert stage.live() == before
    assert stage.api.delete(stage.url).json()["code"] == "writes_disabled"
    assert stage.api.delete(f"{stage.url}?orphan=true").status_code == 202
    assert stage.api.get(stage.url).status_code == 404


def test_an_apply_that_a_deletion_or_an_edit_overtook_writes_nothing(stage):
    before = stage.make()
    stage.bind()
    first = stage.api.post(f"{stage.url}apply/")
    stage.api.patch(stage.url, {"node_selector": "!spot"})
    assert finish(stage.api, first)["state"] == "failed"
    second = stage.api.post(f"{stage.url}apply/")

    stage.delete()

    assert finish(stage.api, second)["state"] == "failed"
    assert stage.live() == before


def test_workloads_are_offered_with_their_declared_roles_and_a_missing_one_is_refused(stage):
    stage.make("CronJob")

    offered = stage.api.get("bindings/workloads/", {"cluster": "lab", "namespace": stage.namespace})
    refused = stage.api.post("bindings/", stage.body(workload="absent"))

    (found,) = offered.json()["results"]
    assert (found["kind"], found["roles"]) == ("CronJob", ["left", "right"])
    assert list(refused.json()["fields"]) == ["workload.name"]
