"""Deleting one set of manifests leaves the namespace that it shares with the others."""

import subprocess

import pytest
import yaml

from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.processes import program

pytestmark = pytest.mark.slow

ACCOUNTS = "/api/v1/namespaces/slotboard/serviceaccounts"


def test_kubectl_delete_removes_a_set_and_keeps_the_namespace(tmp_path):
    def kubectl(*arguments, objects=()):
        command = [program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", *arguments]
        command.append(f"--cache-dir={tmp_path}")
        text = yaml.safe_dump_all(objects)
        return subprocess.run(command, input=text, capture_output=True, text=True)

    def may_delete_namespace():
        return kubectl("delete", "namespace", "slotboard", "--dry-run=server").returncode == 0

    with ControlPlane() as cluster:
        theirs = {"name": "theirs", "namespace": "slotboard"}
        for name in ("agent", "access"):
            printed = manifests(name)
            assert kubectl("apply", "-f", "-", objects=printed).returncode == 0
            cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": theirs})
            eventually(lambda: not may_delete_namespace())

            [complaint] = kubectl("delete", "-f", "-", objects=printed).stderr.splitlines()

            assert "Namespace slotboard is kept" in complaint
            assert [each["kind"] for each in printed if cluster.exists(each)] == ["Namespace"]
            assert cluster.get("/api/v1/namespaces/slotboard")["status"]["phase"] == "Active"
            assert cluster.exists(f"{ACCOUNTS}/theirs")
            eventually(may_delete_namespace)
