"""Removing a cluster keeps its history, and adding it again gives teams their namespaces back."""

import pytest

from devices.access import SYSTEM
from devices.clusters.services import admin as cluster_admin
from devices.clusters.services import registry as clusters
from devices.models import AuditEntry, Role
from devices.teams.services import edits as teams
from tests.support.fleet import GPU, Fleet, pod
from tests.support.teams import add_team, admit, usage_of


@pytest.fixture
def lab(db):
    lab = Fleet(uid="first")
    lab.add_node("gpu-a")
    add_team("ml", {GPU: 1})
    lab.run(pod("train", namespace="ml", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]})
    return lab


@pytest.mark.parametrize("name", ["lab", "renamed"])
def test_quotas_hold_again_when_the_same_cluster_returns(lab, api, api_as, name):
    cluster_admin.remove(SYSTEM, "lab")
    back = Fleet(name)
    back.put(pod("train", namespace="ml", gpus=1))

    clusters.confirm_identity(back.cluster.pk, "first")

    assert api.get("teams/ml/").json()["namespaces"] == [{"cluster": name, "name": "ml"}]
    assert usage_of("ml") == {GPU: 1}
    assert not admit(back, pod("more", namespace="ml", gpus=1))["allowed"]
    assert AuditEntry.objects.last().reason == f"Cluster {name} was added again."
    local = api_as(Role.VIEWER, back.cluster)
    assert [len(local.results(path)) for path in ("holdings/", "gaps/")] == [1, 1]


def test_another_cluster_of_the_same_name_inherits_nothing(lab, api, api_as):
    cluster_admin.remove(SYSTEM, "lab")
    other = Fleet()

    clusters.confirm_identity(other.cluster.pk, "second")

    assert api.get("teams/ml/").json()["namespaces"] == []
    assert api_as(Role.VIEWER, other.cluster).results("holdings/") == []


def test_a_cluster_with_no_known_uid_returns_by_name(fleet, api):
    add_team("ml")
    add_team("gone")
    cluster_admin.remove(SYSTEM, "lab")
    teams.delete(SYSTEM, "gone")

    Fleet()

    assert [len(team["namespaces"]) for team in api.results("teams/")] == [1]


def test_a_namespace_that_has_a_new_owner_stays_with_it(lab, api):
    cluster_admin.remove(SYSTEM, "lab")
    back = Fleet()
    add_team("new", {}, "ml")

    clusters.confirm_identity(back.cluster.pk, "first")

    assert [len(team["namespaces"]) for team in api.results("teams/")] == [0, 1]


def test_holdings_outlive_their_cluster(lab, api):
    cluster_admin.remove(SYSTEM, "lab")

    (holding,) = api.results("holdings/", cluster="lab", slot="gpu-0")

    assert (holding["cluster"], holding["holder"]["pod"]) == ("lab", "train")
    assert holding["until"]
    assert api.results("holdings/", cluster="other") == []
