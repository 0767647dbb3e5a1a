"""The first scheduler's configuration is what the end-to-end tests run the scheduler with."""

import pytest
import yaml

from controlplane.manifests.scheduler import CLIENT_FOLDER, NAME
from tests.support.control_plane import start_scheduler
from tests.support.fleet import node
from tests.support.manifests import manifests
from tests.support.scheduling import gpu_pod

WAY = ["scheduler", "--cluster", "prod", "--url", "https://localhost:1/"]


def test_without_an_authority_the_scheduler_is_not_told_to_trust_anyone():
    ((extender,),) = [each["extenders"] for each in manifests(*WAY)]
    assert extender["urlPrefix"] == "https://localhost:1/hooks/prod/scheduler"
    assert (extender["enableHTTPS"], extender["bindVerb"]) == (False, "bind")
    assert extender["managedResources"] == [{"name": "nvidia.com/gpu"}]


def test_only_extended_resources_can_be_managed(capsys):
    with pytest.raises(SystemExit):
        manifests(*WAY, "--resource", "cpu")
    assert "no extended resource" in capsys.readouterr().err


def test_the_second_scheduler_leads_and_binds_under_its_own_rights(control_plane, tmp_path):
    cluster, printed = control_plane, manifests(*WAY, "--second", "kube-scheduler:1", "--no-bind")
    cluster.apply(printed)
    (text,) = [each["data"]["config.yaml"] for each in printed if each["kind"] == "ConfigMap"]
    text = text.replace(f"{CLIENT_FOLDER}/tls.crt", str(cluster.cert))
    configuration = yaml.safe_load(text.replace(f"{CLIENT_FOLDER}/tls.key", str(cluster.key)))
    configuration["clientConnection"] = {
        "kubeconfig": str(cluster.kubeconfig_for("slotboard", NAME))
    }
    machine = cluster.create(node("second-scheduler", resources={"example.com/second": 1}))
    options = {"namespace": cluster.namespace(), "resource": "example.com/second"}
    pod = cluster.create(gpu_pod("train", 1, schedulerName=NAME, **options))

    scheduler = start_scheduler(cluster, tmp_path, configuration)
    try:
        scheduler.wait_for("a binding", lambda: cluster.get(pod)["spec"].get("nodeName"))
    finally:
        scheduler.kill()
        cluster.delete(pod)
        cluster.delete(machine)
