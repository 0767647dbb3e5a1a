"""Usage as sync counts it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from devices.access import SYSTEM
from devices.chargeback.queries.hours import device_hours
from devices.clusters.services import admin as cluster_admin
from devices.core.times import period_in
from devices.inventory.events import Kind
from devices.models import Charge, Finding, NamespaceOwner, Pod, Reservation, UsageSample
from devices.teams.queries import usage_history
from devices.teams.queries.listings import TEAMS
from devices.teams.services import edits as teams
from devices.teams.services import reservations, survey, sweeps
from quotas import consumers
from tests.support.fleet import GPU, Fleet, pod
from tests.support.teams import add_team, admit, usage_of


def container(name, gpus=0, *, sidecar=False, **limits):
    limits = {name: str(count) for name, count in (limits | {GPU: gpus}).items()}
    return {"name": name, "resources": {"limits": limits}, "restartPolicy": "Always" * sidecar}


def hours_ago(hours):
    return (timezone.now() - timedelta(hours=hours)).isoformat()


def hours(**params):
    return {row.team: round(row.hours, 1) for row in device_hours(SYSTEM, params)}


@pytest.fixture
def ml(fleet):
    team = add_team("ml", {GPU: 4})
    NamespaceOwner.objects.update(since=timezone.now() - timedelta(days=1))
    return team


@pytest.mark.parametrize(
    ("init", "main", "charged"),
    [
        ([], [container("a", 1), container("b", 2)], 3),
        ([container("i", 2), container("j", 1)], [container("a", 1)], 2),
        ([container("s", 1, sidecar=True)], [container("a", 1)], 2),
        ([container("s", 1, sidecar=True), container("i", 3)], [container("a", 1)], 4),
        ([container("i", 3), container("s", 1, sidecar=True)], [container("a", 1)], 3),
    ],
)
def test_init_containers_and_sidecars_count_by_kubernetes_rule(fleet, ml, init, main, charged):
    fleet.put(pod("p", namespace="ml", initContainers=init, containers=main))

    assert usage_of("ml") == {GPU: charged}


@pytest.mark.parametrize(
    ("containers", "pinned"),
    [
        ([container("a", cpu=4, memory="1Gi"), container("b", cpu="1500m", memory="1Gi")], 4),
        ([container("a", cpu=4, memory="1Gi"), container("burstable", cpu=1)], None),
        (
            [{"name": "a", "resources": {"requests": {"cpu": "4"}, "limits": {"cpu": "1e999"}}}],
            None,
        ),
    ],
)
def test_only_whole_cpus_of_guaranteed_pods_are_pinned(fleet, ml, containers, pinned):
    fleet.put(pod("p", namespace="ml", containers=containers))

    assert usage_of("ml").get("pinned-cpus") == pinned


def test_a_pod_is_charged_once_from_admission_to_its_end(fleet, ml):
    def tally():
        (gpus,) = TEAMS.get(SYSTEM, "ml").tallies
        return gpus.pending, gpus.held

    train = pod("train", namespace="ml", gpus=3)
    assert admit(fleet, train)["allowed"]
    assert admit(fleet, train)["allowed"]
    assert tally() == (3, 0)
    fleet.put(train)
    assert tally() == (3, 0)
    running = fleet.run(train, "gpu-a")
    Pod.objects.all().delete()
    fleet.relist(Kind.PODS, [running])
    assert tally() == (0, 3)
    fleet.put(running | {"status": {"phase": "Succeeded"}})
    assert tally() == (0, 0)
    assert [(charge.amount, charge.reason) for charge in Charge.objects.all()] == [(3, "finished")]


def test_pods_that_met_no_webhook_count_in_every_cluster_until_a_relist_misses_them(fleet, ml):
    other = Fleet("edge")
    teams.update(SYSTEM, "ml", namespaces=[("lab", "ml"), ("edge", "far")])
    fleet.put(pod("a", namespace="ml", gpus=3), pod("not-ours", namespace="far", gpus=1))
    other.put(pod("b", namespace="far", gpus=3))
    assert usage_of("ml") == {GPU: 6}

    other.relist(Kind.PODS, [])

    assert usage_of("ml") == {GPU: 3}


def test_a_limit_below_usage_evicts_nothing_and_is_a_finding_until_usage_falls(fleet, ml):
    add_team("org", {GPU: 2}, "unused")
    train = fleet.run(pod("train", namespace="ml", gpus=3), "gpu-a")
    standing = Finding.objects.filter(kind="over_quota", closed_at=None).order_by("subject")

    teams.update(SYSTEM, "ml", limits={GPU: 1}, parent="org")

    assert [finding.message for finding in standing] == [
        f"Team ml is using 3 {GPU}; its limit is 1.",
        f"Team org is using 3 {GPU}; its limit is 2.",
    ]
    assert usage_of("ml") == {GPU: 3}
    teams.update(SYSTEM, "ml", parent=None)
    assert [finding.subject for finding in standing.all()] == ["ml"]
    fleet.end(train)
    survey.run()
    assert not standing.all()


def test_a_namespace_takes_its_pods_to_its_new_team_and_leaves_their_hours(fleet, ml):
    started = {"phase": "Running", "startTime": hours_ago(2)}
    fleet.put(pod("train", namespace="ml", gpus=2, node="gpu-a") | {"status": started})

    teams.update(SYSTEM, "ml", namespaces=[])
    add_team("heir", {}, "ml")

    assert (usage_of("ml"), usage_of("heir")) == ({GPU: 0}, {GPU: 2})
    assert hours() == {"ml": 4.0, "heir": 0.0}


def test_a_namespace_disowned_while_sync_waits_for_the_lock_leaves_no_charge(
    fleet, ml, monkeypatch
):
    monkeypatch.setattr(consumers, "hold", lambda _: teams.update(SYSTEM, "ml", namespaces=[]))

    fleet.put(pod("train", namespace="ml", gpus=1))

    assert usage_of("ml") == {GPU: 0}


def test_removing_a_cluster_ends_the_overrun_of_its_pods(fleet, ml):
    fleet.put(pod("train", namespace="ml", gpus=5))
    survey.run()

    cluster_admin.remove(SYSTEM, "lab")
    survey.run()

    assert Finding.objects.get(kind="over_quota").closed_at


def test_device_hours_count_held_time_only(fleet, ml):
    def bound(name, gpus):
        status = {"phase": "Running", "startTime": hours_ago(10)}
        return fleet.put(pod(name, namespace="ml", gpus=gpus, node="gpu-a") | {"status": status})

    fleet.put(pod("waiting", namespace="ml", gpus=100))
    reservations.reserve(SYSTEM, "ml", "spare", {"example.com/nic": 1})
    Charge.objects.update(opened_at=timezone.now() - timedelta(hours=20))
    bound("running", 1)
    ended = {"type": "Ready", "status": "False", "lastTransitionTime": hours_ago(7)}
    fleet.put(bound("done", 2) | {"status": {"phase": "Succeeded", "conditions": [ended]}})
    fleet.put(
        bound("refused", 4) | {"status": {"phase": "Failed", "reason": "TopologyAffinityError"}}
    )

    assert usage_of("ml")[GPU] == 101
    assert hours() == {"ml": 10 + 2 * 3}
    assert hours(since=hours_ago(8), until=hours_ago(4)) == {"ml": 4 + 2 * 1}
    assert hours(until=hours_ago(11)) == {}


def test_usage_over_time_starts_from_the_last_sample_before_the_period(fleet, ml):
    train = fleet.run(pod("train", namespace="ml", gpus=2), "gpu-a")
    fleet.put(pod("next", namespace="ml", gpus=1))
    survey.run()
    UsageSample.objects.update(at=timezone.now() - timedelta(days=40))
    fleet.end(train)
    survey.run()

    period = period_in({})
    (series,) = usage_history.over_time(SYSTEM, "ml", period)

    assert [(point.used, point.held) for point in series.points] == [(3, 2), (1, 0)]
    assert series.points[0].at == period.since


def test_pruning_forgets_only_what_ended_long_ago(fleet, ml):
    fleet.put(pod("stays", namespace="ml", gpus=1))
    fleet.delete(fleet.put(pod("goes", namespace="ml", gpus=1)))
    reservations.release(SYSTEM, reservations.reserve(SYSTEM, "ml", "old", {GPU: 1})[0].pk)
    long_ago = timezone.now() - timedelta(days=400)
    for model in (Charge, Reservation):
        model.objects.exclude(closed_at=None).update(closed_at=long_ago)
    for days, used in ((0, 5), (1, 1)):
        at = long_ago + timedelta(days)
        UsageSample.objects.create(team=ml, resource=GPU, at=at, used=used, held=0)

    sweeps.prune()

    assert [charge.name for charge in Charge.objects.all()] == ["stays"]
    assert not Reservation.objects.exists()
    assert [each.used for each in UsageSample.objects.filter(at__lt=hours_ago(24))] == [1]
