"""Switching the chart's mode keeps the data."""

import json
import secrets

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.pods import Pod
from tests.support.polling import eventually
from tests.support.slotboard import Server
from tests.support.stand_in import StandIn, kubeconfig

from .conftest import NAMESPACE

pytestmark = pytest.mark.slow

DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/slotboard"


def data_mount(workload):
    [container] = workload["spec"]["template"]["spec"]["containers"]
    return next(each["mountPath"] for each in container["volumeMounts"] if each["name"] == "data")


def test_scaling_out_under_a_new_key_keeps_quotas_and_credentials(helm, postgres, tmp_path):
    volume, limits = tmp_path / "volume", {"example.com/gpu": 2}
    shared = {
        "SLOTBOARD_DATABASE_URL": postgres.create_database(),
        "SLOTBOARD_SECRET_KEY": secrets.token_hex(48),
    }
    scaled = {"mode": "scaled", "secrets": shared | {"SLOTBOARD_REDIS_URL": "redis://127.0.0.1/0"}}

    def migrate():
        [job] = cluster.get(f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs")["items"]
        # In a cluster both see the volume at one path. Here the embedded server ran in no sandbox.
        assert data_mount(job) == embedded_mount
        job = json.loads(json.dumps(job).replace(embedded_mount, str(volume)))
        with Pod(cluster, job, host={"slotboard": volume}) as pod:
            eventually(lambda: pod.process.returncode is not None, timeout=240)
            assert pod.process.returncode == 0, pod.log

    with ControlPlane() as cluster, StandIn() as site:
        helm.install(cluster)
        embedded_mount = data_mount(cluster.get(DEPLOYMENT))
        with Server("--no-demo", data_dir=volume) as embedded:
            upload = {"name": "edge", "kubeconfig": json.dumps(kubeconfig(site.url))}
            upload["allow_writes"] = True
            assert embedded.api.post("clusters/", json=upload).status_code == 201
            assert embedded.api.post("teams/", json={"name": "ml", "limits": limits}).is_success

        helm.install(cluster, scaled)
        assert cluster.get(DEPLOYMENT)["spec"]["strategy"]["type"] == "Recreate"
        migrate()
        site.put("/api/v1/nodes", {"metadata": {"name": "joined-since", "uid": "1"}})
        with Server("--no-demo", env=shared) as server:
            assert server.api.get("teams/ml/").json()["limits"] == limits
            assert server.api.get("clusters/edge/").json()["allow_writes"]  # It is no copy.
            eventually(lambda: server.results("nodes/", name="joined-since"))
            assert server.api.post("teams/", json={"name": "newer"}).is_success

        helm.install(cluster, scaled)
        assert cluster.get(DEPLOYMENT)["spec"]["strategy"]["type"] == "RollingUpdate"
        migrate()
        with Server("--no-demo", env=shared) as server:
            assert [team["name"] for team in server.results("teams/")] == ["ml", "newer"]

        with pytest.raises(AssertionError, match="keeps its data in PostgreSQL"):
            helm.install(cluster)
