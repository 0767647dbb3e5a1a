"""What only a real API server can show: RBAC, CRDs coming and going, and a restart."""

import pytest

from controlplane.sync.trial import try_cluster
from devices.access.viewer import SYSTEM
from devices.clusters.queries import CLUSTERS
from devices.clusters.services import admin as cluster_admin
from devices.models import DeviceInstance, Node
from tests.support import akri, fleet
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.slow_list import check_it_finishes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with ControlPlane() as private:
        yield private


@pytest.fixture
def cluster(transactional_db, server):
    """Added as the manual says: by uploading the least-privilege account's kubeconfig."""
    server.apply(manifests("access"), force=True)
    account = server.kubeconfig_for("slotboard", "slotboard-access")
    return cluster_admin.add(SYSTEM, account.read_bytes())


def source(kind):
    return next(each for each in CLUSTERS.get(SYSTEM, "test").sources if each.kind == kind)


def names(model):
    return set(model.objects.values_list("name", flat=True))


def test_a_crd_that_is_absent_then_forbidden_then_allowed_then_removed(server, cluster, sync):
    role = next(each for each in manifests("access") if each["kind"] == "ClusterRole")
    others = [rule for rule in role["rules"] if "akri.sh" not in rule["apiGroups"]]
    server.apply(role | {"rules": others})
    sync(cluster)
    eventually(lambda: CLUSTERS.get(SYSTEM, "test").synced)
    assert source("instances").state == "absent"
    assert {check.outcome for check in try_cluster(cluster, [])} == {"passed", "absent"}

    definitions = server.apply(akri.crds())
    server.create(fleet.instance("cam-1", ["edge"], namespace="default"))
    eventually(lambda: source("instances").state == "forbidden")
    assert 'resources: ["instances"], verbs: [list, watch]' in source("instances").detail
    assert source("nodes").current
    failed = {check.subject for check in try_cluster(cluster, []) if check.outcome == "failed"}
    assert failed == {"configurations", "instances"}

    server.apply(role)
    eventually(lambda: names(DeviceInstance) == {"cam-1"})

    for definition in definitions:
        server.delete(definition)
    eventually(lambda: source("instances").state == "absent")
    assert names(DeviceInstance) == set()


def test_a_list_that_outlasts_compaction_finishes(server, cluster, sync, monkeypatch):
    check_it_finishes(server, cluster, sync, monkeypatch, seconds=5, pause=0.1)


def test_an_outage_dims_the_cluster_and_sync_goes_on_after_it(server, cluster, sync):
    before = server.create(fleet.node("before"))
    sync(cluster)
    eventually(lambda: names(Node) == {"before"})

    server.stop()
    eventually(lambda: "Cannot reach" in source("nodes").detail)
    assert CLUSTERS.get(SYSTEM, "test").stale
    assert names(Node) == {"before"}

    server.compact()
    server.start()
    server.delete(before)
    server.create(fleet.node("after"))
    eventually(lambda: names(Node) == {"after"} and not CLUSTERS.get(SYSTEM, "test").stale)
