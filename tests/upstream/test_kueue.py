"""Kueue's own definitions, on a real API server, in each version alone."""

import os
from pathlib import Path

import pytest
import yaml

from tests.support.control_plane import ControlPlane
from tests.support.polling import eventually
from tests.support.slotboard import Server
from tests.support.waiting import queued, queues

DEFINITIONS = sorted((Path(os.environ["SLOTBOARD_UPSTREAM_DIR"]) / "kueue").glob("crd-*.yaml"))


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_a_queued_job_is_explained(version):
    objects = [*queues(4, 6, 2, cohort="all", version=version), queued("train", version=version)]
    with ControlPlane() as cluster:
        for file in DEFINITIONS:
            definition = yaml.safe_load(file.read_text())
            (served,) = (each for each in definition["spec"]["versions"] if each["name"] == version)
            definition["spec"]["versions"] = [served | {"storage": True}]
            cluster.apply(definition)
        for each in objects:
            cluster.create(each, fieldValidation="Strict")
            if "status" in each:
                body = {"status": each["status"]}
                cluster.patch(each, body, subresource="status", fieldValidation="Strict")
        with Server(kubeconfig=cluster.kubeconfig) as server:
            (wait,) = eventually(
                lambda: server.results("waiting/", stage="queue", outlook="not_now")
            )
            assert server.results("problems/") == []
    assert "ClusterQueue gpus is using 6 of its 4 (2 borrowed)" in wait["summary"]
    assert (wait["message"], wait["queue"]["cohort"]) == ("insufficient unused quota", "all")
