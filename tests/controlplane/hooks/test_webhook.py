"""The webhook's decisions, without TLS or an API server."""

from datetime import timedelta

import msgspec
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from controlplane.hooks import webhook
from devices.access import SYSTEM
from devices.errors import Invalid
from devices.inventory.demand import RESERVATION_ANNOTATION, pod_demand
from devices.inventory.objects import Pod, PodSpec
from devices.models import Charge, Finding, Reservation
from devices.teams.queries import effects as quota
from devices.teams.services import edits as teams
from devices.teams.services import reservations, survey, sweeps
from tests.support.fleet import GPU, configuration, instance, pod
from tests.support.teams import add_team, admit, review_of, usage_of

CAM, LEFT, RIGHT = "akri.sh/cam", "akri.sh/cam-aaa111", "akri.sh/cam-bbb222"


@pytest.fixture(autouse=True)
def ml(fleet):
    return add_team("ml", {GPU: 2}, "ml", "ml-dev")


def asking(gpus=1, *, reservation=None, **more):
    manifest = pod("train", **{"namespace": "ml", "gpus": gpus} | more)
    if reservation:
        manifest["metadata"]["annotations"] = {RESERVATION_ANNOTATION: reservation}
    return manifest


def sweep(found=None):
    """As if the time had come, and the API server had this under the name."""
    admitted = sweeps.unconfirmed(timezone.now() + sweeps.IN_FLIGHT)
    sweeps.resolve(admitted, [pod_demand(msgspec.convert(found, Pod))] if found else [])


def test_a_denial_names_the_team_limit_usage_and_request(fleet):
    assert admit(fleet, asking(1, namespace="ml-dev")) == {"uid": "call", "allowed": True}

    response = admit(fleet, asking(3))

    assert (response["allowed"], response["status"]["code"]) == (False, 403)
    assert response["status"]["message"] == (
        f"Quota exceeded: team ml has a limit of 2 {GPU}, is using 1 and requested 3 more."
    )
    assert usage_of("ml") == {GPU: 1}
    assert admit(fleet, asking(99, namespace="unowned"))["allowed"]


def test_made_up_resources_do_not_carry_a_pod_past_its_quota(fleet):
    padded = asking(3, limits={f"example.com/made-up-{n}": 1 for n in range(200)})

    response = admit(fleet, padded)

    assert not response["allowed"] and "200 different resources" in response["status"]["message"]
    assert usage_of("ml") == {GPU: 0}


def test_an_organisations_limit_covers_its_teams_together(fleet):
    add_team("org", {"example.com/*": 3})
    add_team("web", parent="org")
    teams.update(SYSTEM, "ml", parent="org")

    assert admit(fleet, asking(2, namespace="web"))["allowed"]
    assert "team org has a limit of 3" in admit(fleet, asking(2))["status"]["message"]


@pytest.mark.parametrize(("mode", "warned", "charged"), [("warn", True, 3), ("off", False, 0)])
def test_the_other_modes_let_it_in(fleet, mode, warned, charged):
    teams.update(SYSTEM, "ml", mode=mode)

    response = admit(fleet, asking(3))

    assert response["allowed"]
    assert ("has a limit of 2" in str(response.get("warnings"))) == warned
    assert usage_of("ml") == {GPU: charged}


def test_a_dry_run_gets_the_real_answer_and_writes_nothing(fleet):
    with CaptureQueriesContext(connection) as queries:
        answers = [admit(fleet, asking(n, owner=("Job", "j")), dryRun=True) for n in (2, 2, 3)]

    assert [answer["allowed"] for answer in answers] == [True, True, False]
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_a_gated_pod_is_checked_and_charged_when_its_last_gate_lifts(fleet):
    free = asking(2)
    gated = free | {"spec": free["spec"] | {"schedulingGates": [{"name": "kueue"}]}}
    rival = fleet.put(asking(1))
    assert admit(fleet, gated)["allowed"]
    assert admit(fleet, gated, old=gated)["allowed"]
    assert usage_of("ml") == {GPU: 1}

    assert not admit(fleet, free, old=gated)["allowed"]
    fleet.delete(rival)
    assert admit(fleet, free, old=gated)["allowed"]
    fleet.put(gated)  # Sync is behind.

    assert usage_of("ml") == {GPU: 2}


def test_other_requests_pass_even_when_the_team_is_over(fleet):
    big = fleet.put(asking(5))

    assert admit(fleet, big, old=big)["allowed"]
    assert admit(fleet, big, operation="DELETE", object=None)["allowed"]
    assert admit(fleet, asking(0))["allowed"]


@pytest.mark.parametrize(
    ("limit", "first", "second", "allowed"),
    [
        (CAM, CAM, LEFT, False),
        (CAM, LEFT, CAM, False),
        (CAM, LEFT, "akri.sh/cam-ccc333", False),  # not discovered yet
        (CAM, LEFT, "akri.sh/cam-decade", True),  # a Configuration of its own
        (LEFT, LEFT, CAM, False),
        (LEFT, LEFT, RIGHT, True),
        ("akri.sh/cam-*", LEFT, CAM, False),
        ("akri.sh/*", LEFT, "akri.sh/scale", False),
        ("akri.sh/a.b", "akri.sh/a.b", "akri.sh/a-b-aaa111", False),
    ],
)
def test_akris_two_names_count_together(fleet, limit, first, second, allowed):
    dotted = instance("a-b-aaa111", ["n"], old=True)
    dotted["spec"]["configurationName"] = "a.b"
    fleet.put(configuration("cam"), configuration("cam-decade"), dotted)
    fleet.put(instance("cam-aaa111", ["n"]), instance("cam-bbb222", ["n"]))
    teams.update(SYSTEM, "ml", limits={limit: 1})

    assert admit(fleet, asking(0, limits={first: 1}))["allowed"]
    assert usage_of("ml")[limit] == 1
    assert admit(fleet, asking(0, limits={second: 1}))["allowed"] == allowed


def test_the_sweep_frees_only_what_the_api_server_does_not_have(fleet):
    late = asking(2)
    admit(fleet, late)
    assert not sweeps.unconfirmed(timezone.now())

    sweep(found=late)
    assert usage_of("ml") == {GPU: 2}
    sweep(found=asking(2))  # another pod of that name
    assert usage_of("ml") == {GPU: 0}
    assert Charge.objects.get().reason == "never_created"
    fleet.put(late)
    assert usage_of("ml") == {GPU: 2}


def test_a_review_that_overstates_a_real_pod_lasts_until_the_sweep(fleet):
    real = asking(1)
    admit(fleet, asking(2) | {"metadata": real["metadata"]})

    sweep(found=real)

    assert usage_of("ml") == {GPU: 1}


def test_pods_draw_on_their_reservation_and_hand_back_to_it(fleet):
    reservation, _ = reservations.reserve(SYSTEM, "ml", "nightly", {GPU: 2})
    first, second = asking(reservation="nightly"), asking(reservation=reservation.pk)
    assert not admit(fleet, asking())["allowed"]
    assert not admit(fleet, asking(3, reservation="nightly"))["allowed"]

    assert admit(fleet, first)["allowed"]
    fleet.put(first, second)
    assert usage_of("ml") == {GPU: 2}
    assert not admit(fleet, asking(reservation="nightly"))["allowed"]
    fleet.delete(second)
    assert usage_of("ml") == {GPU: 2}
    assert admit(fleet, asking(reservation="nightly"))["allowed"]
    sweep()
    assert usage_of("ml") == {GPU: 2}
    reservations.release(SYSTEM, reservation.pk)
    assert usage_of("ml") == {GPU: 1}


def test_a_reservation_serves_neither_another_team_nor_after_its_time(fleet):
    add_team("web", {GPU: 0})
    reservation, _ = reservations.reserve(SYSTEM, "ml", "nightly", {GPU: 2})
    teams.update(SYSTEM, "ml", limits={GPU: 0})
    assert admit(fleet, asking(reservation="nightly"), dryRun=True)["allowed"]
    assert not admit(fleet, asking(reservation=reservation.pk, namespace="web"))["allowed"]

    for model in (Charge, Reservation):
        model.objects.update(expires_at=timezone.now())

    assert usage_of("ml") == {GPU: 0}
    assert not admit(fleet, asking(reservation="nightly"))["allowed"]
    reservations.expire()
    assert Charge.objects.get().reason == "expired"


def test_a_reservation_of_a_configuration_covers_its_instances(fleet):
    teams.update(SYSTEM, "ml", limits={CAM: 1})
    reservations.reserve(SYSTEM, "ml", "shoot", {CAM: 1})

    assert admit(fleet, asking(0, limits={LEFT: 1}, reservation="shoot"))["allowed"]
    assert usage_of("ml") == {CAM: 1}


@pytest.mark.parametrize("ends_by", ["admission", "silence"])
def test_repeated_denials_of_one_controller_are_a_finding(fleet, ends_by):
    def findings(later=timedelta()):
        survey.judge_denials(timezone.now() + later)
        return list(Finding.objects.filter(kind="quota_denials", closed_at=None))

    for owner in [("Job", "sweep")] * 2 + [("Job", "other"), None, None, None]:
        admit(fleet, asking(3, owner=owner))
    assert not findings()
    admit(fleet, asking(3, owner=("Job", "sweep")))
    (finding,) = findings()
    assert (finding.subject, finding.namespace) == ("ml/sweep", "ml")
    assert "3 times" in finding.message

    if ends_by == "admission":
        admit(fleet, asking(1, owner=("Job", "sweep")))
    assert not findings(survey.DENIALS_LAPSE * (ends_by == "silence"))


def test_no_amount_or_annotation_gets_a_pod_past_the_check(fleet):
    assert not admit(fleet, asking("9e18"))["allowed"]
    assert not admit(fleet, asking(3, reservation="\0" * 1000))["allowed"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff",
        b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}',
        review_of(asking()) | {"kind": "Pod"},
        review_of(asking(), uid=7),
        review_of(asking(), object=None),
        review_of(asking(), operation="UPDATE"),
        review_of(asking(), namespace="../secrets"),
        review_of(asking("many")),
        review_of(asking(-1)),
        review_of(asking(0.5)),
        review_of(asking(limits={"example.com/\0": 1})),
        review_of(asking() | {"metadata": {"namespace": "ml", "name": "no-uid"}}),
        msgspec.json.encode(review_of(asking(affinity={"a": 0}))).replace(b"0}", b"[" * 99_999),
    ],
    ids=range(15),
)
def test_a_malformed_review_is_refused_and_changes_nothing(fleet, body):
    with pytest.raises(Invalid, match="not an AdmissionReview"):
        webhook.validate(fleet.cluster, body if type(body) is bytes else msgspec.json.encode(body))

    assert not Charge.objects.exists()


def test_the_effect_of_further_or_changed_pods(fleet):
    def effect(gpus, replicas, replacing=None, namespace="ml"):
        new, old = (n and msgspec.convert(asking(n)["spec"], PodSpec) for n in (gpus, replacing))
        return quota.effect(SYSTEM, fleet.cluster.pk, namespace, new, replicas, replacing=old)

    fleet.put(asking(1))

    assert (effect(1, 1).fits, effect(1, 1).room) == (True, 1)
    assert effect(1, 3).limits == [quota.LimitEffect("ml", GPU, 2, 1, 3, 4, exceeded=True)]
    assert effect(2, 1, replacing=1).fits
    assert effect(1, 1, namespace="unowned") is None
