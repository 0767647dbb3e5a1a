"""An installation that has only the rights of release 0.1.0."""

import json

import pytest
from django.utils import timezone

from controlplane import kube
from controlplane.doctor import Level, access, installation
from controlplane.sync.reader import Pace
from controlplane.sync.resources import RESOURCES
from controlplane.sync.trial import try_cluster
from devices.access.viewer import SYSTEM
from devices.clusters.queries import CLUSTERS
from devices.clusters.services import admin as cluster_admin
from devices.inventory.events import Heard, Kind, SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models import Finding
from devices.models.clusters import SOURCE_TTL
from tests.support import ROOT
from tests.support import fleet as objects
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.simulations import simulate

OLD_RULES = json.loads((ROOT / "tests/data/read-rights-0.1.0.json").read_text())


def states():
    return {each.kind: each.state for each in CLUSTERS.get(SYSTEM, "test").sources}


@pytest.mark.slow
def test_it_works_names_each_right_and_recovers_once_they_are_granted(transactional_db, sync, api):
    def fit():
        (node,) = simulate(api, "fit", pod=objects.pod("p"))["nodes"]
        return node

    with ControlPlane() as server:
        server.apply(manifests("access"))
        role = next(each for each in manifests("access") if each["kind"] == "ClusterRole")
        server.apply(role | {"rules": OLD_RULES})
        server.create(objects.node("n1"))
        account = server.kubeconfig_for("slotboard", "slotboard-access")
        cluster = cluster_admin.add(SYSTEM, account.read_bytes())
        sync(cluster)

        eventually(lambda: CLUSTERS.get(SYSTEM, "test").synced)
        assert not CLUSTERS.get(SYSTEM, "test").stale
        # Its feature gate is off, so there are no rules to miss.
        assert states()[Kind.TAINT_RULES] == SourceState.ABSENT
        forbidden = {kind for kind, state in states().items() if state == SourceState.FORBIDDEN}
        assert {Kind.NAMESPACES, Kind.LIMIT_RANGES, Kind.VOLUMES} <= forbidden
        assert forbidden <= OPTIONAL_KINDS.keys()
        assert fit()["verdict"] == "unknown" and "cannot read resourcequotas" in fit()["summary"]
        # The test's token lasts an hour.
        assert set(Finding.objects.values_list("kind", flat=True)) <= {"credential_expiring"}
        assert {c.subject for c in try_cluster(cluster, []) if c.outcome == "warning"} == forbidden
        assert "failed" not in {check.outcome for check in try_cluster(cluster, [])}
        with kube.connect(account) as client:
            (note,) = access.check(client, writes=False)
        assert note.level == Level.WARN
        assert all(f"watch {RESOURCES[kind].name}" in note.text for kind in forbidden)

        server.apply(manifests("access"))
        eventually(lambda: SourceState.FORBIDDEN not in states().values())
        eventually(lambda: fit()["schedulable"])


def test_doctor_warns_of_a_source_that_only_predictions_need(fleet):
    fleet.apply(Heard(Kind.VOLUMES, SourceState.FORBIDDEN, "Add this rule."))
    warning, rest = installation.sync(fleet.cluster, timezone.now())
    assert (warning.level, warning.fix, rest.level) == (Level.WARN, "Add this rule.", Level.OK)
    assert Kind.VOLUMES in warning.text


@pytest.mark.parametrize("kind", [Kind.PODS, Kind.VOLUMES])
def test_a_quiet_source_is_heard_from_before_it_goes_stale(kind):
    pace, longest_heartbeat = Pace().of(kind), 15
    assert max(pace.watch + pace.grace, pace.poll) + longest_heartbeat < SOURCE_TTL.total_seconds()
