"""When a repair is refused, and what it does when the cluster moves under it."""

from contextlib import suppress
from datetime import timedelta

import pytest

from controlplane import kube
from devices.access import SYSTEM
from devices.findings import services as findings
from devices.models import AuditEntry, Cluster, Finding, Repair, Role
from devices.repairs.services import requests as repairs
from devices.repairs.services.turns import HOLD, TakenOver, Turn
from tests.devices.repairs.rig import GRACE, PATH, SLOT_0, SLOT_1, Crash, open_findings

pytestmark = pytest.mark.races


def leak_in(rig):
    rig.a.claim(SLOT_0)
    assert rig.wait(GRACE + 1) == [("leak", SLOT_0)]
    return rig


@pytest.fixture
def leaky(rig):
    return leak_in(rig)


@pytest.fixture
def around_patches(monkeypatch):
    """`around_patches(before=f, after=g)` calls them with the number of each of Slotboard's."""

    def install(before=lambda n: None, after=lambda n: None):
        request, sent = kube.Client.request, []

        def intercepted(self, method, path, body=None, **options):
            if method != "PATCH":
                return request(self, method, path, body, **options)
            sent.append(body)
            before(len(sent))
            answer = request(self, method, path, body, **options)
            after(len(sent))
            return answer

        monkeypatch.setattr(kube.Client, "request", intercepted)
        return sent

    return install


def actions():
    return list(AuditEntry.objects.order_by("id").values_list("action", flat=True))


def test_the_api_previews_the_patches_that_it_then_sends(leaky, api, around_patches):
    path, sent = f"findings/{leaky.finding('leak').pk}/repair/", around_patches()
    first, second = api.post(f"{path}?dry_run=true").json()["patches"]
    assert not Repair.objects.exists()

    accepted = api.post(path, {"reason": "Robot 4 needs it."})
    assert accepted.status_code == 202
    assert api.post(path).json()["id"] == accepted.json()["id"]
    leaky.carry_on(Repair.objects.get())

    assert api.get(accepted["Location"]).json()["state"] == "done"
    assert (sent[0], sent[1][1:]) == (first["body"], second["body"][1:])
    *_, blank, _ = api.results("audit/", subject=SLOT_0)
    assert actions() == ["repair.request", "slot.blank", "slot.remove", "repair.done"]
    assert (blank["actor"], blank["reason"]) == (api.user.username, "Robot 4 needs it.")
    assert (blank["before"], blank["after"]) == ({SLOT_0: "a"}, {SLOT_0: ""})
    leaky.wait(1)
    assert api.post(path).json()["code"] == "closed"


def test_a_repair_needs_an_operator_of_the_whole_cluster(leaky, api_as):
    path, cluster = f"findings/{leaky.finding('leak').pk}/repair/", leaky.fleet.cluster

    assert api_as(Role.VIEWER).post(path).status_code == 403
    assert api_as(Role.OPERATOR, cluster, "default").post(path).status_code == 403
    assert api_as(Role.OPERATOR, cluster).post(path).status_code == 202


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("writes_disabled", lambda rig: Cluster.objects.update(allow_writes=False)),
        ("no_evidence", lambda rig: rig.silence("a")),
        ("no_evidence", lambda rig: rig.fleet.disconnect()),
        ("no_evidence", lambda rig: (rig.silence("b"), rig.bind("b"), rig.wait(0))),
        ("unreported", lambda rig: (rig.bind("a"), rig.wait(0))),
        ("unreported", lambda rig: (rig.bind("a", "akri.sh/cam"), rig.wait(0))),
    ],
)
def test_refusals(leaky, api, code, spoil):
    finding = leaky.finding("leak")
    spoil(leaky)

    response = api.post(f"findings/{finding.pk}/repair/")

    assert (response.status_code, response.json()["code"]) == (409, code)
    assert (leaky.usage, actions()) == ({SLOT_0: "a"}, [])


def test_an_agent_that_has_just_stopped_is_waited_for_in_vain(leaky):
    repair = leaky.request("leak")
    leaky.silent.add("a")

    leaky.carry_on(repair, lambda: leaky.wait(20) and leaky.silence("a"))

    assert (repair.outcome, actions()) == ("refused", ["repair.request", "repair.refused"])


def test_a_pod_that_sync_has_yet_to_see_stops_the_first_write(leaky, around_patches):
    repair, sent = leaky.request("leak"), around_patches()
    leaky.fleet.publish("a")
    leaky.run("a", SLOT_0)

    assert (leaky.carry_on(repair).outcome, sent) == ("refused", [])


@pytest.mark.parametrize("kind", ["leak", "wrong_owner"])
def test_older_akri_is_offered_no_repair_that_could_double_book(old_rig, api, kind):
    old_rig.a.claim(SLOT_0)
    if kind == "wrong_owner":
        old_rig.run("b", SLOT_0)
    old_rig.wait(GRACE + 1)
    finding = old_rig.finding(kind)
    Cluster.objects.update(auto_repair=True)

    repairs.request_automatic()
    refusal = api.post(f"findings/{finding.pk}/repair/").json()

    assert (refusal["code"], Repair.objects.count()) == ("no_repair", 0)
    assert "leave it to Akri's agent" in refusal["detail"]


def test_a_slot_reused_just_before_the_patch_is_put_back(leaky, around_patches):
    rig = leaky
    around_patches(before=lambda n: n == 1 and rig.a.claim(SLOT_0) and rig.run("a", SLOT_0))

    repair = rig.carry_on(rig.request("leak"))

    assert (repair.outcome, repair.races, rig.usage[SLOT_0]) == ("refused", 0, "a")
    assert actions() == ["repair.request", "slot.blank", "slot.book", "repair.refused"]
    assert not rig.b.claim(SLOT_0)
    assert rig.a.release(SLOT_0)
    assert not rig.usage.get(SLOT_0)


def test_a_lost_race_is_a_finding_until_the_repair_has_decided_again(leaky, around_patches):
    around_patches(before=lambda n: n == 1 and leaky.b.claim(SLOT_1) and leaky.run("b", SLOT_1))
    seen = set()

    repair = leaky.carry_on(leaky.request("leak"), lambda: seen.update(open_findings()))

    assert (repair.outcome, repair.races, leaky.usage) == ("done", 1, {SLOT_1: "b"})
    assert seen == {("leak", SLOT_0), ("repair_race", SLOT_0)}
    assert actions()[1:3] == ["slot.blank.rejected", "slot.blank"]
    assert leaky.wait(1) == []


def test_a_repair_that_loses_every_race_gives_up(leaky, around_patches):
    around_patches(before=lambda n: leaky.api.patch(PATH, {"metadata": {"labels": {"n": str(n)}}}))

    repair = leaky.carry_on(leaky.request("leak"))

    assert (repair.outcome, repair.races, leaky.usage) == ("failed", 5, {SLOT_0: "a"})
    assert leaky.wait(1) == [("leak", SLOT_0)]


def test_a_slot_claimed_afresh_with_the_same_value_is_left_alone(leaky, around_patches):
    def reclaim(_):
        leaky.a.release(SLOT_0)
        leaky.run("a", SLOT_0)
        leaky.a.claim(SLOT_0)

    sent = around_patches(before=reclaim)

    assert leaky.carry_on(leaky.request("leak")).outcome == "refused"
    assert (len(sent), leaky.usage) == (1, {SLOT_0: "a"})


@pytest.mark.parametrize("crash_after", [1, 2])
def test_a_crash_after_either_write_resumes(leaky, around_patches, crash_after):
    def crash(number):
        if number == crash_after:
            leaky.silence("a")  # After a restart, nothing is fresh until its Lease is renewed.
            raise Crash

    repair, sent = leaky.request("leak"), around_patches(after=crash)
    with pytest.raises(Crash):
        leaky.carry_on(repair)
    assert leaky.carry_on(repair).outcome == "", "the dead worker's hold has yet to lapse"
    leaky.wait(HOLD / timedelta(seconds=1) + 1)

    assert leaky.carry_on(repair, leaky.silent.clear).outcome == "done"
    assert (len(sent), leaky.usage) == (2, {})
    leaky.assert_usable(leaky.b, SLOT_0)


def test_a_write_that_got_no_answer_is_looked_for(leaky, around_patches):
    def lose_answer(number):
        if number == 1:
            raise kube.Unreachable("The connection broke off.")

    repair, sent = leaky.request("leak"), around_patches(after=lose_answer)
    assert "Will try again" in leaky.carry_on(repair).message
    leaky.wait(5)

    assert (leaky.carry_on(repair).outcome, len(sent), leaky.usage) == ("done", 2, {})


def test_a_stalled_worker_cannot_go_on_after_another_has_taken_over(leaky):
    repair = leaky.request("leak")
    stalled = Turn.take(repair.pk)
    leaky.wait(HOLD / timedelta(seconds=1) + 1)
    assert Turn.take(repair.pk)

    with pytest.raises(TakenOver):
        stalled.wait(repair.progress, "Still here.")


@pytest.mark.parametrize("switch", [{"allow_writes": False}, {"paused": True}])
@pytest.mark.parametrize("crash", [False, True])
def test_turning_writes_off_in_mid_repair_puts_the_booking_back(
    leaky, around_patches, switch, crash
):
    def turn_off(number):
        Cluster.objects.update(**switch)
        if crash and number == 1:
            raise Crash

    repair = leaky.request("leak")
    around_patches(after=turn_off)
    with suppress(Crash):
        leaky.carry_on(repair)
    leaky.clock.advance(HOLD.total_seconds() + 1)

    assert (leaky.carry_on(repair).outcome, leaky.usage) == ("refused", {SLOT_0: "a"})
    assert actions() == ["repair.request", "slot.blank", "slot.book", "repair.refused"]
    assert leaky.a.release(SLOT_0)
    leaky.assert_usable(leaky.a, SLOT_0)


def test_turning_writes_off_finishes_a_repair_that_has_no_booking_to_put_back(rig, around_patches):
    rig.set_usage(SLOT_0, "C:nonsense")
    rig.wait(GRACE + 1)
    around_patches(after=lambda _: Cluster.objects.update(allow_writes=False))

    assert (rig.carry_on(rig.request("malformed")).outcome, rig.usage) == ("done", {})


def test_turning_writes_off_before_the_first_patch_sends_none(leaky, around_patches):
    repair, sent = leaky.request("leak"), around_patches()

    leaky.carry_on(repair, lambda: Cluster.objects.update(allow_writes=False))

    assert (repair.outcome, sent) == ("failed", [])


def test_a_cluster_is_not_removed_in_mid_repair(leaky, api):
    repair = leaky.request("leak")
    assert api.delete("clusters/lab/").json()["code"] == "running"
    leaky.carry_on(repair)
    assert api.delete("clusters/lab/").status_code == 204


def test_a_kubeconfig_that_now_leads_elsewhere_gets_no_write(leaky):
    repair = leaky.request("leak")
    Cluster.objects.update(uid="another")

    assert (leaky.carry_on(repair).outcome, leaky.usage) == ("failed", {SLOT_0: "a"})


def test_automatic_repairs_are_opt_in_limited_and_only_for_leaks(rig, api, settings):
    settings.AUTO_REPAIRS_PER_HOUR = 1
    rig.api.patch(PATH, {"spec": {"capacity": 4}})
    slots = [f"{SLOT_0[:-1]}{n}" for n in range(4)]
    for slot in slots[:3]:
        rig.a.claim(slot)
    rig.set_usage(slots[3], "")
    rig.wait(GRACE + 1)
    findings.acknowledge(SYSTEM, Finding.objects.get(subject=slots[2]).pk)

    def left_after_a_round():
        repairs.request_automatic()
        for repair in Repair.objects.filter(finished_at=None):
            rig.carry_on(repair)
        rig.wait(1)
        return len(rig.usage)

    assert left_after_a_round() == 4
    assert api.patch("clusters/lab/", {"auto_repair": True}).json()["auto_repair"]
    assert [left_after_a_round(), left_after_a_round()] == [3, 3]
    for _ in range(2):
        rig.wait(3600)
        rig.wait(GRACE + 1)
        assert left_after_a_round() == 2
    assert rig.usage == {slots[2]: "a", slots[3]: ""}
    assert not api.patch("clusters/lab/", {"allow_writes": False}).json()["auto_repair"]
    assert api.patch("clusters/lab/", {"auto_repair": True}).status_code == 400
