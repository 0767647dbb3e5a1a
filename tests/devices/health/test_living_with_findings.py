"""One cause is one finding, a flapping one stays put, and what has left can be found."""

from datetime import timedelta

from django.utils import timezone

from devices.bindings.services import status
from devices.health.queries.alerts import firing
from devices.inventory.severity import Severity
from devices.models import Binding, Finding, Role
from devices.teams.services import survey
from tests.devices.health.ward import Ward
from tests.support.bindings import LEFT, body, camera
from tests.support.fleet import GPU, instance, pod
from tests.support.teams import add_team


def test_a_quota_that_is_passed_twelve_times_is_one_finding_held_open(ward):
    ward.add()
    add_team("ml", {GPU: 1}, "ml")
    closings = 0
    for _ in range(12):
        running = ward.run("burst", "gpu-0", "gpu-1")
        survey.run()
        ward.wait(10)
        ward.fleet.end(running)
        survey.run()
        closings += not ward.wait(15)

    found = ward.finding(state="all")
    assert (found["kind"], found["returns"], closings) == ("over_quota", 11, 2)
    assert found["cleared_at"] and not found["closed_at"]
    assert ward.wait(600) == []

    ward.wait(1000)
    ward.run("later", "gpu-0", "gpu-1")
    survey.run()
    assert ward.finding()["id"] != found["id"]


def test_a_finding_that_is_only_held_open_cannot_be_repaired(ward):
    ward.add(devices={})
    for _ in range(3):
        for usage in ({"cam-1-0": ""}, {}):
            ward.fleet.put(instance("cam-1", ["gpu-a"], usage))
            ward.check()
    found = ward.finding()
    assert (found["kind"], found["repairable"]) == ("blocked", False)
    assert ward.api.post(f"findings/{found['id']}/repair/?dry_run=true").status_code == 409


def test_a_lost_camera_is_one_critical_and_can_still_be_found(robot, clock, api, api_as):
    ward, resource = Ward(robot, clock, api), f"akri.sh/{LEFT}"
    robot.run(pod("eyes", limits={resource: 1}), "rover", devices={resource: [f"{LEFT}-0"]})
    assert api.post("bindings/", body()).status_code == 201
    lost = ward.id_of(LEFT)
    api.patch(f"devices/{lost}/", {"alias": "Port side"})

    robot.delete(camera(LEFT, 0))
    status.check(Binding.objects.get(), None)
    ward.wait()

    assert Finding.objects.filter(kind="vanished", closed_at=None).count() == 2
    found = ward.finding(severity="critical")
    assert found["evidence"]["binding"], "its advice is the more useful"
    assert ward.finding(part_of=found["id"])["subject"] == f"{LEFT}-0"
    assert ward.finding(device="port side")["id"] == found["id"]
    for text in ("port SIDE", LEFT):
        assert [d["id"] for d in api.get("search/", {"q": text}).json()["former_devices"]] == [lost]
    assert api.results("holdings/", device="Port side")[0]["holder"]["pod"] == "eyes"

    robot.put(camera(LEFT, 0))
    assert api.results("former-devices/") == []


def test_what_happened_in_a_period_includes_what_has_closed(ward):
    ward.add()
    ward.fail("gpu-0")
    ward.wait()
    ward.wait(3600)
    friday = timezone.now()
    ward.fail("gpu-0", "gpu-1")
    ward.wait()
    ward.fail("gpu-0")
    ward.wait()

    assert ward.finding(since=friday.isoformat())["subject"] == "gpu-1"
    assert ward.finding(until=(friday - timedelta(seconds=1)).isoformat())["subject"] == "gpu-0"
    assert ward.api.results("findings/", since=friday.isoformat(), state="open") == []


def test_an_organisations_findings_are_its_teams(ward, api_as):
    ward.add()
    add_team("lab-wide", {})
    add_team("vision", {}, "ml", parent="lab-wide")
    add_team("other", {}, "ml-2")
    ward.run("train", "gpu-0")
    ward.run("else", "gpu-1", namespace="ml-2")
    ward.fail("gpu-0", "gpu-1")
    ward.wait()

    for team, subject in (("vision", "gpu-0"), ("LAB-WIDE", "gpu-0"), ("other", "gpu-1")):
        assert ward.finding(team=team)["subject"] == subject
    assert api_as(Role.VIEWER, ward.fleet.cluster, "ml").results("findings/", team="other") == []


def test_a_part_of_a_part_is_alerted_under_the_root_cause(fleet):
    def opened(kind, **fields):
        place = {"cluster": fleet.cluster, "key": kind, "node": "gpu-a", "evidence": {}}
        return Finding.objects.create(
            kind=kind, severity=Severity.WARNING, opened_at=timezone.now(), **place, **fields
        )

    root = opened("node_down")
    middle = opened("agent_silent", part_of=root.pk)
    # One that is only held open keeps the cause that it had, which may since have got its own.
    opened("no_evidence", part_of=middle.pk, cleared_at=timezone.now(), namespace="ml")

    [alert] = firing("https://slots.example.com")

    assert (alert["labels"]["finding"], alert["labels"]["namespace"]) == (root.pk, "ml")
