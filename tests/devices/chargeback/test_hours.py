"""Device-hours outlive what they name, and are either right or marked."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from devices.access import SYSTEM
from devices.chargeback.services import booking
from devices.clusters.services import admin as cluster_admin
from devices.history import services as history
from devices.inventory.events import Kind
from devices.models import DailyHours, NamespaceOwner, Role, SyncSource, UsageRecord
from devices.observe import Observer
from devices.teams.services import edits as teams
from tests.support.fleet import GPU, pod
from tests.support.teams import add_team, member_of

LONG_AGO = datetime(2024, 3, 1, 18, tzinfo=UTC)


def ago(hours):
    return timezone.now() - timedelta(hours=hours)


@pytest.fixture(autouse=True)
def ml(fleet):
    add_team("org", {}, "unused")
    team = add_team("ml", parent="org")
    NamespaceOwner.objects.update(since=LONG_AGO)
    return team


def running(name, since, gpus=1):
    status = {"phase": "Running", "startTime": since.isoformat()}
    return pod(name, namespace="ml", gpus=gpus, node="gpu-a") | {"status": status}


def finished(manifest, at, phase="Failed"):
    containers = [{"name": "app", "state": {"terminated": {"finishedAt": at.isoformat()}}}]
    status = manifest["status"] | {"phase": phase, "containerStatuses": containers}
    return manifest | {"status": status}


def ran(fleet, name, since, hours, gpus=1):
    fleet.put(finished(fleet.put(running(name, since, gpus)), since + timedelta(hours=hours)))


def stop_for(fleet, hours):
    """As if Slotboard had last heard from the cluster that long ago, and now starts again."""
    SyncSource.objects.update(heard_at=ago(hours))
    fleet.observer = Observer(fleet.lease)


def hours(api, **filters):
    rows = api.results("device-hours/", **filters)
    return [(round(row["hours"], 1), round(row["uncertain_hours"], 1)) for row in rows]


@pytest.mark.parametrize("path", ["teams/ml/", "clusters/lab/"])
def test_hours_outlive_their_team_and_cluster(fleet, api, path):
    ran(fleet, "done", ago(10), 3, gpus=2)
    fleet.put(running("train", ago(4)))
    part = {"since": ago(8).isoformat(), "until": ago(1).isoformat()}
    before = api.results("device-hours/", **part)

    assert api.delete(path).status_code == 204

    assert hours(api) == [(10, 0)]
    assert hours(api, **part) == [(5, 0)]
    for team in ("", "ml", "org"):
        assert api.results("device-hours/", team=team, **part) == before
    assert "ml,org,lab,ml," in b"".join(api.get("device-hours/csv/").streaming_content).decode()


def test_members_of_another_team_do_not_see_kept_hours(fleet, api, api_as):
    ran(fleet, "done", ago(10), 3)
    teams.delete(SYSTEM, "ml")
    other = member_of(add_team("other"), Role.VIEWER, api_as)

    assert hours(other) == []
    assert other.get("device-hours/", {"team": "ml"}).status_code == 404
    assert api.get("device-hours/", {"team": "never"}).status_code == 404


@pytest.mark.parametrize("deleted", [False, True])
def test_a_period_older_than_the_retention_keeps_its_total(fleet, api, deleted):
    ran(fleet, "night", LONG_AGO, 10, gpus=2)
    booking.prune()
    ran(fleet, "evening", LONG_AGO + timedelta(hours=1), 1)
    if deleted:
        teams.delete(SYSTEM, "ml")

    booking.prune()
    booking.prune()

    assert not UsageRecord.objects.exists()
    assert DailyHours.objects.count() == 2
    assert hours(api, since="2024-01-01") == [(21, 0)]
    assert hours(api, since="2024-03-02", until="2024-03-03") == [(8, 0)]
    assert hours(api, since="2024-03-01T21:00Z", until="2024-03-03") == [(14.5, 6.5)]


def test_a_pod_that_failed_unobserved_is_billed_to_its_own_end(fleet, api):
    train = fleet.put(running("train", ago(10)))
    stop_for(fleet, 8)

    fleet.relist(Kind.PODS, [finished(train, ago(7))])

    assert hours(api) == [(3, 0)]


def test_a_deletion_that_the_watch_brings_late_is_billed_to_its_own_time(fleet, api):
    train = fleet.put(running("train", ago(10)))
    stop_for(fleet, 8)
    fleet.put(pod("first-news"))
    train["metadata"]["deletionTimestamp"] = ago(6).isoformat()

    fleet.delete(train)

    assert hours(api) == [(4, 0)]


def test_pods_that_ran_wholly_unobserved_are_billed_once(fleet, api):
    waited = running("waited", ago(7))
    fleet.put(waited | {"spec": waited["spec"] | {"nodeName": ""}, "status": {}})
    stop_for(fleet, 8)
    ended = [finished(each, ago(5), "Succeeded") for each in (waited, running("new", ago(6)))]

    fleet.relist(Kind.PODS, ended)
    fleet.delete(*ended)

    assert hours(api) == [(3, 0)]


def test_a_pod_that_vanished_unobserved_is_marked_for_good(fleet, api, settings):
    fleet.put(running("train", ago(100)))
    stop_for(fleet, 8)
    assert hours(api) == [(100, 8)], "it may have ended already"

    fleet.relist(Kind.PODS, [])

    assert hours(api) == [(100, 8)]
    assert hours(api, until=ago(9).isoformat()) == [(91, 0)]
    settings.HISTORY_DAYS = 0
    booking.prune()
    assert (hours(api), UsageRecord.objects.count()) == ([(100, 8)], 0)


def test_a_pod_that_outlasts_the_break_is_not_marked(fleet, api):
    train = fleet.put(running("train", ago(10)))
    stop_for(fleet, 8)

    fleet.relist(Kind.PODS, [train])

    assert hours(api) == [(10, 0)]


def test_a_paused_clusters_hours_stay_marked_after_its_removal(fleet, api):
    fleet.put(running("train", ago(10)))
    history.note_coverage()
    assert not api.results("device-hours/")[0]["gaps"]
    cluster_admin.update(SYSTEM, "lab", paused=True)
    SyncSource.objects.update(heard_at=ago(2))

    cluster_admin.remove(SYSTEM, "lab")

    (row,) = api.results("device-hours/")
    assert (hours(api), row["resource"], row["gaps"]) == ([(10, 2)], GPU, True)
