"""A refusal rests on devices that are known to be taken, each counted once."""

import pytest

from controlplane.tasks.teams import probe_cluster
from devices.access import SYSTEM
from devices.clusters.services import admin as cluster_admin
from devices.clusters.services import registry as clusters
from devices.models import AuditEntry, Change, NamespaceOwner
from devices.teams.services import survey
from tests.support import dra
from tests.support.fleet import GPU, pod
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.teams import add_team, admit, usage_of

pytestmark = pytest.mark.races


def claim_for(owner, name):
    claim = dra.claim(name)
    claim["metadata"] |= {
        "annotations": {"resource.kubernetes.io/extended-resource-claim": "true"},
        "ownerReferences": [{"kind": "Pod", "name": "train", "uid": owner["metadata"]["uid"]}],
    }
    return claim


def allowed(fleet, claim):
    return admit(fleet, claim, kind={"kind": "ResourceClaim"})["allowed"]


@pytest.mark.parametrize("pattern", ["*", "*gpu*"])
def test_a_pattern_counts_a_dra_device_once(fleet, pattern):
    fleet.put(dra.device_class(extendedResourceName=GPU))
    add_team("default", {pattern: 1})
    train = fleet.put(pod("train", gpus=1))
    claim, once = claim_for(train, "made"), {pattern: 1, GPU: 1, dra.DRIVER: 1}

    assert allowed(fleet, claim)
    assert not allowed(fleet, claim_for(train, "second"))
    assert usage_of("default") == once

    train["spec"]["nodeName"] = "n1"
    train["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "made"}
    fleet.put(train, dra.allocated(claim, dra.result("n1", "a"), to=[train]))
    assert usage_of("default") == once
    assert "is using 1 and" in admit(fleet, pod("more", gpus=1))["status"]["message"]


def test_a_claim_that_the_scheduler_did_not_make_for_the_pod_counts_as_well(fleet):
    fleet.put(dra.device_class(extendedResourceName=GPU))
    add_team("default", {"*": 1})
    claim = claim_for(fleet.put(pod("train", gpus=1, node="n1")), "own")

    assert not allowed(fleet, claim)
    fleet.put(claim)
    assert usage_of("default")["*"] == 2


def test_pods_last_seen_in_a_paused_cluster_refuse_nobody(fleet, api):
    add_team("default", {GPU: 2})
    fleet.put(pod("long-gone", gpus=2))
    assert not admit(fleet, pod("before", gpus=1))["allowed"]
    cluster_admin.update(SYSTEM, "lab", paused=True)

    answer = admit(fleet, pod("next", gpus=2))

    assert answer["allowed"]
    assert "paused cluster" in answer["warnings"][0]
    assert not admit(fleet, pod("too-large-anyway", gpus=3))["allowed"]
    assert "paused" in api.get("teams/default/").json()["guards"][0]["problem"]


def test_open_audit_pages_hear_of_a_reservation_from_the_survey(fleet, api):
    add_team("ml", {GPU: 2})
    Change.objects.all().delete()
    api.post("reservations/", {"team": "ml", "key": "night", "resources": {GPU: 2}})
    survey.run()

    assert "audit" in Change.objects.get().topics


def test_a_reservation_and_its_release_are_audited_once(fleet, api):
    add_team("ml", {GPU: 2})
    body = {"team": "ml", "key": "night", "resources": {GPU: 2}}
    made, _ = (api.post("reservations/", body).json() for _ in range(2))
    assert api.post("reservations/", body | {"key": "refused"}).status_code == 409
    for _ in range(2):
        api.delete(f"reservations/{made['id']}/")

    create, release = AuditEntry.objects.filter(subject__startswith="ml/").order_by("pk")

    assert (create.action, release.action) == ("reservation.create", "reservation.release")
    assert (release.actor, release.subject) == (api.user.username, "ml/night")
    assert create.after["resources"] == release.before["resources"] == {GPU: 2}


def test_following_the_advice_lets_the_probe_be_sent(control_plane, api):
    control_plane.apply(manifests("access"))
    kubeconfig = control_plane.kubeconfig_for("slotboard", "slotboard-access")
    cluster = clusters.register("lab", kubeconfig=str(kubeconfig))
    add_team("default")

    def problem():
        probe_cluster(cluster.pk, [NamespaceOwner.objects.get().pk])
        return api.get("teams/default/").json()["guards"][0]["problem"]

    assert "--probe-as" in problem()
    flags = ["--cluster", "lab", "--url", "https://127.0.0.1:1", "--probe-as", "slotboard-access"]
    _, *right = manifests("webhook", *flags)
    control_plane.apply(right)
    eventually(lambda: "accepted a dry run" in problem())
